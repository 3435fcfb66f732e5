"""One turned rectangle in every format's own words, and what is done with polygons."""

import json
import math

import cv2
import numpy as np
import pytest
import shapely
from shapely import affinity

from mmrsdet.annotations import outlines
from mmrsdet.annotations.audit import audit
from mmrsdet.annotations.coco import read_truth, write_truth
from mmrsdet.annotations.formats import open_source, read_for_scoring, recognise
from mmrsdet.cli import main
from mmrsdet.errors import InputError
from tests.annotations import layouts
from tests.annotations.layouts import (
    DIAMOND,
    SIZE,
    cornered,
    faults_of,
    picture,
    tags,
    voc_object,
    voc_xml,
    write,
)

# 40 by 10 pixels, around (48, 32), and turned clockwise on the screen by 30 degrees.
UNTURNED = (28, 27, 68, 37)
SHIP = affinity.rotate(shapely.box(*UNTURNED), 30)
CORNERS = shapely.get_coordinates(SHIP)[:4]
FLAT = CORNERS.ravel().tolist()
# With a notch, and so with the same rectangle around it.
NOTCHED = np.vstack([CORNERS, [48, 32]])


def xml(text):
    return lambda root: write(root / "1.xml", text)


def coco(**entry):
    return lambda root: layouts.coco(root / "a.json", {"1.jpg": "ship"}, {"ship": 1}, **entry)


def cvat(shape):
    return lambda root: write(root / "a.xml", tags(annotations=layouts.cvat_image("1.jpg", shape)))


def yolo(points):
    def writer(root):
        write(root / "classes.txt", "ship")
        write(root / "1.txt", " ".join(map(str, [0, *(points / SIZE).ravel()])))

    return writer


def labelme(*shapes, kind="polygon"):
    shape = {"label": "ship", "shape_type": kind, "group_id": 1}
    content = {"shapes": [shape | {"points": each.tolist()} for each in shapes]}
    return lambda root: write(root / "1.json", json.dumps(content))


def gis(root, polygon=None, size=SIZE):
    (root / "1.jpg").unlink(missing_ok=True)
    layouts.raster(root / "1.tif", layouts.ground(1, size))
    layouts.layer(root / "aoi.geojson", [(0, 0, *size)])
    ring = shapely.get_coordinates(polygon or shapely.Polygon(NOTCHED)) * [1, -1] + [500_000, 0]
    feature = {"type": "Feature", "geometry": shapely.geometry.mapping(shapely.Polygon(ring))}
    crs = {"type": "name", "properties": {"name": "EPSG:32633"}}
    layer = {"type": "FeatureCollection", "crs": crs, "features": [feature]}
    write(root / "ship.geojson", json.dumps(layer))


def nwpu(root):
    write(root / "set/ground truth/001.txt", "(28,18),(68,46),2")
    picture(root / "set/positive image set/001.jpg")
    entry = {"bbox": [28, 18, 40, 28], "segmentation": [NOTCHED.ravel().tolist()]}
    layouts.coco(root / "instance_masks_coco.json", {"001.jpg": "ship"}, {"ship": 1}, **entry)


RECTANGLE = tags(cx=48, cy=32, w=10, h=40, angle=math.radians(120))
ROTATION = tags(attributes=tags(attribute=tags(name="rotation", value=210)))
DRAWN = {
    "roLabelImg": xml(voc_xml(tags(object=tags(name="ship", robndbox=RECTANGLE)))),
    "DIOR-R": xml(voc_xml(cornered("ship", FLAT, "robndbox", layouts.DIOR_R))),
    "SSDD": xml(voc_xml(cornered("ship", FLAT))),
    "corners in bndbox": xml(voc_xml(cornered("ship", FLAT, "bndbox", "0123"))),
    "HRSC": xml(layouts.hrsc_xml((48, 32, 40, 10, math.radians(30)))),
    "DOTA": lambda root: write(root / "1.txt", " ".join(map(str, [*FLAT, "ship"]))),
    "corners row by row": xml(voc_xml(cornered("ship", CORNERS[[0, 1, 3, 2]].ravel()))),
    "YOLO": yolo(CORNERS),
    "obb": coco(bbox=None, obb=[48, 32, 40, 10, math.radians(30)]),
    "CVAT": cvat('<box label="ship" xtl="28" ytl="27" xbr="68" ybr="37" rotation="30"/>'),
    "CVAT's ellipse": cvat('<ellipse label="ship" cx="48" cy="32" rx="20" ry="5" rotation="30"/>'),
    "CVAT's VOC": xml(voc_xml(voc_object("ship", UNTURNED, ROTATION))),
    "CVAT's COCO": coco(bbox=[28, 27, 40, 10], attributes={"rotation": 30}),
    "X-AnyLabeling": labelme(CORNERS, kind="rotation"),
}
POLYGONS = {
    "COCO": coco(segmentation=[FLAT[:6], [*FLAT[4:], 48, 32]]),
    "COCO with no outer list": coco(segmentation=FLAT),
    "LabelMe": labelme(CORNERS[:3], NOTCHED[2:]),
    "YOLO's polygon": yolo(NOTCHED),
    "CVAT's polygon": cvat(
        f'<polygon label="ship" points="{";".join(f"{x},{y}" for x, y in NOTCHED)}"/>'
    ),
    "GIS": gis,
    "NWPU": nwpu,
}


@pytest.mark.parametrize("name", DRAWN | POLYGONS)
def test_every_format_gives_the_same_rectangle(name, tmp_path):
    picture(tmp_path / "1.jpg")
    (DRAWN | POLYGONS)[name](tmp_path)
    upright, oriented = open_source(tmp_path), open_source(tmp_path, oriented=True)
    assert upright.has_oriented_boxes == oriented.has_oriented_boxes == (name in DRAWN)
    truth = oriented.read().truth
    assert shapely.Polygon(truth.oriented.outlines[0]).symmetric_difference(SHIP).area < 0.5
    assert truth.area == pytest.approx([400], abs=0.5)
    assert truth.corners[0] == pytest.approx(SHIP.bounds, abs=0.02)
    boxes = upright.read().truth
    assert boxes.oriented is None and boxes.fingerprint != truth.fingerprint
    if name in DRAWN:
        assert boxes.corners[0] == pytest.approx(SHIP.bounds, abs=0.02)


def test_the_rectangle_around_a_polygon_is_opencvs():
    random = np.random.default_rng(0)
    for count in random.integers(3, 80, 200):
        points = (random.normal(size=(count, 2)) @ random.normal(0, 30, (2, 2))).astype(np.float32)
        points = np.vstack([points, points]) if count % 2 else points
        rectangle = shapely.Polygon(np.reshape(outlines.around(points.ravel().tolist()), (4, 2)))
        assert rectangle.area == pytest.approx(math.prod(cv2.minAreaRect(points)[1]), rel=1e-3)
        assert rectangle.buffer(1e-4).contains(shapely.multipoints(points))


def one_image(root, *objects):
    picture(root / "1.jpg")
    write(root / "1.xml", voc_xml(*objects))
    return root


def test_oriented_boxes_stay_whole_unless_nothing_of_them_is_seen(tmp_path):
    sticking_out, off_a_corner = (
        (80, 10, 120, 30, 116, 38, 76, 18),
        (-20, 9, 9, -20, 5, -24, -24, 5),
    )
    boxes = (sticking_out, off_a_corner, (1, 1, 5, 5, 9, 9, 5, 5))
    one_image(tmp_path, *(cornered("ship", box) for box in boxes), voc_object("ship"))
    reading = open_source(tmp_path, oriented=True).read()
    upright = [10, 20, 40, 20, 40, 50, 10, 50]
    assert reading.truth.shapes.numbers.tolist() == [list(sticking_out), upright]
    assert faults_of(reading) == ["NO_AREA"] * 2


@pytest.mark.parametrize(
    "writer", [xml(voc_xml(voc_object("ship"))), coco(), labelme(CORNERS[::2], kind="rectangle")]
)
def test_upright_labels_cannot_be_made_oriented(writer, tmp_path):
    picture(tmp_path / "1.jpg")
    writer(tmp_path)
    with pytest.raises(InputError, match="all upright boxes"):
        open_source(tmp_path, oriented=True).read()
    assert read_for_scoring(tmp_path, "all", oriented=True)[1].truth.oriented is None


def test_a_run_length_mask_is_not_taken_for_an_upright_box(tmp_path):
    coco(segmentation={"size": [64, 96], "counts": [9, 6135]})(tmp_path)
    with pytest.raises(InputError, match="annotation 0 is a run-length mask"):
        open_source(tmp_path, oriented=True)


def test_upright_boxes_written_as_polygons_are_not_oriented(tmp_path):
    picture(tmp_path / "1.jpg")
    yolo(shapely.get_coordinates(shapely.box(*UNTURNED))[:4])(tmp_path)
    assert not open_source(tmp_path).has_oriented_boxes


def test_a_box_of_nwpu_with_no_outline_is_ignored(tmp_path):
    nwpu(tmp_path)
    write(tmp_path / "set/ground truth/001.txt", "(1,1),(9,9),2\n(28,18),(68,46),2")
    assert open_source(tmp_path / "set", oriented=True).read().truth.ignore.tolist() == [1, 0]
    (tmp_path / "instance_masks_coco.json").unlink()
    with pytest.raises(InputError, match=r"instance_masks_coco\.json is missing"):
        open_source(tmp_path, oriented=True).read()


def test_a_rectangle_that_blocks_divide_counts_once(tmp_path):
    long = affinity.rotate(shapely.box(1000, 90, 3300, 110), 2)
    gis(tmp_path, long, (4200, 200))
    reading = open_source(tmp_path, oriented=True).read()
    truth = reading.truth
    assert len(truth) > 1 and np.count_nonzero(~truth.ignore) == 1
    for image, outline in zip(truth.image, truth.shapes.outlines, strict=True):
        placed = shapely.Polygon(outline + reading.regions[image][:2])
        assert placed.symmetric_difference(long).area < 0.001 * long.area


def test_on_a_raster_in_degrees_the_rectangle_is_one_on_the_ground(tmp_path):
    # At 60 degrees north a pixel is half as wide as it is high, so the ship looks skewed.
    pixels = CORNERS * [2, 1]
    layouts.raster(tmp_path / "1.tif", layouts.ground(1, (192, 64)), "EPSG:4326", 10, 60, 1e-5)
    ship = shapely.Polygon(pixels * [1e-5, -1e-5] + [10, 60])
    write(tmp_path / "ship.geojson", f'{{"type":"Feature","geometry":{shapely.to_geojson(ship)}}}')
    reading = open_source(tmp_path, oriented=True).read()
    assert reading.truth.area == pytest.approx([800], rel=0.01)


def test_an_export_keeps_the_corners_as_drawn(tmp_path):
    truth = open_source(one_image(tmp_path, cornered("ship", DIAMOND)), oriented=True).read().truth
    write_truth(tmp_path / "truth.json", truth)
    assert read_truth(tmp_path / "truth.json").shapes.numbers.tolist() == [list(DIAMOND)]
    (tmp_path / "1.xml").unlink()
    assert open_source(tmp_path, oriented=True).read().truth.fingerprint == truth.fingerprint


def test_the_audit_takes_oriented_boxes_as_they_are(tmp_path, capsys):
    mirrored = (CORNERS * [-1, 1] + [96, 0]).ravel().round(3)
    root = one_image(
        tmp_path / "a", cornered("ship", np.round(FLAT, 3)), cornered("ship", mirrored)
    )
    report = audit(open_source(root, oriented=True)).report
    assert report["box_sizes"]["median"] == 20 and not report["findings"]["doubled"]
    for options, words in (([], "2 oriented boxes"), (["--no-oriented"], "2 boxes")):
        main(["check-data", str(root), "--sheet", str(tmp_path / "sheet.png"), *options])
        assert words in capsys.readouterr().out


def test_the_subsets_and_labels_of_cvat_give_the_parts_and_classes(tmp_path):
    box = '<box label="car" xtl="1" ytl="2" xbr="9" ybr="8">{}</box><points label="car"/>'
    difficult = '<attribute name="difficult">true</attribute>'
    entries = [
        layouts.cvat_image("a.jpg", box.format(extra), subset=subset)
        for subset, extra in (("Train", ""), ("Validation", difficult))
    ]
    labels = tags(labels=tags(label=tags(name="van")) + tags(label=tags(name="car")))
    write(tmp_path / "a.xml", tags(annotations=tags(meta=tags(project=labels)) + "".join(entries)))
    picture(tmp_path / "images/Train/a.jpg"), picture(tmp_path / "images/Validation/a.jpg")
    reading = open_source(tmp_path).read("val")
    assert (reading.names, reading.truth.classes) == (["images/Validation/a.jpg"], ["van", "car"])
    assert reading.truth.ignore.tolist() == [True] and set(faults_of(reading)) == {"NO_AREA"}


@pytest.mark.parametrize(
    ("folder", "kind", "boxes"),
    [
        ("ssdd", "ssdd", 2587),
        ("hrsc2016", "hrsc", 2384),
        ("nwpu_vhr10", "nwpu", 3896),
        ("label_formats/dota", "dota", 1277),
        ("label_formats/hrsc", "hrsc", 1),
        ("label_formats/dior_r", "voc", 1),
        ("label_formats/rolabelimg", "voc", 10),
        ("label_formats/yolo_obb", "yolo", 3),
    ],
)
def test_real_labels(real_data, folder, kind, boxes):
    assert recognise(real_data / folder) == kind
    assert len(open_source(real_data / folder, oriented=True).read().truth.oriented) == boxes
