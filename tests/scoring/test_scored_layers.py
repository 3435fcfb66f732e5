import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from pyogrio.raw import write
from rasterio import warp

from mmrsdet.annotations.arrays import Detections
from mmrsdet.cli import main
from mmrsdet.geometry import Oriented, Upright
from mmrsdet.scoring import evaluate
from tests.ensemble.simulation import random_truth, three_models

# UTM zone 60. The scene is turned on the map, has pixels of 0.5 m, and crosses the antimeridian.
SCENE_CRS = "EPSG:32660"
COS, SIN = 0.5 * np.cos(0.4), 0.5 * np.sin(0.4)
TO_MAP = np.array([[COS, SIN, 713_000], [SIN, -COS, 5_543_000]])
SUFFIXES = {"EPSG:4326": ".geojson", "EPSG:32601": ".shp"}


def as_one_scene(boxes):
    offsets = np.column_stack([boxes.image % 4, boxes.image // 4, 0 * boxes.image, 0 * boxes.image])
    return replace(boxes, xywh=boxes.xywh + 1500 * offsets, image=0 * boxes.image)


TRUTH = random_truth(12)
FOUND = three_models(TRUTH)["good"]
FOUND = as_one_scene(replace(FOUND, score=FOUND.score + 1e-7 * np.arange(len(FOUND))))
TRUTH = as_one_scene(TRUTH)
NAMES = np.array(TRUTH.classes, object)


def layer(stem, outlines, crs=SCENE_CRS, name=None, **fields):
    points = (outlines @ TO_MAP[:, :2].T + TO_MAP[:, 2]).reshape(-1, 2)
    points = np.column_stack(warp.transform(SCENE_CRS, crs, *points.T)).reshape(outlines.shape)
    file, geometry = stem + SUFFIXES.get(crs, ".gpkg"), shapely.to_wkb(shapely.polygons(points))
    names = [name.rstrip("_") for name in fields]
    write(
        file, geometry, list(fields.values()), names, geometry_type="Polygon", crs=crs, layer=name
    )
    return file


def labels(crs=SCENE_CRS, truth=TRUTH, **fields):
    """Diamonds, whose box depends on the axes that it is taken along."""
    outlines = truth.shapes.outlines
    return layer("labels", (outlines + np.roll(outlines, 1, 1)) / 2, crs, **fields)


def detections(crs=SCENE_CRS, found=FOUND, **fields):
    sides = dict(zip(("x_min", "y_min", "x_max", "y_max"), found.corners.T, strict=True))
    fields = {"class_": NAMES[found.label], "score": found.score, **sides} | fields
    return layer("found", found.shapes.outlines, crs, **fields)


def report(*arguments):
    main(["evaluate", *arguments, "--out", "report.json"])
    return json.loads(Path("report.json").read_text())


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("labels_crs", "found_crs"),
    [(SCENE_CRS, SCENE_CRS), ("EPSG:4326", SCENE_CRS), ("EPSG:32601", "EPSG:4326")],
)
def test_layers_score_as_their_boxes_do_in_pixels(labels_crs, found_crs):
    files = labels(labels_crs, kind=NAMES[TRUTH.label]), detections(found_crs)
    scores = report(*files, "--class-field", "kind")
    expected = {key: v for key, v in evaluate(TRUTH, FOUND).metrics.items() if np.isfinite(v)}
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-9)
    assert scores["images"] > 5


def test_a_layer_with_no_classes_is_one_class():
    truth, found = (boxes.select(boxes.label == 0) for boxes in (TRUTH, FOUND))
    scores = report(labels(truth=truth), detections(found=found))
    assert scores["iou/AP50"] == pytest.approx(evaluate(truth, found).metrics["iou/AP50"])
    with pytest.raises(SystemExit, match="has no field `class`"):
        report("labels.gpkg", detections())


def test_within_leaves_aside_unlabelled_and_training_ground(capsys):
    west, found_west = TRUTH.xywh[:, 0] < 1200, FOUND.xywh[:, 0] < 1200
    truth, found = TRUTH.select(west), FOUND.select(found_west)
    file = labels(truth=truth, class_=NAMES[truth.label])
    expected = evaluate(truth, found).metrics["iou/AP50"]
    assert report(file, detections())["iou/AP50"] < expected
    assert "--within" in capsys.readouterr().err
    marked = detections(fitted_on=np.where(found_west, None, "scene.tif"))
    with pytest.raises(SystemExit, match="to train the model"):
        report(file, marked)
    area = layer("area", np.array([[[-999, -999], [1200, -999], [1200, 9e3], [-999, 9e3]]]))
    assert report(file, marked, "--within", area)["iou/AP50"] == pytest.approx(expected, abs=0.01)


def test_the_labelled_area_beside_the_labels_is_the_ground_that_is_scored():
    truth = TRUTH.select(TRUTH.xywh[:, 0] < 1200)
    west = np.array([[[-999, -999], [1200, -999], [1200, 9e3], [-999, 9e3]]])
    files = labels(truth=truth, class_=NAMES[truth.label]), detections()
    expected = report(*files, "--within", layer("west", west))
    layer("labels", west, name="labelled_area")
    assert report(*files) == expected


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_labels_that_a_gis_drew_below_its_axis_meet_detections_in_pixels():
    for file, boxes, down in (("labels.gpkg", TRUTH, -1), ("found.gpkg", FOUND, 1)):
        shapes = shapely.to_wkb(shapely.polygons(boxes.shapes.outlines * [1, down]))
        fields = {"class": NAMES[boxes.label], "score": FOUND.score}
        names = list(fields)[: 1 + (boxes is FOUND)]
        write(file, shapes, [fields[name] for name in names], names, geometry_type="Polygon")
    expected = evaluate(TRUTH, FOUND).metrics["iou/mAP"]
    assert report("labels.gpkg", "found.gpkg")["iou/mAP"] == pytest.approx(expected)


@pytest.mark.parametrize("least", [0, 0.5])
def test_detections_that_were_cut_off_for_a_map_get_a_note(least, capsys):
    found = FOUND.select(FOUND.score >= least)
    source = np.full(len(found), "a.tif", object)
    report(labels(class_=NAMES[TRUTH.label]), detections(found=found, source=source))
    assert ("--min-score 0." in capsys.readouterr().err) == bool(least)


def test_a_feature_that_lost_its_polygon_gets_a_note(capsys):
    file = Path(labels("EPSG:4326", class_=NAMES[TRUTH.label]))
    content = json.loads(file.read_text())
    content["features"][2]["geometry"] = None
    file.write_text(json.dumps(content))
    report(str(file), detections())
    assert "are left out; the first is number 3" in capsys.readouterr().err


def test_oriented_detections_meet_oriented_labels():
    ships = np.array([[100 * n, 0, 60, 10, n / 3] for n in range(12)], float)
    turned = ships + np.outer(np.arange(12) < 6, [0, 0, 0, 0, 0.8])
    truth = layer("labels", Oriented(ships).outlines)
    found = layer("found", Oriented(turned).outlines, score=np.arange(12) / 12)
    assert report(truth, found)["iou/AR"] == 0.5


def test_mistakes_are_named():
    truth, found = labels(class_=NAMES[TRUTH.label]), detections()
    Path("r.json").write_text("[]")
    far = layer("far", TRUTH.shapes.outlines + 50_000, class_=NAMES[TRUTH.label])
    renamed = layer("renamed", TRUTH.shapes.outlines, class_=NAMES[TRUTH.label] + "s")
    for line, message in (
        (f"{found} {truth}", "Give the labels first"),
        (f"{truth} r.json", "r.json is not"),
        (f"{far} {found}", "on other ground"),
        (f"{renamed} {found}", "'bridges' the detections call 'bridge'"),
        (f"{truth} {found} --max-dets 5", "no effect on layers"),
        (f"{truth} {found} --out {found}", "one of the inputs"),
    ):
        with pytest.raises(SystemExit, match=message):
            main(["evaluate", *line.split()])


def test_likely_faults_in_the_labels_are_listed_by_their_place_on_the_earth():
    lone = Detections.of(Upright([[1000, 1200, 40, 30]]), [1.0], [0])
    files = labels(class_=NAMES[TRUTH.label]), detections(found=Detections.join([FOUND, lone]))
    main(["evaluate", *files, "--errors", "errors"])
    rows = list(csv.DictReader(Path("errors/unlabelled.csv").read_text().splitlines()))
    expected = warp.transform(SCENE_CRS, "EPSG:4326", *(TO_MAP @ [1020, 1215, 1])[:, None])
    listed = float(rows[0]["longitude"]), float(rows[0]["latitude"])
    assert listed == pytest.approx(np.ravel(expected), abs=1e-6)
