"""Scenes without a geotransform, where longitudes jump. GDAL's warper is the oracle."""

import itertools

import numpy as np
import pytest
import rasterio
from PIL import ExifTags, Image
from rasterio import Affine, warp
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.rpc import RPC

from mmrsdet.imagery.georeference import metres_per_pixel
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.scenes.scene import detect_scene
from tests.scenes.painted import paint, painted_detector, write_raster

BOXES = [(10, 20, 30, 50), (90, 70, 110, 90), (150, 140, 190, 180)]
IMAGE = paint((200, 200), BOXES, [0, 1, 2])
WGS84 = CRS.from_epsg(4326)


def control_points(place, steps=(0, 100, 200)):
    return [GroundControlPoint(y, x, *place(x, y)) for x, y in itertools.product(steps, steps)]


def moved(points, source, target):
    return np.stack(warp.transform(source, target, *np.reshape(points, (-1, 2)).T), axis=-1)


def centres(path, crs):
    """Of the three boxes, in the order of their labels."""
    # Not resampled, so that the painted boxes are found exactly.
    scene = detect_scene(path, painted_detector(), SceneOptions(scale=1))
    outlines = scene.outlines_wgs84[scene.found.labels.argsort(), :4]
    return scene, moved(outlines, WGS84, crs).reshape(3, 4, 2).mean(axis=1)


def rpcs(longitude):
    terms = np.eye(20)
    return RPC(
        **dict(height_off=0, height_scale=1, lat_off=-17, lat_scale=1),
        **dict(long_off=longitude, long_scale=1, line_scale=1000, samp_scale=1000),
        **dict(line_num_coeff=list(-terms[2]), line_den_coeff=list(terms[0])),
        **dict(samp_num_coeff=list(terms[1]), samp_den_coeff=list(terms[0])),
        **dict(line_off=-0.5, samp_off=99.5),
    )


def in_degrees(x, y):
    return (179.9 + x / 1000 + y / 20000 + 180) % 360 - 180, -17 - y / 1000


@pytest.mark.parametrize(
    "profile",
    [
        dict(gcps=control_points(in_degrees), crs=WGS84),
        dict(gcps=control_points(in_degrees, (0, 200)), crs=WGS84),
        dict(gcps=control_points(in_degrees)[::-1], crs=WGS84),
        dict(rpcs=rpcs(179.999)),
        dict(rpcs=rpcs(-179.999)),
    ],
)
def test_across_the_antimeridian_boxes_lie_where_the_warper_puts_them(tmp_path, profile):
    path = write_raster(tmp_path / "a.tif", IMAGE, **profile)
    grid, warped = Affine(5e-4, 0, 179.85, 0, -5e-4, -16.95), np.zeros((3, 700, 700), np.uint8)
    with rasterio.open(path) as raster:
        warp.reproject(rasterio.band(raster, [1, 2, 3]), warped, dst_transform=grid, dst_crs=WGS84)
        np.testing.assert_allclose(metres_per_pixel(raster), (106.4, 110.7), rtol=3e-3)
    found = [np.argwhere(band > 140).mean(axis=0)[::-1] + 0.5 for band in warped]
    scene, ours = centres(path, utm := CRS.from_epsg(32760))
    expected = moved([grid @ tuple(each) for each in found], WGS84, utm)
    # In metres; a pixel is over 100.
    np.testing.assert_allclose(ours, expected, atol=30)
    # In the scene's own CRS, as a GeoPackage holds them, no outline spans the globe.
    assert np.ptp(scene.outlines[..., 0], axis=1).max() < 0.1
    assert np.abs(scene.outlines[..., 0]).max() < 180.1


@pytest.mark.parametrize(
    ("true_crs", "true_place", "crs", "turn"),
    [
        ("EPSG:3995", Affine(50, 0, -3000, 0, -50, 6000), "EPSG:4326", 0),
        ("EPSG:3031", Affine(50, 0, 500, 0, -50, 4000), "EPSG:4326", 0),
        ("EPSG:3832", Affine(50, 0, 3335000, 0, -50, 0), "EPSG:3857", 0),
        ("EPSG:4326", Affine(1e-3, 0, -0.1, 0, -1e-3, 51), "EPSG:4326", 360),
    ],
    ids=["around a pole", "beside a pole", "across Mercator's edge", "from 0 to 360"],
)
def test_control_points_elsewhere(tmp_path, true_crs, true_place, crs, turn):
    def place(x, y):
        [(east, north)] = moved(true_place @ (x, y), true_crs, crs)
        return east % turn if turn else east, north

    path = write_raster(tmp_path / "a.tif", IMAGE, gcps=control_points(place), crs=crs)
    found = [~true_place @ tuple(each) for each in centres(path, true_crs)[1]]
    np.testing.assert_allclose(found, np.reshape(BOXES, (3, 2, 2)).mean(axis=1), atol=0.01)


@pytest.mark.parametrize("edge", [180, 179.5])
def test_a_map_of_the_world_is_not_folded(tmp_path, edge):
    gcps = control_points(lambda x, y: (edge * (x / 100 - 1), 80 - 0.8 * y), (0, 200))
    found = centres(write_raster(tmp_path / "a.tif", IMAGE, gcps=gcps, crs=WGS84), WGS84)[1]
    np.testing.assert_allclose(found[0], (-0.8 * edge, 52))


@pytest.mark.parametrize("orientation", [3, 5, 6])
def test_a_world_file_describes_a_turned_photograph_as_it_is_stored(tmp_path, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(paint((120, 80), BOXES[:1])).save(tmp_path / "a.png", exif=exif)
    (tmp_path / "a.pgw").write_text("2\n0\n0\n-2\n1001\n4999\n")
    [outline] = detect_scene(tmp_path / "a.png", painted_detector()).outlines
    assert [*outline.min(axis=0), *outline.max(axis=0)] == [1020, 4900, 1060, 4960]
