import json

import pytest

from mmrsdet.annotations.findings import Fault
from mmrsdet.annotations.formats import open_source
from mmrsdet.annotations.labelme import LabelMe
from mmrsdet.annotations.nwpu import NWPU
from mmrsdet.errors import InputError
from tests.annotations.layouts import BOX, picture, write


def shape(points, kind="polygon", label="ship", **extra):
    return {"label": label, "points": points, "group_id": None, "shape_type": kind, **extra}


def label_file(path, *shapes, image="a.jpg", size=(96, 64)):
    content = {"version": "5.4.1", "flags": {}, "shapes": shapes, "imagePath": image}
    content |= {"imageData": None, "imageWidth": size[0], "imageHeight": size[1]}
    return write(path, json.dumps(content, indent=2))


RECTANGLE = shape([[40, 50], [10, 20]], "rectangle")
FORMS = {
    "rectangle drawn backwards": [RECTANGLE],
    "rectangle of four points": [shape([[10, 20], [40, 20], [40, 50], [10, 50]], "rectangle")],
    "polygon of an old version": [{"label": " ship", "points": [[10, 30], [40, 20], [30, 50]]}],
    "circle": [shape([[25, 35], [34, 47]], "circle")],
    "mask": [shape([[10, 20], [40, 50]], "mask", mask="iVBOR")],
    "two parts": [
        shape([[10, 20], [15, 20], [15, 25]], group_id=0),
        shape([[40, 50], [35, 50], [35, 45]], group_id=0),
    ],
    "beside what is no class": [RECTANGLE, shape([[0, 0], [9, 9]], "rectangle", "__ignore__")],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_shape_gives_its_box(form, tmp_path):
    picture(tmp_path / "a.jpg")
    label_file(tmp_path / "a.json", *FORMS[form])
    reading = open_source(tmp_path).read()
    assert (reading.truth.corners.tolist(), reading.truth.classes) == ([list(BOX)], ["ship"])
    assert not reading.findings


def test_files_pair_by_name_and_else_by_the_path_that_they_record(tmp_path):
    for part, image, labels in (("train", "a", "a"), ("val", "b", "renamed")):
        picture(tmp_path / f"{part}/images/{image}.png")
        label_file(tmp_path / f"{part}/json/{labels}.json", RECTANGLE, image="..\\images\\b.png")
    write(tmp_path / "notes.json", "{}")
    source = open_source(tmp_path)
    files = [source.read(part).truth.image_files for part in ("train", "val")]
    assert files == [["train/images/a.png"], ["val/images/b.png"]]


def test_lines_and_points_are_reported_and_make_no_class(tmp_path):
    picture(tmp_path / "a.jpg")
    bow, road = shape([[1, 2]], "point", "bow"), shape([[1, 2], [30, 40]], "line", "road")
    label_file(tmp_path / "a.json", RECTANGLE | {"difficult": True}, bow, road)
    reading = LabelMe(tmp_path).read()
    assert (reading.truth.classes, reading.truth.ignore.tolist()) == (["ship"], [True])
    assert [finding.fault for finding in reading.findings] == [Fault.NO_AREA] * 2


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"label": ""}, "a.json, shape 1: its label is empty"),
        ({"label": "boat"}, "a.json, shape 1: unknown class 'boat'"),
        ({"points": [[1, None]]}, r"a.json is not a LabelMe file.*shapes\[1\]"),
    ],
)
def test_a_fault_is_named(fault, message, tmp_path):
    label_file(tmp_path / "a.json", RECTANGLE, RECTANGLE | fault)
    with pytest.raises(InputError, match=message):
        LabelMe(tmp_path, classes=["ship"]).read()


def test_a_real_file_with_its_image_inside(real_data):
    truth = open_source(real_data / "label_formats/labelme").read().truth
    assert (truth.classes, truth.corners[0].tolist()) == (["aircraft"], [123, 2, 204, 36])


@pytest.mark.parametrize("kind", ["yolo", "labelme"])
def test_nwpu_gives_the_same_boxes(kind, real_data, tmp_path):
    reading = NWPU(real_data / "nwpu_vhr10").read()
    truth = reading.truth
    write(tmp_path / "classes.txt", "\n".join(truth.classes))
    for image, (name, path) in enumerate(zip(reading.names, reading.image_paths, strict=True)):
        (tmp_path / f"{name}.jpg").symlink_to(path)
        own, size = truth.select(truth.image == image), truth.image_sizes[image].tolist()
        rows = list(zip(own.label, own.corners.reshape(-1, 2, 2), strict=True))
        if kind == "yolo":
            numbers = [
                (label, *box.mean(0) / size, *(box[1] - box[0]) / size) for label, box in rows
            ]
            lines = ("{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(*row) for row in numbers)
            write(tmp_path / f"{name}.txt", "".join(lines))
        else:
            shapes = (shape(box.tolist(), "rectangle", truth.classes[label]) for label, box in rows)
            label_file(tmp_path / f"{name}.json", *shapes, size=size)
    again = open_source(tmp_path, classes=truth.classes).read()
    assert again.truth.fingerprint == truth.fingerprint and not again.findings
