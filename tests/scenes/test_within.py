"""What a GIS analyst asks of `detect`: thresholds, resolution, polygons, counts and a frame."""

import json

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from PIL import Image
from rasterio import warp

from mmrsdet.errors import InputError
from mmrsdet.scenes.batch import Batch
from mmrsdet.scenes.detector import Found
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.scenes.scene import detect_scene
from mmrsdet.scenes.within import Areas
from tests.scenes.painted import UTM, find_painted, paint, painted_detector, write_raster

BOXES = [(10, 10, 30, 30), (50, 10, 70, 30), (90, 60, 130, 80), (700, 500, 720, 520)]
# In pixels. The third box reaches into "north", but its centre lies in "dock" alone.
AREAS = {"north": (0, 0, 100, 100), "dock": (40, 0, 200, 100), "empty": (300, 0, 350, 50)}
DEGREES = dict(crs="EPSG:4326", transform=rasterio.Affine(1e-5, 0, 9, 0, -1e-5, 60))


@pytest.fixture
def scene(tmp_path):
    return write_raster(tmp_path / "a.tif", paint((800, 600), BOXES, [0, 2, 2, 0]), **UTM)


def write_areas(path, crs="EPSG:4326", shapes=None):
    def placed(points):
        x, y = UTM["transform"] @ tuple(points.T)
        return np.column_stack(warp.transform(UTM["crs"], crs or UTM["crs"], x, y))

    shapes = shapes or [shapely.box(*box) for box in AREAS.values()]
    geometry = shapely.to_wkb(shapely.transform(shapes, placed))
    names = [np.array(list(AREAS), object)[: len(shapes)]]
    pyogrio.raw.write(path, geometry, names, ["Name"], geometry_type=shapes[0].geom_type, crs=crs)
    return path


@pytest.mark.parametrize(
    ("name", "crs"), [("a.geojson", "EPSG:4326"), ("a.shp", "EPSG:3857"), ("a.gpkg", UTM["crs"])]
)
def test_objects_are_sought_and_counted_within_polygons(tmp_path, scene, name, crs):
    tiles = []
    detector = painted_detector(lambda pixels: tiles.append(1) or find_painted(pixels))
    batch = Batch(scene, tmp_path / "out.geojson", within=write_areas(tmp_path / name, crs))
    report = batch.run(detector)
    assert report.counts == {"red": 1, "green": 0, "blue": 2}
    assert [(name, list(counts.values())) for name, counts in report.counts_within] == [
        ("north", [1, 0, 1]),
        ("dock", [0, 0, 2]),
        ("empty", [0, 0, 0]),
    ]
    features = [each["properties"] for each in json.loads(batch.out.read_text())["features"]]
    assert {each["x_min"]: each["within"] for each in features} == {
        10: "north",
        50: "north",
        90: "dock",
    }
    # Of the grid's 48.
    assert len(tiles) < 16


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_layers_that_cannot_serve(tmp_path, scene):
    def run(layer, out="out.csv"):
        return Batch(scene, tmp_path / out, within=layer, overwrite=True).run(painted_detector())

    (tmp_path / "bad.gpkg").write_text("no")
    for layer, message in [
        (tmp_path / "absent.gpkg", "is no layer"),
        (tmp_path / "bad.gpkg", "save it again"),
        (write_areas(tmp_path / "points.gpkg", shapes=[shapely.Point(1, 1)]), "holds no polygon"),
    ]:
        with pytest.raises(InputError, match=message):
            run(layer)
    assert sum(run(write_areas(tmp_path / "nowhere.gpkg", None)).counts.values()) == 3
    write_raster(scene, paint((99, 99), []))
    assert "it has no CRS" in run(write_areas(tmp_path / "placed.gpkg")).failures[scene]
    with pytest.raises(InputError, match="is one of the inputs"):
        run(write_areas(tmp_path / "areas.gpkg"), "areas.gpkg")


def test_polygons_with_no_name_of_their_own_are_numbered(tmp_path):
    squares, names = (
        shapely.to_wkb([shapely.box(0, 0, 1, 1)] * 4),
        np.array(["a", "", "b", "b"], object),
    )
    pyogrio.raw.write(
        tmp_path / "a.gpkg", squares, [names], ["note"], geometry_type="Polygon", crs="EPSG:4326"
    )
    assert Areas(tmp_path / "a.gpkg").names == ["a", "#2", "b #3", "b #4"]


@pytest.mark.parametrize(("ids", "names"), [([np.nan] * 2, ["a", "b"]), ([7, np.nan], ["7", "#2"])])
def test_an_id_that_nobody_filled_in_is_no_name(tmp_path, ids, names):
    squares, fields = shapely.to_wkb([shapely.box(0, 0, 1, 1)] * 2), ["id", "airport"]
    columns = [np.array(ids), np.array(["a", "b"], object)]
    file = tmp_path / "a.shp"
    pyogrio.raw.write(file, squares, columns, fields, geometry_type="Polygon", crs="EPSG:4326")
    assert Areas(file).names == names


def test_the_preview_dims_the_ground_that_was_not_searched(tmp_path):
    scene = write_raster(tmp_path / "a.tif", np.full((90, 402, 3), 90, np.uint8), **UTM)
    within = Areas(write_areas(tmp_path / "a.geojson"))
    detect_scene(scene, painted_detector(), preview=tmp_path / "a.png", within=within)
    with Image.open(tmp_path / "a.png") as picture:
        places = (195, 80), (205, 80), (325, 45), (325, 55)
        assert [picture.getpixel(place)[0] for place in places] == [90, 30, 90, 30]


def test_a_polygon_on_no_scene_gets_no_count(tmp_path, scene):
    near, far = shapely.box(300, 0, 350, 50), shapely.box(900, 0, 950, 50)
    layer = write_areas(tmp_path / "some.gpkg", shapes=[near, far])
    report = Batch(scene, tmp_path / "some.csv", within=layer).run(painted_detector())
    assert report.counts_within == [("north", {"red": 0, "green": 0, "blue": 0})]
    assert report.not_covered == ["dock"]
    layer = write_areas(tmp_path / "far.gpkg", shapes=[far])
    with pytest.raises(InputError, match="lies on any of the scenes"):
        Batch(scene, tmp_path / "none.csv", within=layer).run(painted_detector())
    assert not list(tmp_path.glob("none.*"))


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("down", [1, -1], ids=["rows", "as a GIS draws"])
def test_polygons_on_a_picture_with_no_georeference(tmp_path, down):
    picture = write_raster(tmp_path / "a.tif", paint((200, 100), BOXES[:3]))
    area = shapely.to_wkb([shapely.box(0, 0, 100, 40 * down)])
    pyogrio.raw.write(tmp_path / "a.shp", area, [], [], geometry_type="Polygon")
    report = Batch(picture, tmp_path / "a.csv", within=tmp_path / "a.shp").run(painted_detector())
    assert sum(report.counts.values()) == 2


def test_each_class_has_the_models_own_threshold(tmp_path, scene):
    def count(out, **options):
        detector = painted_detector(min_scores=[0.95, 0.5, 0.5])
        return list(Batch(scene, tmp_path / out, **options).run(detector).counts.values())

    assert count("a.csv") == [0, 0, 2]
    assert count("b.csv", min_score=0.3) == count("coco.json") == [2, 0, 2]


@pytest.mark.parametrize(
    ("gsd", "place", "options", "shape"),
    [
        ((4, 5), UTM, {}, (60, 100)),
        ((4, 5), UTM, {"scale": 0.1}, (60, 80)),
        ((4, 5), UTM, {"gsd": 10}, (30, 40)),
        ((0.51, 0.51), UTM, {}, (600, 800)),
        ((4, 5), {}, {}, (600, 800)),
        # Pixels of 0.558 by 1.114 m become 0.788 m square.
        (None, DEGREES, {}, (848, 566)),
        (None, DEGREES, {"scale": 1}, (600, 800)),
    ],
)
def test_a_scene_is_brought_to_the_resolution_of_training(tmp_path, gsd, place, options, shape):
    seen = []
    detector = painted_detector(
        lambda p: seen.append(p.shape) or Found.join([]), gsd=gsd, tile=(900, 900)
    )
    path = write_raster(tmp_path / "a.tif", paint((800, 600), []), **place)
    detect_scene(path, detector, SceneOptions(**options))
    assert seen == [(*shape, 3)]


def test_a_geodataframe_equals_the_layer(tmp_path, scene):
    geopandas = pytest.importorskip("geopandas")
    frame = Batch(scene, out := tmp_path / "a.gpkg").run(painted_detector()).to_geodataframe()
    assert frame.crs == UTM["crs"]
    assert frame.to_dict("list") == geopandas.read_file(out).to_dict("list")
    other = write_raster(tmp_path / "b.tif", paint((99, 99), BOXES[:1]), **DEGREES)
    both = Batch([scene, other], tmp_path / "b.gpkg").run(painted_detector()).to_geodataframe()
    assert (both.crs, len(both)) == ("EPSG:4326", 5)
    assert both.total_bounds[[0, 2]] == pytest.approx([4.35, 9], abs=0.01)
