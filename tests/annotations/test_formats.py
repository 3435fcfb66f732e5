"""The rules of docs/datasets.md, for every row of the table of formats."""

import json
import os
import shutil

import pytest

from mmrsdet.annotations.audit import audit
from mmrsdet.annotations.formats import FORMATS, open_source, recognise
from mmrsdet.cli import main
from mmrsdet.errors import InputError
from tests.annotations import layouts
from tests.annotations.layouts import BOX, SIZE, faults_of, picture, voc_object, voc_xml, write

# Each writer saves one image with its objects, and returns the image and the label file.


def nwpu(root, n, boxes, size):
    text = "".join("({},{}),({},{}),1\n".format(*box) for box in boxes)
    image = picture(root / f"positive image set/{n:03}.jpg")
    return image, write(root / f"ground truth/{n:03}.txt", text)


def xml(labels, images):
    def writer(root, n, boxes, size):
        text = voc_xml(*(voc_object("airplane", box) for box in boxes), size=size)
        return picture(root / images.format(n)), write(root / labels.format(n), text)

    return writer


def around(x1, y1, x2, y2):
    return x1, y1, x2, y1, x2, y2, x1, y2


def hrsc(root, n, boxes, size):
    ships = (((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, 0) for x1, y1, x2, y2 in boxes)
    text, name = layouts.hrsc_xml(*ships, size=size), 100_000_000 + n
    image = picture(root / f"FullDataSet/AllImages/{name}.bmp")
    return image, write(root / f"FullDataSet/Annotations/{name}.xml", text)


def ssdd(root, n, boxes, size):
    centre = layouts.tags(rotated_bbox_cx=0)
    text = voc_xml(*(layouts.cornered("ship", around(*b), extra=centre) for b in boxes), size=size)
    return picture(root / f"JPEGImages/{n:06}.jpg"), write(root / f"Annotations/{n:06}.xml", text)


def dota(root, n, boxes, size):
    text = "".join(" ".join(map(str, around(*box))) + " airplane 0\n" for box in boxes)
    return picture(root / f"images/{n}.png"), write(root / f"labelTxt/{n}.txt", text)


def cvat(root, n, boxes, size):
    file, end = root / "annotations.xml", "</annotations>"
    earlier = file.read_text().removesuffix(end) if file.exists() else "<annotations>"
    box = '<box label="airplane" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'
    entry = layouts.cvat_image(f"{n}.jpg", "".join(box.format(*each) for each in boxes), size)
    return picture(root / f"images/{n}.jpg"), write(file, earlier + entry + end)


def coco(root, n, boxes, size):
    file = root / "labels.json"
    content = {"images": [], "categories": [{"id": 1, "name": "airplane"}], "annotations": []}
    content = json.loads(file.read_text()) if file.exists() else content
    content["images"] += [{"id": n, "file_name": f"{n}.jpg", "width": size[0], "height": size[1]}]
    content["annotations"] += [
        {"image_id": n, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
        for x1, y1, x2, y2 in boxes
    ]
    return picture(root / f"{n}.jpg"), write(file, json.dumps(content))


def yolo(root, n, boxes, size):
    write(root / "classes.txt", "airplane")
    text = "".join(
        f"0 {(x1 + x2) / 192} {(y1 + y2) / 128} {(x2 - x1) / 96} {(y2 - y1) / 64}\n"
        for x1, y1, x2, y2 in boxes
    )
    return picture(root / f"images/{n}.jpg"), write(root / f"labels/{n}.txt", text)


def labelme(root, n, boxes, size):
    shapes = [{"label": "airplane", "points": [box[:2], box[2:]]} for box in boxes]
    content = {"shapes": shapes, "imageWidth": size[0], "imageHeight": size[1]}
    return picture(root / f"{n}.jpg"), write(root / f"{n}.json", json.dumps(content))


def gis(root, n, boxes, size):
    west = 500_000 + 1000 * n
    layouts.layer(root / f"aoi/{n}/aoi.geojson", [(0, 0, *SIZE)], west=west)
    return (
        layouts.raster(root / f"{n}.tif", layouts.ground(n, SIZE), west=west),
        layouts.layer(
            root / f"{n}.geojson", boxes, {"class": ["airplane"] * len(boxes)}, west=west
        ),
    )


WRITERS = {
    "nwpu": nwpu,
    "dior": xml("Annotations/Horizontal Bounding Boxes/{:05}.xml", "JPEGImages-trainval/{:05}.jpg"),
    "rsod": xml("aircraft/Annotation/xml/aircraft_{}.xml", "aircraft/JPEGImages/aircraft_{}.jpg"),
    "hrsc": hrsc,
    "ssdd": ssdd,
    "dota": dota,
    "cvat": cvat,
    "voc": xml("{}.xml", "{}.jpg"),
    "coco": coco,
    "yolo": yolo,
    "labelme": labelme,
    "gis": gis,
}
# Their shapes are points in any order, so no box is reversed.
DRAWN = ("labelme", "gis", "hrsc", "ssdd", "dota")
DECLARE_NO_SIZE = ("nwpu", "yolo", "gis", "dota")


class Folder:
    def __init__(self, kind, root):
        self.kind, self.root = kind, root
        self.image, self.labels = self.add(1)

    def add(self, n, *boxes, size=SIZE):
        return WRITERS[self.kind](self.root, n, boxes or [BOX], size)

    def open(self, **options):
        return open_source(self.root, self.kind, **options)

    def run(self, command, *options):
        main([command, str(self.root), *map(str, options)])


@pytest.fixture(params=FORMATS)
def data(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Folder(request.param, tmp_path / "data")


def test_the_folder_is_recognised_and_read(data):
    assert recognise(data.root) == recognise(data.root.parent) == data.kind
    reading = open_source(data.root).read()
    assert (reading.truth.corners.tolist(), reading.findings) == ([list(BOX)], [])


def test_faulty_boxes_are_clipped_or_dropped_and_reported(data):
    dropped = [(5, 5, 5, 9), (100, 5, 120, 9)] + [(30, 30, 20, 20)] * (data.kind not in DRAWN)
    data.add(2, (80, 40, 100, 70), *dropped)
    reading = data.open().read()
    assert reading.truth.corners.tolist() == [list(BOX), [80, 40, 96, 64]]
    assert faults_of(reading) == ["CLIPPED"] + ["NO_AREA"] * len(dropped)


def test_an_image_with_no_labels_is_left_out_and_reported(data):
    picture(data.image.with_name("77.jpg"))
    reading = data.open().read()
    assert (len(reading.names), faults_of(reading)) == (1, ["NO_LABELS"])


def test_the_real_size_wins(data):
    data.add(2, size=(50, 500))
    reading = data.open().read()
    assert reading.truth.image_sizes.tolist() == [list(SIZE)] * 2
    assert faults_of(reading) == ["WRONG_SIZE"] * (data.kind not in DECLARE_NO_SIZE)


def test_a_missing_image_is_reported(data):
    data.add(2)[0].unlink()
    assert set(faults_of(data.open().read())) == {"UNUSED" if data.kind == "gis" else "NO_IMAGE"}


def test_an_unreadable_image_is_an_error(data):
    image = write(data.add(2)[0], "<html>Not found</html>")
    with pytest.raises(InputError, match=f"{image.name}.* cannot be read as an image"):
        data.open().read()


def test_an_unknown_class_is_an_error(data):
    with pytest.raises(InputError, match=f"{data.labels.name}.*unknown class '(airplane|ship)'"):
        data.open(classes=["tank"]).read()


def test_a_fault_that_every_file_has_is_named_by_reading_and_by_the_audit(data):
    content = data.labels.read_bytes()
    write(data.labels, content[: len(content) // 2])
    with pytest.raises(InputError, match=data.labels.name):
        data.open().read()
    with pytest.raises(SystemExit, match=data.labels.name):
        main(["check-data", data.kind, str(data.root)])


def test_files_that_are_not_labels_are_passed_over(data):
    others = {"xml": "<metadata></metadata>", "txt": "Labelled in 2024.", "json": '{"a": [1]}'}
    for suffix, text in others.items():
        write(data.labels.with_name(f"notes.{suffix}"), text)
    write(data.labels.with_name("results.json"), '[{"image_id": 1}]')
    reports = []
    for _ in range(2):
        data.run("export-coco", "--split", "all", "--out", data.labels.with_name("test.json"))
        data.run("check-data", "--out", report := data.image.with_name("report.json"))
        reports.append(json.loads(report.read_text()))
    assert reports[0] == reports[1]
    assert reports[0]["boxes"] == 1
    assert {fault for fault, cases in reports[0]["findings"].items() if cases} <= {"absent"}


def test_labels_that_are_not_used_are_named(data):
    kind = "labelme" if data.kind == "coco" else "coco"
    image, spare = WRITERS[kind](data.root / "spare", 5, [BOX], SIZE)
    image.unlink()
    unused = [each.file for each in audit(data.open()).findings if each.fault.name == "UNUSED"]
    assert unused == [str(spare)]
    with pytest.raises(InputError, match=f"could be read as (?=.*{kind} )(?=.*{data.kind} )"):
        recognise(data.root)


def test_no_output_replaces_a_file_of_the_dataset_by_any_link(data, tmp_path):
    names = write(tmp_path / "mine.txt", data.open().read().names[0])
    mask = picture(data.root / "masks/old/mask.png")
    for number, file in enumerate([data.labels, data.image, names, mask]):
        before, link = file.read_bytes(), tmp_path / f"link{number}.png"
        (os.link, os.symlink)[number % 2](file, link)
        with pytest.raises(SystemExit, match="one of the inputs"):
            data.run("export-coco", "--split", names, "--out", link)
        for option in ("--out", "--sheet") if file != names else ():
            with pytest.raises(SystemExit, match="one of the inputs"):
                data.run("check-data", option, link)
        assert file.read_bytes() == before


def test_nwpu_masks_beside_the_root_are_not_replaced(tmp_path):
    data, masks = Folder("nwpu", tmp_path / "data"), coco(tmp_path, 1, [BOX], SIZE)[1]
    with pytest.raises(SystemExit, match="one of the inputs"):
        data.run("export-coco", "--split", "all", "--out", masks)


def test_exports_are_labels_where_there_are_no_others(tmp_path):
    data = Folder("voc", tmp_path)
    data.run("export-coco", "--split", "all", "--out", tmp_path / "truth.json")
    data.labels.unlink()
    assert open_source(tmp_path).read().truth.corners.tolist() == [list(BOX)]


def test_an_option_of_another_format_is_an_error(tmp_path):
    with pytest.raises(SystemExit, match="negatives is only for nwpu, not voc"):
        Folder("voc", tmp_path).run("check-data", "--negatives")


def test_a_folder_with_no_labels_names_the_formats(tmp_path):
    shutil.rmtree(Folder("yolo", tmp_path).labels.parent)
    with pytest.raises(InputError, match=r"found no labels .* nwpu, dior"):
        recognise(tmp_path)
