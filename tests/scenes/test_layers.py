"""Layers are read back by GDAL, and placed on the raster by GDAL's transformations."""

import csv
import json
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from pycocotools.coco import COCO
from rasterio import Affine, warp
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.rpc import RPC

from mmrsdet.errors import InputError
from mmrsdet.imagery.georeference import metres_per_pixel
from mmrsdet.imagery.identity import Seen, identify, label_digest
from mmrsdet.scenes.batch import Batch
from mmrsdet.scenes.detector import Found
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.scenes.scene import detect_scene
from mmrsdet.scoring import evaluate
from tests.scenes.painted import (
    CLASSES,
    UTM,
    assert_same_boxes,
    paint,
    painted_detector,
    write_raster,
)

BOXES = [(10, 20, 30, 50), (110, 90, 150, 140)]
IMAGE = paint((260, 200), BOXES, [0, 2])
# Making the pixels square would move a box by a fraction of one.
AS_IT_IS = SceneOptions(scale=1)
PLACES = {
    "utm": UTM,
    "rotated": dict(UTM, transform=UTM["transform"] @ Affine.rotation(33)),
    "south up": dict(UTM, transform=UTM["transform"] @ Affine.scale(1, -1)),
    "degrees": dict(crs="EPSG:4326", transform=Affine(2.7e-6, 0, -115.2, 0, -2.7e-6, 36.1)),
    "feet": dict(crs="EPSG:2263", transform=Affine(0.5, 0, 990000, 0, -0.5, 200000)),
    "northing first": dict(crs="EPSG:31467", transform=Affine(0.2, 0, 35e5, 0, -0.2, 55e5)),
}


def run(scenes, out, detector=None, **keywords):
    report = Batch(scenes, out, **keywords).run(detector or painted_detector())
    assert not report.failures
    return out


def read_layer(path, layer=None):
    meta, _, geometry, columns = pyogrio.raw.read(path, layer=layer)
    fields = {name: list(values) for name, values in zip(meta["fields"], columns, strict=True)}
    return meta["crs"], shapely.from_wkb(geometry), fields


def pixel_boxes(shapes, crs, raster_path):
    with rasterio.open(raster_path) as raster:
        x, y = shapely.get_coordinates(shapes).T
        if raster.crs:
            x, y = map(np.array, warp.transform(crs, raster.crs, x, y))
        rings = np.stack(~raster.transform @ (x, y), axis=1).reshape(-1, 5, 2)
    boxes = np.hstack([rings.min(axis=1), rings.max(axis=1)])
    # Each outline is the box itself, not a larger one around it.
    areas = shapely.area(shapely.polygons(rings))
    np.testing.assert_allclose(areas, shapely.area(shapely.box(*boxes.T)), rtol=1e-2)
    return boxes


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".csv"])
@pytest.mark.parametrize("place", PLACES)
def test_gdal_finds_the_boxes_where_they_were_painted(tmp_path, place, suffix):
    scene = write_raster(tmp_path / "scene.tif", IMAGE, **PLACES[place])
    crs, shapes, fields = read_layer(run([scene], tmp_path / f"out{suffix}", options=AS_IT_IS))
    assert crs == {".geojson": "EPSG:4326", ".gpkg": PLACES[place]["crs"], ".csv": None}[suffix]
    assert_same_boxes(pixel_boxes(shapes, crs or "EPSG:4326", scene), BOXES, tolerance=0.05)
    assert shapely.is_ccw(shapely.get_exterior_ring(shapes)).all()
    assert sorted(fields["class"]) == ["blue", "red"]
    assert list(map(float, fields["score"])) == [0.9, 0.9]
    assert fields["source"] == [str(scene)] * 2


def test_geojson_is_longitude_first_and_names_no_crs(tmp_path):
    # The corner of the first box is where zone 31's central meridian meets the equator.
    transform = Affine(1, 0, 500000 - 10, 0, -1, 20)
    scene = write_raster(tmp_path / "scene.tif", IMAGE, crs="EPSG:32631", transform=transform)
    layer = json.loads(run([scene], tmp_path / "out.geojson").read_text())
    assert "crs" not in layer
    assert any([3, 0] in feature["geometry"]["coordinates"][0] for feature in layer["features"])


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg"])
def test_a_plain_picture_gives_pixels_and_no_place_on_earth(tmp_path, suffix):
    scene = write_raster(tmp_path / "scene.png", IMAGE, "PNG")
    crs, shapes, _ = read_layer(run([scene], tmp_path / f"out{suffix}"))
    assert crs is None or "not georeferenced" in crs
    assert_same_boxes(shapely.bounds(shapes), BOXES)


def test_a_world_file_gives_its_coordinates_but_no_crs(tmp_path):
    scene = write_raster(tmp_path / "scene.png", IMAGE, "PNG")
    (tmp_path / "scene.pgw").write_text("2\n0\n0\n-2\n1001\n4999\n")
    crs, shapes, _ = read_layer(run([scene], tmp_path / "out.gpkg"))
    assert crs is None
    assert_same_boxes(shapely.bounds(shapes), [(1020, 4900, 1060, 4960), (1220, 4720, 1300, 4820)])


@pytest.mark.parametrize("crs", ["IAU_2015:49910", 'LOCAL_CS["site",UNIT["metre",1]]'])
def test_mars_and_site_grids_keep_their_own_coordinates(tmp_path, crs):
    path = write_raster(tmp_path / "scene.tif", IMAGE, **dict(UTM, crs=crs))
    scene = detect_scene(path, painted_detector())
    assert scene.outlines_wgs84 is None
    assert [593005, 5746990] in scene.outlines[:, 0].tolist()


def test_scenes_in_different_systems_are_never_mixed(tmp_path):
    scenes = [write_raster(tmp_path / f"{n}.tif", IMAGE, **PLACES[n]) for n in ("utm", "degrees")]
    scenes.append(write_raster(tmp_path / "plain.png", IMAGE, "PNG"))
    out = run(scenes, tmp_path / "out.gpkg")
    assert {name: read_layer(out, name)[0] for name, _ in pyogrio.list_layers(out)} == {
        "detections_epsg_32631": "EPSG:32631",
        "detections_epsg_4326": "EPSG:4326",
        "detections_no_crs": None,
    }
    crs, shapes, fields = read_layer(run(scenes, tmp_path / "out.geojson"))
    assert crs == "EPSG:4326"
    assert shapely.is_missing(shapes).tolist() == [False] * 4 + [True] * 2
    assert sorted(fields["x_min"][4:]) == [10, 110]


def test_a_box_on_the_antimeridian_is_cut_in_two(tmp_path):
    transform = Affine(1e-3, 0, 179.88, 0, -1e-3, 0)
    image = paint((260, 200), BOXES[1:])
    scene = write_raster(tmp_path / "scene.tif", image, crs="EPSG:4326", transform=transform)
    parts = shapely.get_parts(read_layer(run([scene], tmp_path / "out.geojson"))[1])
    expected = [(179.99, -0.14, 180, -0.09), (-180, -0.14, -179.97, -0.09)]
    assert_same_boxes(shapely.bounds(parts), expected)
    assert read_layer(run([scene], tmp_path / "out.csv"))[2]["longitude"] == ["-179.99"]


@pytest.mark.parametrize("north", [1, -1])
def test_a_box_around_a_pole_is_a_cap(tmp_path, north):
    crs, transform = f"EPSG:{3995 if north > 0 else 3031}", Affine(100, 0, -12000, 0, -100, 11000)
    scene = write_raster(
        tmp_path / "a.tif", paint((260, 200), BOXES[1:]), crs=crs, transform=transform
    )
    [cap] = read_layer(run([scene], tmp_path / "out.geojson"))[1]
    assert cap.is_valid
    assert shapely.contains_xy(cap, range(-179, 180), north * 89.995).all()
    assert not shapely.contains_xy(cap, range(-179, 180), north * 89.96).any()
    fields = read_layer(run([scene], tmp_path / "out.csv"))[2]
    centre = warp.transform(
        "EPSG:4326", crs, *([float(fields[n][0])] for n in ("longitude", "latitude"))
    )
    np.testing.assert_allclose(np.ravel(centre), (1000, -500), atol=0.01)


@pytest.mark.parametrize("kind", ["gcps", "rpcs"])
def test_unrectified_scenes_are_placed_too(tmp_path, kind):
    """Either way, a pixel is 0.001 degrees and the scene's corner lies at 10 E, 50 N."""
    terms = np.eye(20)
    corners = [(0, 0), (200, 0), (0, 200), (200, 200)]
    profile = {
        "gcps": dict(
            gcps=[GroundControlPoint(y, x, 10 + x / 1000, 50 - y / 1000) for x, y in corners],
            crs=CRS.from_epsg(4326),
        ),
        "rpcs": dict(
            rpcs=RPC(
                **dict(height_off=0, height_scale=1, lat_off=50, lat_scale=1),
                **dict(long_off=10, long_scale=1, line_scale=1000, samp_scale=1000),
                **dict(line_num_coeff=list(-terms[2]), line_den_coeff=list(terms[0])),
                **dict(samp_num_coeff=list(terms[1]), samp_den_coeff=list(terms[0])),
                # RPCs count from the centre of the first pixel.
                **dict(line_off=-0.5, samp_off=-0.5),
            )
        ),
    }[kind]
    scene = write_raster(tmp_path / "scene.tif", paint((260, 200), BOXES[:1]), **profile)
    shapes = read_layer(run([scene], tmp_path / "out.geojson", options=AS_IT_IS))[1]
    assert_same_boxes(shapely.bounds(shapes), [(10.01, 49.95, 10.03, 49.98)])


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".csv"])
def test_a_scene_without_objects_gives_an_empty_layer(tmp_path, suffix):
    scene = write_raster(tmp_path / "scene.tif", paint((200, 200), []), **UTM)
    assert pyogrio.read_info(run([scene], tmp_path / f"out{suffix}"))["features"] == 0


def test_names_stay_text_in_a_spreadsheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = write_raster(Path('=1+1, "é".tif'), IMAGE)
    out = run([scene], Path("out.csv"), painted_detector(classes=("@a", "b", "-5")))
    rows = list(csv.DictReader(out.read_text("utf-8").splitlines()))
    assert {row["class"] for row in rows} == {"'@a", "'-5"}
    assert rows[0]["source"] == '\'=1+1, "é".tif'


def test_coco_results_take_their_ids_from_the_truth(tmp_path):
    scene = write_raster(tmp_path / "007.png", IMAGE, "PNG")
    results = json.loads(run([scene], tmp_path / "plain.json").read_text())
    assert {(result["image_id"], result["category_id"]) for result in results} == {(7, 1), (7, 3)}

    truth = tmp_path / "truth.json"
    categories = [{"id": 5 + n, "name": name} for n, name in enumerate(("blue", "green", "red"))]
    images = [{"id": 42, "file_name": "images/007.png"}]
    truth.write_text(json.dumps(dict(info={}, images=images, categories=categories)))
    loaded = COCO(truth).loadRes(str(run([scene], tmp_path / "out.json", truth=truth)))
    assert {(a["image_id"], a["category_id"], *a["bbox"]) for a in loaded.anns.values()} == {
        (42, 7, 10, 20, 20, 30),
        (42, 5, 110, 90, 40, 50),
    }
    with pytest.raises(InputError, match=r"0 images of .* are named other\.png"):
        run([write_raster(tmp_path / "other.png", IMAGE, "PNG")], tmp_path / "x.json", truth=truth)


def test_an_ensemble_cannot_be_scored_on_a_scene_that_it_was_fitted_on(tmp_path):
    detector = painted_detector(seen=Seen(file_names=["007.png"]))
    out = run([write_raster(tmp_path / "007.png", IMAGE, "PNG")], tmp_path / "out.json", detector)
    categories = [{"id": id_} for id_ in (1, 2, 3)]
    with pytest.raises(InputError, match="were used to fit the ensemble or to train"):
        evaluate(dict(images=[{"id": 7, "file_name": "007.png"}], categories=categories), out)


@pytest.mark.parametrize("version", [1, 2])
def test_results_on_a_training_picture_cannot_be_scored(tmp_path, version):
    trained_on = write_raster(tmp_path / "train" / "a.png", IMAGE, "PNG")
    seen = Seen(label_digests=[label_digest(trained_on, BOXES)])
    if version == 2:
        seen = Seen(picture.as_text() for picture in identify([trained_on]))
    name = "a.png" if version == 1 else "renamed.tif"
    write_raster(tmp_path / "test" / name, IMAGE, "PNG" if version == 1 else "GTiff")
    write_raster(tmp_path / "test" / "b.png", paint((99, 99), BOXES[:1]), "PNG")
    images = [{"id": 1, "file_name": "b.png"}, {"id": 2, "file_name": name}]
    labels = dict(images=images, categories=[{"id": n, "name": c} for n, c in enumerate(CLASSES)])
    labels["annotations"] = [
        {"image_id": 2, "category_id": 0, "bbox": [x1, y1, x2 - x1, y2 - y1]}
        for x1, y1, x2, y2 in BOXES
    ]
    (truth := tmp_path / "truth.json").write_text(json.dumps(labels))
    out = run(tmp_path / "test", tmp_path / "out.json", painted_detector(seen=seen), truth=truth)
    assert {(r["image_id"], r.get("fitted_on")) for r in json.loads(out.read_text())} == {
        (1, None),
        (2, name),
    }
    with pytest.raises(InputError, match="were used to fit the ensemble or to train"):
        evaluate(truth, out)


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".csv"])
def test_only_features_on_ground_that_was_trained_on_are_marked(tmp_path, suffix):
    chip = write_raster(tmp_path / "chip.tif", IMAGE[:80, :80], **UTM)
    detector = painted_detector(seen=Seen(picture.as_text() for picture in identify([chip])))
    scene = write_raster(tmp_path / "scene.tif", IMAGE, **UTM)
    fields = read_layer(run([scene], tmp_path / f"out{suffix}", detector))[2]
    marks = dict(zip(fields["class"], fields["fitted_on"], strict=True))
    assert (marks["red"], marks["blue"] or None) == ("scene.tif", None)


def test_a_class_is_not_taken_for_roboflows_dummy_of_the_same_name(tmp_path):
    scene = write_raster(tmp_path / "a.png", paint((99, 99), BOXES[:1]), "PNG")
    categories = [{"id": n, "name": name} for n, name in enumerate(("red", "Blue", "green", "Red"))]
    boxes = [{"image_id": 0, "category_id": 3, "bbox": [10, 20, 20, 30]}]
    labels = dict(
        images=[{"id": 0, "file_name": "a.png"}], categories=categories, annotations=boxes
    )
    (truth := tmp_path / "truth.json").write_text(json.dumps(labels))
    assert evaluate(truth, run([scene], tmp_path / "out.json", truth=truth)).metrics["iou/mAP"] == 1


@pytest.mark.parametrize(
    ("place", "metres"),
    [
        (PLACES["rotated"], (0.5, 0.5)),
        (PLACES["feet"], (0.1524, 0.1524)),
        # At 60 degrees north, a degree is 55.80 km across and 111.41 km high.
        (dict(crs="EPSG:4326", transform=Affine(1e-5, 0, 9, 0, -1e-5, 60)), (0.558, 1.1141)),
        (dict(crs="EPSG:3857", transform=Affine(1, 0, 0, 0, -1, 8399738)), (0.5013, 0.5004)),
    ],
)
def test_ground_resolution_is_in_true_metres(tmp_path, place, metres):
    with rasterio.open(write_raster(tmp_path / "scene.tif", IMAGE, **place)) as raster:
        np.testing.assert_allclose(metres_per_pixel(raster), metres, rtol=1e-3)


def test_the_model_sees_the_scene_at_its_own_resolution(tmp_path):
    seen = []
    detector = painted_detector(lambda p: seen.append(p.shape) or Found.join([]), scale=0.8)
    detect_scene(write_raster(tmp_path / "a.tif", IMAGE, **UTM), detector, SceneOptions(gsd=1))
    assert seen == [(80, 104, 3)]
    with pytest.raises(InputError, match="--gsd needs a georeference"):
        detect_scene(write_raster(tmp_path / "b.tif", IMAGE), detector, SceneOptions(gsd=1))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("suffix", [".geojson", ".gpkg"])
def test_real_scenes_with_objects_painted_in(real_data, tmp_path, suffix):
    """Each keeps its type, bands and georeference; its own content is dimmed."""
    sources = sorted((real_data / "scenes").iterdir())
    assert sources
    for source in sources:
        with rasterio.open(source) as raster:
            values, profile = raster.read().transpose(1, 2, 0), raster.profile
        brightest, values = values.max(), values // 8 + 1
        for x1, y1, x2, y2 in BOXES:
            values[y1:y2, x1:x2] = brightest
        place = {key: profile[key] for key in ("crs", "transform", "nodata")}
        scene = write_raster(tmp_path / f"{source.stem}.tif", values, **place)
        options = SceneOptions(scale=1, bands=(3, 2, 1), value_range=(0, brightest))
        crs, shapes, _ = read_layer(run([scene], scene.with_suffix(suffix), options=options))
        assert_same_boxes(pixel_boxes(shapes, crs, scene), BOXES, tolerance=0.01)
