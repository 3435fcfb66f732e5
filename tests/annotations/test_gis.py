import json
import shutil

import numpy as np
import pytest
import rasterio
import shapely
from rasterio.control import GroundControlPoint

from mmrsdet.annotations.gis import GIS
from mmrsdet.annotations.gis_layers import read_layers
from mmrsdet.errors import InputError
from tests.annotations.layouts import classes_of, faults_of, ground, layer, picture, raster, write

BOXES = [(10, 20, 40, 50), (200, 100, 230, 120)]
FIELDS = {"Class": ["ship", "船"], "code": [7, 3]}
GRID = [(x, y, x + 20, y + 20) for x in range(30, 700, 70) for y in range(30, 900, 70)]


def in_scene(reading):
    """The boxes, from their blocks' pixels into the raster's."""
    origins = np.array([(region or (0, 0))[:2] for region in reading.regions])
    return sorted(map(tuple, reading.truth.corners + np.tile(origins, 2)[reading.truth.image]))


def labelled_ground(reading):
    return shapely.union_all(
        [
            shapely.affinity.translate(block.labelled, *block.bounds[:2])
            if block.labelled
            else shapely.box(*block.bounds)
            for block in reading.blocks
        ]
    )


@pytest.fixture
def scene(tmp_path):
    return raster(tmp_path / "scene.tif", ground(0))


@pytest.fixture
def large(tmp_path):
    return raster(tmp_path / "scene.tif", ground(0, (2000, 1000)))


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "shp", "fgb"])
@pytest.mark.parametrize("crs", ["EPSG:32633", "EPSG:4326", "EPSG:3857", None])
def test_any_file_in_any_crs_gives_the_same_boxes(scene, suffix, crs):
    layer(scene.with_name(f"labels.{suffix}"), BOXES, FIELDS, crs)
    reading = GIS(scene.parent).read()
    assert (in_scene(reading), reading.findings) == (BOXES, [])
    assert sorted(classes_of(reading)) == ["ship", "船"]


def test_a_layer_that_is_saved_twice_counts_once(scene):
    layer(scene.with_name("labels.gpkg"), BOXES, FIELDS)
    layer(scene.with_name("labels.geojson"), BOXES, FIELDS, "EPSG:4326")
    assert in_scene(GIS(scene.parent).read()) == BOXES


def test_where_classes_come_from(scene):
    file = layer(scene.with_name("labels.gpkg"), BOXES, FIELDS)
    assert GIS(scene.parent, class_field="CODE").read().truth.classes == ["3", "7"]
    with pytest.raises(InputError, match="no field 'kind'; give one of: class, code"):
        GIS(scene.parent, class_field="kind")
    layer(file, BOXES, {"class": ["ship", None]})
    with pytest.raises(InputError, match="feature 2: class is empty"):
        GIS(scene.parent)
    file.unlink()
    for name, box in zip(("ships", "cranes"), BOXES, strict=True):
        layer(file, [box], layer=name)
    assert GIS(scene.parent).read().truth.classes == ["cranes", "ships"]


def test_long_codes_stay_apart(scene):
    layer(scene.with_name("labels.gpkg"), BOXES, {"class": [31010201.0, 31010202.0]})
    assert GIS(scene.parent).read().truth.classes == ["31010201", "31010202"]


def test_a_geopackage_with_its_rasters_name_keeps_its_layers_apart(scene):
    for name, box in zip(("ships", "cranes"), BOXES, strict=True):
        layer(scene.with_suffix(".gpkg"), [box], layer=name)
    assert GIS(scene.parent).read().truth.classes == ["cranes", "ships"]


@pytest.mark.parametrize(
    ("layers", "classes"),
    [
        ("rgb_img1 rgb_img2", ["object"]),
        ("rgb_img1_ships rgb_img2_ships", ["ships"]),
        ("buildings_img1 buildings_img2", ["buildings"]),
        ("F-16 B-52", ["B-52", "F-16"]),
        ("ships_train ships_val cranes_train cranes_val", ["cranes", "ships"]),
        ("train_north val_south", ["object"]),
    ],
)
def test_a_layers_raster_and_part_are_not_its_class(tmp_path, layers, classes):
    for number in (0, 1):
        raster(tmp_path / f"rgb_img{number + 1}.tif", ground(number), west=500_000 + 1000 * number)
    for number, name in enumerate(layers.split()):
        layer(tmp_path / f"{name}.geojson", BOXES, west=500_000 + 1000 * (number % 2))
    assert GIS(tmp_path).read().truth.classes == classes


def test_a_raster_with_only_control_points(tmp_path):
    # Its rows run west and its columns south, as on a satellite's pass.
    grid = [(row, column) for row in (0, 100, 200) for column in (0, 150, 300)]
    points = [GroundControlPoint(row, column, 500_200 - row, -column) for row, column in grid]
    options = {"dtype": "uint8", "gcps": points, "crs": "EPSG:32633"}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 300, 200, 1, **options) as file:
        file.write(ground(0), 1)
    layer(tmp_path / "labels.gpkg", [(10, 20, 40, 50)], crs="EPSG:4326")
    assert in_scene(GIS(tmp_path).read()) == [(20, 160, 50, 190)]


def test_a_scene_is_split_in_blocks_that_cut_no_object(large):
    layer(large.with_name("labels.gpkg"), GRID)
    source = GIS(large.parent)
    readings = [source.read(part) for part in ("train", "val", "test")]
    assert sorted(box for reading in readings for box in in_scene(reading)) == GRID
    assert all(len(reading.truth) >= 10 and not reading.findings for reading in readings)
    blocks = [shapely.box(*region) for reading in readings for region in reading.regions]
    assert shapely.union_all(blocks).area == sum(block.area for block in blocks)


def test_only_the_ground_around_the_labels_counts_as_labelled(large):
    layer(large.with_name("labels.gpkg"), [*GRID, (1900, 900, 1920, 920)])
    labelled = labelled_ground(GIS(large.parent).read())
    assert labelled.contains(shapely.box(20, 20, 690, 900))
    assert labelled.contains(shapely.box(1890, 890, 1930, 930))
    assert not labelled.intersects(shapely.box(740, 0, 1800, 1000))


@pytest.mark.parametrize("name", ["labelled_area.geojson", "mine.geojson"])
def test_a_given_area_decides(large, name):
    layer(large.with_name("labels.gpkg"), GRID)
    layer(large.with_name(name), [(0, 0, 1500, 500)])
    reading = GIS(large.parent, labelled_area=name if name[0] == "m" else None).read()
    assert labelled_ground(reading).equals(shapely.box(0, 0, 1500, 500))
    assert in_scene(reading) == [box for box in GRID if box[3] < 500]
    assert "60 polygons lie outside the labelled area" in str(*reading.findings)


def test_folders_give_the_parts(tmp_path):
    for seed, part in enumerate(("train", "test")):
        west = 500_000 + 1000 * seed
        raster(tmp_path / f"{part}/scene.tif", ground(seed), west=west)
        layer(tmp_path / f"{part}/labels.gpkg", BOXES[seed:], west=west)
    assert [in_scene(GIS(tmp_path).read(part)) for part in ("train", "test")] == [BOXES, BOXES[1:]]


def test_our_detections_are_passed_over_and_points_are_named(scene):
    layer(scene.with_name("labels.gpkg"), BOXES[:1])
    found = {"class": ["a"] * 2, "score": [0.9] * 2, "source": ["s"] * 2, "x_min": [1.0] * 2}
    layer(scene.with_name("found.gpkg"), BOXES, found)
    write(scene.with_name("places.geojson"), '{"type": "Point", "coordinates": [15, 0]}')
    reading = GIS(scene.parent).read()
    assert (in_scene(reading), faults_of(reading)) == (BOXES[:1], ["UNUSED"])


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_an_image_with_no_georeference_is_labelled_as_a_gis_shows_it(tmp_path):
    picture(tmp_path / "photo.png", (300, 200))
    layer(tmp_path / "labels.shp", BOXES, crs=None, west=0)
    assert in_scene(GIS(tmp_path).read()) == BOXES


def test_labels_on_other_ground_are_one_message(scene):
    layer(scene.with_name("labels.gpkg"), BOXES, west=400_000)
    with pytest.raises(InputError, match=r"labels\.gpkg: it lies on none of the rasters.*CRS"):
        GIS(scene.parent)


def test_a_layer_cannot_point_elsewhere(tmp_path):
    link = {"type": "link", "properties": {"href": "crs.wkt"}}
    linked = write(tmp_path / "a.geojson", json.dumps({"type": "FeatureCollection", "crs": link}))
    with pytest.raises(InputError, match="gives its CRS as a link"):
        read_layers(linked)
    with pytest.raises(InputError, match=r"is not a \.gpkg file inside"):
        read_layers(write(tmp_path / "a.gpkg", "<OGRVRTDataSource/>"))


def test_a_shapefile_that_lacks_a_part_is_one_message(tmp_path):
    layer(tmp_path / "a.shp", BOXES, FIELDS).with_suffix(".dbf").unlink()
    with pytest.raises(InputError, match=r"needs its \.shx and \.dbf"):
        read_layers(tmp_path / "a.shp")


def test_real_buildings(real_data, tmp_path):
    shutil.copy(real_data / "scenes/sample_geotiff.tif", tmp_path)
    shutil.copy(real_data / "label_formats/gis/geotiff_labels.geojson", tmp_path)
    assert np.count_nonzero(~GIS(tmp_path).read().truth.ignore) == 43
