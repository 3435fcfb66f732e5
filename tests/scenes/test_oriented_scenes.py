"""Ships of known sizes and headings, from a scene's pixels to every kind of output."""

import csv
import json
from dataclasses import replace

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from rasterio import Affine, warp

from mmrsdet.annotations.dota_text import read_task1
from mmrsdet.errors import InputError
from mmrsdet.geometry import Oriented
from mmrsdet.scenes.batch import Batch
from mmrsdet.scenes.detector import Found
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.scenes.scene import detect_scene
from mmrsdet.scoring import evaluate
from mmrsdet.scoring.layers import read_scored_layers
from tests.scenes.painted import (
    UTM,
    find_turned,
    paint,
    paint_turned,
    painted_detector,
    write_raster,
)
from tests.scenes.test_layers import read_layer

DETECTOR = painted_detector(find_turned, classes=["ship"], tile=(192, 192))
SIZE = 460, 400
# Side by side across several seams, with upright boxes that overlap by over a half.
MOORED = Oriented([[x, x - 20, 100, 14, -np.pi / 4] for x in range(80, 360, 14)])
# Metres east and north of the scene's centre, length, width and heading.
FLEET = np.array([[-40, 30, 50, 12, 20], [30, -25, 60, 10, 135], [35, 40, 40, 15, 88.0]])
# Longitude, latitude, CRS, and the step of a pixel in it.
PLACES = {
    "utm, far from its meridian": (8.9, 70, "EPSG:32631", Affine.scale(0.5, -0.5)),
    "mercator": (25, 60, "EPSG:3857", Affine.scale(1, -1)),
    "degrees": (25, 60, "EPSG:4326", Affine.scale(6e-6, -6e-6)),
    "feet, south up": (-74, 40.7, "EPSG:2263", Affine.scale(1.6)),
    "polar, turned": (100, -80, "EPSG:3031", Affine.rotation(33) @ Affine.scale(0.5, -0.5)),
    "antimeridian": (180, -17, "EPSG:32760", Affine.scale(0.5, -0.5)),
}


def run(scene, out, detector=DETECTOR, **keywords):
    report = Batch(scene, out, **keywords).run(detector)
    assert not report.failures
    return report


def write_labels(path, outlines, crs):
    shapes, names = shapely.polygons(outlines), np.full(len(outlines), "ship", object)
    pyogrio.raw.write(
        path, shapely.to_wkb(shapes), [names], ["class"], geometry_type="Polygon", crs=crs
    )
    return path


def fleet_scene(folder, place):
    """The raster, and the ships' outlines in its CRS."""
    longitude, latitude, crs, step = PLACES[place]
    # Distances and directions near this projection's centre are the true ones.
    local = f"+proj=aeqd +lat_0={latitude} +lon_0={longitude} +datum=WGS84"
    ships = Oriented(np.column_stack([FLEET[:, :4], np.radians(90 - FLEET[:, 4])]))
    centre = np.ravel(warp.transform(local, crs, [0], [0]))
    transform = Affine.translation(*centre) @ step @ Affine.translation(-SIZE[0] / 2, -SIZE[1] / 2)
    points = np.array(warp.transform(local, crs, *ships.outlines.reshape(-1, 2).T))
    image = paint_turned(SIZE, np.transpose(~transform @ tuple(points)).reshape(-1, 4, 2))
    scene = write_raster(folder / "scene.tif", image, crs=crs, transform=transform)
    return scene, points.T.reshape(-1, 4, 2)


@pytest.fixture
def moored(tmp_path):
    return write_raster(tmp_path / "P7.tif", paint_turned(SIZE, MOORED.outlines), **UTM)


def assert_moored(found):
    assert len(found) == len(MOORED)
    assert found[np.argsort(found.xywh[:, 0])].iou(MOORED).min() > 0.9


@pytest.mark.parametrize("place", PLACES)
def test_length_width_and_heading_are_true_on_the_ground(tmp_path, place):
    scene, outlines = fleet_scene(tmp_path, place)
    run(scene, out := tmp_path / "ships.gpkg", options=SceneOptions(gsd=0.5))
    fields = read_layer(out)[2]
    measured = np.column_stack([fields[name] for name in ("length_m", "width_m", "heading")])
    measured = measured[np.argsort(measured[:, 2])]
    np.testing.assert_allclose(measured, FLEET[np.argsort(FLEET[:, 4]), 2:], atol=1)
    labels = write_labels(tmp_path / "labels.gpkg", outlines, PLACES[place][2])
    truth, models, *_ = read_scored_layers(labels, {"model": out})
    scores = evaluate(truth, models["model"])
    assert (scores.boxes, scores.metrics["iou/AP75"]) == ("oriented boxes", 1)
    # Small, medium and large go by pixels, here painted ones.
    with rasterio.open(scene) as raster:
        painted = np.count_nonzero(raster.read(1) > 140)
    assert truth.area.sum() == pytest.approx(painted, rel=0.12)


def test_moored_ships_reach_every_output(tmp_path, moored):
    report = run(moored, tmp_path / "out.json", preview=tmp_path / "preview.png")
    assert_moored(Oriented(report.scenes[0].found.boxes))
    results = json.loads((tmp_path / "out.json").read_text())
    assert_moored(Oriented([result["obb"] for result in results]))
    run(moored, tmp_path / "out.zip")
    task1 = read_task1(tmp_path / "out.zip")
    assert task1.images.distinct == ["P7"]
    assert_moored(task1.oriented)
    for suffix in (".geojson", ".csv", ".gpkg"):
        run(moored, tmp_path / f"out{suffix}")
        crs, shapes, fields = read_layer(tmp_path / f"out{suffix}")
        points = warp.transform(crs or "EPSG:4326", UTM["crs"], *shapely.get_coordinates(shapes).T)
        rings = np.transpose(~UTM["transform"] @ tuple(np.array(points))).reshape(-1, 5, 2)
        assert_moored(Oriented.around(rings))
        names = "x_centre", "y_centre", "length_px", "width_px", "angle"
        numbers = np.array([fields[name] for name in names], float).T
        assert_moored(Oriented(numbers * [1, 1, 1, 1, np.pi / 180]))


def test_within_and_a_geodataframe(tmp_path, moored):
    pytest.importorskip("geopandas")
    corners = np.transpose(UTM["transform"] @ (np.array([0, 130, 130, 0]), np.repeat([0, 400], 2)))
    dock = write_labels(tmp_path / "dock.gpkg", corners[None], UTM["crs"])
    frame = run(moored, tmp_path / "out.gpkg", within=dock).to_geodataframe()
    assert len(frame) == 4 and frame["within"].notna().all()
    np.testing.assert_allclose(frame["length_m"] * frame["width_m"], frame.area, rtol=0.01)


def test_a_plain_picture_has_pixels_but_no_metres_and_an_empty_one_is_no_fault(tmp_path):
    scenes = [
        write_raster(tmp_path / "a.png", paint_turned(SIZE, MOORED[0].outlines), "PNG"),
        write_raster(tmp_path / "b.tif", paint(SIZE, []), **UTM),
    ]
    run(scenes, tmp_path / "out.csv")
    [row] = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (row["length_m"], row["heading"], float(row["angle"])) == ("", "", -45)
    run(scenes, tmp_path / "out.geojson")
    [feature] = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert feature["properties"]["heading"] is None


def test_a_ship_longer_than_a_tile_is_found_once(tmp_path):
    ship = Oriented([230, 200, 420, 40, 0.6])
    scene = write_raster(tmp_path / "a.tif", paint_turned(SIZE, ship.outlines), **UTM)
    [overlap] = detect_scene(scene, DETECTOR).detections.shapes.iou(ship)
    assert overlap > 0.85


def test_a_box_mostly_beyond_the_scene_keeps_its_score(moored):
    def detect(pixels):
        return Found(np.array([[-30, 60, 80, 10, 0.3], [-50, 9, 9, 9, 0]]), [0.8, 0.8], [0, 0])

    found = detect_scene(moored, replace(DETECTOR, detect=detect)).detections
    assert found.score.max() == pytest.approx(0.8)
    assert (found.corners[:, 2] > 0).all()


def test_task1_files_need_distinct_names(tmp_path, moored):
    twin = write_raster(tmp_path / "other" / "P7.tif", paint(SIZE, []), **UTM)
    with pytest.raises(InputError, match="2 scenes are named P7"):
        run([moored, twin], tmp_path / "out.zip")


def on_map(outlines):
    return np.stack(UTM["transform"] @ tuple(outlines.transpose(2, 0, 1)), axis=-1)


def test_layers_of_ships_that_all_lie_one_way_are_scored_by_exact_overlap(tmp_path, moored):
    run(moored, out := tmp_path / "out.gpkg")
    turned = Oriented(MOORED.numbers + np.array([0, 0, 0, 0, 0.1]))
    labels = write_labels(tmp_path / "labels.gpkg", on_map(turned.outlines), UTM["crs"])
    truth, models, *_ = read_scored_layers(labels, {"model": out})
    found = Oriented(detect_scene(moored, DETECTOR).found.boxes)
    rows = np.arange(len(MOORED)).repeat(len(MOORED)), np.tile(range(len(MOORED)), len(MOORED))
    expected = np.sort(found[rows[0]].iou(turned[rows[1]]))
    actual = np.sort(models["model"].shapes[rows[0]].iou(truth.shapes[rows[1]]))
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_upright_labels_are_compared_with_upright_boxes(tmp_path):
    ships = Oriented([[50 + 90 * (n % 5), 90 + 150 * (n // 5), 70, 14, n / 3] for n in range(10)])
    scene = write_raster(tmp_path / "a.tif", paint_turned(SIZE, ships.outlines), **UTM)
    run(scene, oriented := tmp_path / "oriented.gpkg")
    boxes = shapely.get_coordinates(shapely.box(*ships.corners.T)).reshape(-1, 5, 2)
    labels = write_labels(tmp_path / "labels.gpkg", on_map(boxes), UTM["crs"])
    truth, models, notes, *_ = read_scored_layers(labels, {"model": oriented})
    assert "upright boxes are compared" in notes[-1]
    assert evaluate(truth, models["model"]).metrics["iou/AP75"] == 1
    run(scene, upright := tmp_path / "upright.gpkg", painted_detector())
    with pytest.raises(InputError, match="one kind"):
        read_scored_layers(labels, {"a": oriented, "b": upright})
