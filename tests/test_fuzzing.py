"""Damaged copies of good files are read or refused with a message, and never crash a parser.

MMRSDET_FUZZ sets the number of copies for each parser.
"""

import json
import os
import random
import re
import zipfile
from contextlib import suppress

import numpy as np
import pytest

from mmrsdet.annotations.coco import read_results, read_truth
from mmrsdet.annotations.coco_folder import COCO
from mmrsdet.annotations.cvat import CVAT
from mmrsdet.annotations.dota import DOTA
from mmrsdet.annotations.gis import GIS
from mmrsdet.annotations.gis_layers import read_layers
from mmrsdet.annotations.hrsc import HRSC
from mmrsdet.annotations.labelme import LabelMe
from mmrsdet.annotations.masks import polygons_of_boxes
from mmrsdet.annotations.nwpu import NWPU
from mmrsdet.annotations.splits import read_list
from mmrsdet.annotations.voc import VOC
from mmrsdet.annotations.yolo import YOLO
from mmrsdet.ensemble import Ensemble, fuse_results
from mmrsdet.errors import InputError
from mmrsdet.imagery.headers import image_size
from mmrsdet.imagery.identity import Picture, identify
from mmrsdet.imagery.rendering import kinds_in
from mmrsdet.imagery.sources import source_files
from mmrsdet.imagery.whole import is_intact, read_bgr
from mmrsdet.runtime.onnx_model import OnnxDescription
from mmrsdet.runtime.record import decode
from mmrsdet.scoring import evaluate
from mmrsdet.scoring.report import describe
from mmrsdet.settings.trusted import stored_config
from mmrsdet.sweeps.records import read_record
from mmrsdet.synthetic import write_scenes
from tests.annotations.layouts import (
    DIAMOND,
    cornered,
    cvat_image,
    ground,
    hrsc_xml,
    layer,
    picture,
    raster,
    tags,
)
from tests.runs import CHECKOUT

COPIES = int(os.environ.get("MMRSDET_FUZZ", 300))
TOKEN = re.compile(rb'"[^"]*"|</?\w+>|[\w.+-]+|.', re.DOTALL)
AWKWARD = [
    *b"""null true [] {} "" -1 0 1e999 -1e308 1e308 NaN 0.5 [[1]] {"a":1} , : ( ) < > & # / ..
    &#0; <!-- <![CDATA[ <a/> "\\ud800" "\\u0000" "../x" 18446744073709551616""".split(),
    *(b"\0", b"\xff", b"\r", b"\n", b" ", b"9" * 5000, b'"%s"' % (b"x" * 5000)),
    *(text.encode() for text in ("\ufeff", "\u0663", "\u00b2", "\u2028")),
]

BOX = {"image_id": 1, "category_id": 2, "bbox": [1, 2, 30, 40]}
TRUTH = {
    "info": {"split": "val"},
    "images": [{"id": 1, "file_name": "001.jpg", "width": 96, "height": 96}],
    "categories": [{"id": 2, "name": "ship"}],
    "annotations": [BOX | {"area": 9, "iscrowd": 0, "segmentation": [[1, 2, 9, 2, 9, 9]]}],
}
RESULTS = [BOX | {"score": 0.5}, BOX | {"score": 0.25}]
OBB = TRUTH | {"annotations": [BOX | {"obb": [9, 9, 8, 5, 0.4]}]}
SHAPE = {"label": "ship", "points": [[1, 2], [30, 40]], "shape_type": "circle", "group_id": 1}
LABELME = {"shapes": [SHAPE, SHAPE], "imagePath": "001.jpg", "imageWidth": 96, "imageHeight": 96}
OBJECT = (
    "<object><name>ship</name><difficult>0</difficult><bndbox><xmin>1</xmin><ymin>2</ymin>"
    "<xmax>30</xmax><ymax>40</ymax></bndbox></object>"
)
XML = f"<annotation><size><width>96</width><height>96</height></size>{2 * OBJECT}</annotation>"
RECTANGLE = tags(object=tags(name="ship", robndbox=tags(cx=30, cy=30, w=20, h=9, angle=0.5)))
TURNED = tags(attributes=tags(attribute=tags(name="rotation", value=30))) + "</object>"
ORIENTED_XML = tags(
    annotation=RECTANGLE + cornered("ship", DIAMOND) + OBJECT.replace("</object>", TURNED)
)
CVAT_SHAPES = (
    '<box label="a" xtl="1" ytl="2" xbr="30" ybr="40" rotation="30"/>'
    '<polygon label="b" points="1,2;30,2;9,40"/><ellipse label="a" cx="9" cy="9" rx="5" ry="3"/>'
)
CVAT_BOX = BOX | {"attributes": {"rotation": 30}}
DRAWN = BOX | {"obb": [9, 9, 8, 5, 0.4], "quadrilateral": DIAMOND}
POLYGON = {"label": "ship", "points": [[1, 2], [30, 4], [9, 40]], "group_id": 1}
TRUST = {name: {"present": 1, "score": 1, "logit": 1, "agreement": 1} for name in "ab"}
RULE = {"method": "calibrated", "weights": {"a": 1, "b": 2}, "score_power": 1}
ENSEMBLE = {
    "format_version": 1,
    "rule": RULE | {part: {"bias": 0, "models": TRUST} for part in ("found", "tight")},
    "categories": TRUTH["categories"],
    "fit_images": [{"id": 1, "file_name": "001.jpg"}],
}


def damaged(content, seed):
    draw, tokens = random.Random(seed), TOKEN.findall(content)
    for _ in range(draw.choice([1, 1, 2, 4])):
        at = draw.randrange(len(tokens))
        other = draw.choice(draw.choice([AWKWARD, AWKWARD, tokens]))
        tokens[at] = draw.choice([other, other, other, b"", tokens[at] + other])
    return b"".join(tokens[: draw.randrange(len(tokens)) if draw.random() < 0.05 else None])


def read_yolo(settings):
    (settings.parent / "positive image set/001.txt").write_text("0 0.5 0.5 0.2 0.3")
    YOLO(settings.parent).read()


RING = [[15.0001, -0.0001], [15.0004, -0.0001], [15.0004, -0.0003], [15.0001, -0.0001]]
LAYER = {
    "type": "FeatureCollection",
    "features": [
        {
            "type": "Feature",
            "properties": {"class": "ship"},
            "geometry": {"type": "Polygon", "coordinates": [RING]},
        }
    ],
}


def read_gis(path):
    if not path.with_name("scene.tif").exists():
        raster(path.with_name("scene.tif"), ground(0, (96, 64)))
    GIS(path.parent).read()


def read_with_world_file(path):
    if not path.with_suffix(".png").exists():
        picture(path.with_suffix(".png"))
        layer(path.with_name("labels.geojson"), [(10, 20, 40, 50)])
    GIS(path.parent).read()


def read_exported(path):
    description = decode(path.read_bytes(), OnnxDescription, path)
    kinds_in(description.dataset_meta.as_dict())
    stored_config({"meta": description.as_meta(description.seen)}, "a.onnx")


PARSERS = {
    "exported.json": (
        {
            "format_version": 1,
            "dataset_meta": {"classes": ["ship"], "gsd": [0.5, 0.5], "score_thresholds": [0.4]},
            "settings": {"model": {"type": "A", "scale": {"tuple": [1, 2]}}},
            "seen": {"format_version": 1, "training_pictures": [], "training_images": ["a"]},
            **{"tile": [64, 64], "scale": 1, "resize": [1, 1], "views": 1, "max_objects": 9},
        },
        read_exported,
    ),
    "ground truth/001.txt": (
        "(1,2),(30,40),2\n( 5,6),(70,80),10\n",
        lambda p: NWPU(p.parents[1]).read(),
    ),
    "positive image set/001.xml": (XML, lambda path: VOC(path.parent).read()),
    "positive image set/001.txt": (
        "0 0.5 0.5 0.2 0.3\n0 0.1 0.1 0.9 0.1 0.5 0.8\n",
        lambda path: YOLO(path.parent, classes=["ship"]).read(),
    ),
    "data.yaml": (
        "path: /a\ntrain: [positive image set]\nval: b\nnames:\n  0: ship\n",
        read_yolo,
    ),
    "positive image set/001.json": (LABELME, lambda path: LabelMe(path.parent).read()),
    "oriented/001.xml": (ORIENTED_XML, lambda path: VOC(path.parent, oriented=True).read()),
    "Annotations/001.xml": (
        hrsc_xml((30, 30, 20, 9, 0.5), (90, 9, 40, 9, -1)),
        lambda path: HRSC(path.parents[1], oriented=True).read(),
    ),
    "annotations.xml": (
        tags(annotations=cvat_image("001.jpg", CVAT_SHAPES)),
        lambda path: CVAT(path.parent, oriented=True).read(),
    ),
    "annfiles/001.txt": (
        "imagesource:a\n0 0 9 1 8 7 0 6 ship 0\n90 -5 99 -5 99 9 90 9 plane 1\n",
        lambda path: DOTA(path.parents[1], oriented=True).read(),
    ),
    "labels/001.txt": (
        "0 0.1 0.1 0.9 0.2 0.8 0.6 0.1 0.5\n0 0.1 0.1 0.9 0.1 0.5 0.8\n",
        lambda path: YOLO(path.parents[1], classes=["ship"], oriented=True).read(),
    ),
    "json/001.json": (
        LABELME | {"shapes": [SHAPE, POLYGON]},
        lambda path: LabelMe(path.parents[1], oriented=True).read(),
    ),
    "instances_oriented.json": (
        TRUTH | {"annotations": [*TRUTH["annotations"], CVAT_BOX, DRAWN]},
        lambda path: COCO(path.parent, oriented=True).read(),
    ),
    "labelTxt/001.txt": ("gsd:1\n0 0 9 1 8 7 0 6 ship 0\n", lambda p: read_truth(p.parent)),
    "Task1_ship.txt": ("001 0.5 0 0 9 1 8 7 0 6\n" * 2, lambda path: evaluate(OBB, path.parent)),
    "obb.json": (
        [result | {"obb": [9, 9, 8, 4, 0.5]} for result in RESULTS],
        lambda path: evaluate(OBB, path),
    ),
    "labels.geojson": (LAYER, read_gis),
    "placed/a.pgw": ("1\n0\n0\n-1\n500000.5\n-0.5\n", read_with_world_file),
    "classes.txt": ("ship\nstorage tank\n", read_yolo),
    "list.txt": ("001\nimages/002.jpg\n", lambda path: read_list(path, {"001", "002"})),
    "truth.json": (TRUTH, lambda path: describe(evaluate(path, RESULTS))),
    "instances.json": (TRUTH, lambda path: COCO(path.parent).read()),
    "masks.json": (TRUTH, lambda path: polygons_of_boxes(read_truth(TRUTH), path)),
    "results.json": (RESULTS, lambda path: evaluate(TRUTH, read_results(path, read_truth(TRUTH)))),
    "member.json": (
        RESULTS,
        lambda path: fuse_results(
            Ensemble.from_weights({"a": 1, "b": 1}), {"a": path, "b": RESULTS}
        ),
    ),
    "ensemble.json": (
        ENSEMBLE,
        lambda path: fuse_results(Ensemble.load(path), {"a": RESULTS, "b": RESULTS}),
    ),
    "record.json": (
        json.loads(min(CHECKOUT.glob("benchmarks/ablation/*/*/record.json")).read_bytes())
        | {"config": {}, "metrics": {"iou/mAP": 0.5}},
        lambda path: read_record(path.parent),
    ),
    "scene.vrt": (
        '<?xml version="1.0" encoding="utf-8"?><VRTDataset><SourceFilename relativeToVRT="1">'
        "a.tif</SourceFilename></VRTDataset>",
        lambda path: source_files(path, allow_remote=False),
    ),
    "config.py": (
        'model = dict(type="A", b=[dict(c=(1, 2.5))], d={"e": None})\nvisualizer = dict(name="v")',
        lambda path: stored_config({"meta": {"cfg": path.read_text("latin-1")}}, "a.pth"),
    ),
}


def bytes_damaged(content, seed):
    """Headers lie at either end, and steer the most."""
    draw, copy = random.Random(seed), bytearray(content)
    for _ in range(draw.choice([1, 2, 8])):
        reach = min(draw.choice([64, 256, len(copy)]), len(copy))
        copy[draw.choice([1, 1, -1]) * draw.randrange(reach)] = draw.choice([0, 1, 255, seed % 256])
    return bytes(copy[: draw.randrange(len(copy)) if draw.random() < 0.15 else None])


def read_image(path):
    image_size(path), identify([path]), is_intact(path), read_bgr(path)


def write_layer(path):
    layer(path, [(10, 20, 40, 50)] * 2, {"class": ["a", "b"]})


def write_task1(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("Task1_ship.txt"), PARSERS["Task1_ship.txt"][0], 8)


def write_picture_record(path):
    path.write_text(identify([picture(path.with_suffix(".png"), seed=1)])[0].as_text())


# How each is written, and how it is read.
BINARY = {
    **{
        f"a.{suffix}": (lambda path: picture(path, (24, 16), seed=1), read_image)
        for suffix in ("jpg", "png", "bmp", "webp", "jp2")
    },
    "a.tif": (lambda path: raster(path, ground(0, (24, 16)).astype(np.uint16)), read_image),
    **{f"a.{suffix}": (write_layer, read_layers) for suffix in ("gpkg", "shp", "fgb")},
    "a.dbf": (
        lambda path: write_layer(path.with_suffix(".shp")),
        lambda path: [each.classes() for each in read_layers(path.with_suffix(".shp"))],
    ),
    "task1.zip": (write_task1, lambda path: evaluate(OBB, path)),
    "picture": (write_picture_record, lambda path: Picture.from_text(path.read_text("latin-1"))),
}


@pytest.mark.parametrize("name", PARSERS)
def test_a_damaged_file_is_read_or_refused(name, tmp_path):
    write_scenes(tmp_path, 1, size=96)
    (good, parse), path = PARSERS[name], tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes((good if isinstance(good, str) else json.dumps(good)).encode())
    assert_no_crash(path, parse, damaged, COPIES)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF data")
@pytest.mark.parametrize("name", BINARY)
def test_a_damaged_binary_file_is_read_or_refused(name, tmp_path):
    (write, parse), path = BINARY[name], tmp_path / name
    write(path)
    assert_no_crash(path, parse, bytes_damaged, COPIES // 6)


def assert_no_crash(path, parse, damage, copies):
    parse(path)
    content, crashes = path.read_bytes(), {}
    for seed in range(copies):
        path.write_bytes(copy := damage(content, seed))
        try:
            with suppress(InputError):
                parse(path)
        except Exception as error:
            shown = re.sub(rb"(.)\1{20,}", b"...", copy)[:2000]
            crashes.setdefault(repr(error)[:70], f"seed {seed}, {shown}")
    assert not crashes, "\n".join(f"{error}: {copy}" for error, copy in crashes.items())
