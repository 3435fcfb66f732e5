import pytest

from mmrsdet.annotations.audit import audit
from mmrsdet.annotations.findings import Fault
from mmrsdet.annotations.formats import open_source, recognise
from mmrsdet.annotations.yolo import YOLO
from mmrsdet.errors import InputError
from tests.annotations.layouts import BOX, picture, voc, write

# BOX on an image of 96 x 64.
LINE = "0.260417 0.546875 0.312500 0.468750"
NAMES = "names: [ship, no]\n"
LIST = "ship\r\nno\r\n"


def dataset(root, image, label, extra, parts=("train", "val")):
    """Two images in each part. The first part holds class 0, and the second class 1."""
    for number, part in enumerate(parts):
        for stem in (f"{number}a", f"{number}b"):
            picture(root / f"{image.format(part)}/{stem}.jpg")
            write(root / f"{label.format(part)}/{stem}.txt", f"{number} {LINE}\n")
    for name, text in extra.items():
        write(root / name, text)
    return root


LAYOUTS = {
    "ultralytics": (
        "images/{}",
        "labels/{}",
        {"ships.yaml": "path: /Users/x/data\ntrain: images/train\nval: images/val\ntest:\n"
         "names:\n  1: no\n  0: ship\n", "runs/detect/labels/0a.txt": f"0 {LINE} 0.9"},
    ),
    "roboflow": (
        "{}/images",
        "{}/labels",
        {"data.yaml": "\ufefftrain: ../train/images\nval: ../val/images\ntest: ../test/images\n"
         + NAMES, "README.roboflow.txt": "Exported"},
    ),
    "windows paths": (
        "{}/images",
        "{}/labels",
        {"data.yml": "train: [C:\\ships\\train\\images]\nval: C:\\ships\\val\n" + NAMES},
    ),
    "yaml with lists": (
        "images",
        "labels",
        {"data.yaml": "train: a.txt\nval: b.txt\n" + NAMES,
         "a.txt": "./images/0a.jpg\n./images/0b.jpg", "b.txt": "/x/1a.jpg\n/x/1b.jpg"},
    ),
    "darknet": (
        "obj",
        "obj",
        {"obj.names": LIST, "train.txt": "data/obj/0a.jpg\ndata/obj/0b.jpg",
         "valid.txt": "data/obj/1a.jpg\ndata/obj/1b.jpg"},
    ),
    "lists as typed": (
        "images",
        "labels",
        {"classes.txt": LIST, "TrainVal.TXT": "0a\n0b\n1a\n1b", "Train.txt": "0a\n0b"},
    ),
    "labelimg": ("{}", "{}", {"train/classes.txt": LIST, "val/classes.txt": LIST}),
    "any two folders": ("photos/{}", "boxes/{}", {"classes.txt": LIST}),
}  # fmt: skip


@pytest.mark.parametrize("below", ["", "unpacked/ships"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_read_alike(layout, below, tmp_path):
    dataset(tmp_path / below, *LAYOUTS[layout])
    source = open_source(tmp_path)
    for label, part in enumerate(("train", "val")):
        reading = source.read(part)
        assert reading.names == [f"{label}a", f"{label}b"] and not reading.findings
        assert reading.truth.classes == ["ship", "no"]
        assert reading.truth.label.tolist() == [label] * 2
        assert reading.truth.corners.tolist() == [list(BOX)] * 2


def test_an_image_with_no_label_file_is_background_only_under_a_yaml_file(tmp_path):
    settings = "train: images/train\nval: images/val\ntest: images/test\n" + NAMES
    dataset(tmp_path, "images/{}", "labels/{}", {"data.yaml": settings, "classes.txt": LIST})
    picture(tmp_path / "images/train/sea.jpg"), picture(tmp_path / "images/test/unknown.jpg")
    reading = open_source(tmp_path).read("train")
    assert (reading.names, len(reading.truth)) == (["0a", "0b", "sea"], 2)
    assert [finding.fault.name for finding in reading.findings] == ["BACKGROUND"]
    assert "unknown" not in open_source(tmp_path).read().names
    (tmp_path / "data.yaml").unlink()
    assert open_source(tmp_path).read("train").names == ["0a", "0b"]


def one_image(root, text, settings=NAMES):
    picture(root / "images/a.png")
    write(root / "labels/a.txt", text)
    write(root / "data.yaml", settings)
    return root


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (f"\ufeff\r\n1.0\t{LINE}  \r\n\r\n", NAMES),
        ("1 0.104167 0.5 0.25 0.3125 0.416667 0.78125", NAMES),
        ("1 0.104167 0.4 0.3 0.3125 0.416667 0.7 0.2 0.78125", NAMES),
        (f"1 {LINE} 0.2 0.4 2 0.3 0.5 1", f"kpt_shape: [2, 3]\n{NAMES}"),
        (f"1 {LINE}", f"train: images\nval: images\n{NAMES}"),
    ],
    ids=["untidy", "polygon", "oriented", "keypoints", "no split"],
)
def test_each_kind_of_line_gives_its_box(text, settings, tmp_path):
    source = open_source(one_image(tmp_path, text, settings))
    truth = source.read().truth
    assert (truth.corners.tolist(), truth.label.tolist()) == ([list(BOX)], [1])
    assert source.partition.title == "60-20-20"


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (f"0 {LINE}\n2 {LINE}", NAMES, "line 2: the class 2 has no name"),
        ("0 25 35 30 30", NAMES, "line 1: .* seems to be in pixels"),
        (f"0 {LINE} 0.9", NAMES, "6 numbers.*no score or angle"),
        ("0 0,26 0,54 0,31 0,46", NAMES, "line 1: cannot read"),
        ("0 nan 0.5 0.1 0.1", NAMES, "line 1"),
        (f"0 {LINE}", "nc: 2", "put a classes.txt there"),
        (f"0 {LINE}", "names: [a", "not valid YAML"),
        (f"0 {LINE}", "names: {a: b}", "must name the classes"),
        (f"0 {LINE}", f"train: elsewhere\n{NAMES}", "'elsewhere' for train"),
    ],
)
def test_a_fault_is_named(text, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        YOLO(one_image(tmp_path, text, settings)).read()


def test_parts_may_reuse_names_and_folders_may_number_classes_their_own_way(tmp_path):
    for part, names in (("train", "ship\ndam"), ("val", "dam\nship")):
        picture(tmp_path / f"{part}/1.jpg")
        write(tmp_path / f"{part}/1.txt", f"0 {LINE}")
        write(tmp_path / f"{part}/classes.txt", names)
    truth = YOLO(tmp_path).read("trainval").truth
    assert truth.image_ids == ["train/1.jpg", "val/1.jpg"]
    assert [truth.classes[label] for label in truth.label] == ["ship", "dam"]


def test_the_shared_rules_for_faults_hold(tmp_path):
    one_image(tmp_path, "0 0.9 0.5 0.4 0.2\n0 0.5 0.5 0 0.2", f"train: images\n{NAMES}")
    for name in ("empty", "unlabelled"):
        picture(tmp_path / f"images/{name}.png")
    for name, text in (("labels/empty", ""), ("labels/lost", f"0 {LINE}"), ("old/b", f"0 {LINE}")):
        write(tmp_path / f"{name}.txt", text)
    result = audit(YOLO(tmp_path))
    assert result.reading.names == ["a", "empty", "lost", "unlabelled"]
    faults = (Fault.CLIPPED, Fault.NO_AREA, Fault.BACKGROUND, Fault.NO_IMAGE, Fault.UNUSED)
    assert sorted(finding.fault for finding in result.findings) == sorted(faults)


def test_a_folder_with_two_formats_names_both_but_a_table_of_numbers_is_none(tmp_path):
    voc(tmp_path, {"a": "ship"})
    write(tmp_path / "sizes.txt", "1 800 600 12 0.5\n")
    assert recognise(tmp_path) == "voc"
    write(tmp_path / "labels/a.txt", f"0 {LINE}")
    with pytest.raises(InputError, match=r"could be read as voc .* or as yolo"):
        recognise(tmp_path)
    assert YOLO(tmp_path, classes=["ship"]).read().truth.corners.tolist() == [list(BOX)]


def test_a_real_export_with_oriented_boxes(real_data):
    reading = open_source(real_data / "label_formats/yolo_obb").read("train")
    (width, height), box = reading.truth.image_sizes[0], reading.truth.corners[0]
    assert reading.truth.classes == ["ship"] and len(reading.names) == 3
    assert (box / [width, height, width, height]).round(3).tolist() == [0.158, 0.246, 0.842, 0.692]
