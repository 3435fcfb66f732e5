"""Boxes that lie mostly on nodata are no features; objects that only look like it are."""

import cv2
import numpy as np
import pytest

from mmrsdet.scenes.detector import Found
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.scenes.scene import detect_scene
from tests.scenes.painted import UTM, assert_same_boxes, paint, painted_detector, write_raster

# On a scene whose first 40 columns are nodata: wholly, 70%, 30% and not at all on it.
BOXES = np.array([(5, 5, 30, 30), (26, 40, 46, 60), (34, 70, 54, 90), (70, 10, 90, 30)], float)


def always(boxes):
    boxes = np.reshape(boxes, (-1, 4))
    return painted_detector(lambda _: Found(boxes, np.ones(len(boxes)), np.zeros(len(boxes), int)))


@pytest.mark.parametrize("scale", [1, 0.4, 1.25])
@pytest.mark.parametrize(
    ("dtype", "fill", "profile", "options"),
    [
        ("uint8", 0, {"nodata": 0}, {}),
        ("uint8", 255, {"nodata": 255}, {}),
        ("uint8", 0, {}, {}),
        ("uint8", 7, {}, {"nodata": 7}),
        ("uint8", 0, {"alpha": "yes", "photometric": "rgb"}, {}),
        ("uint16", 65535, {}, {}),
        ("int16", -9999, {}, {}),
        ("float32", np.nan, {}, {}),
    ],
)
def test_every_kind_of_nodata(tmp_path, dtype, fill, profile, options, scale):
    image = np.full((100, 100, 3 + ("alpha" in profile)), 99, dtype)
    image[:, :40] = fill
    path = write_raster(tmp_path / "a.tif", image, **profile, **UTM)
    scene = detect_scene(path, always(BOXES * scale), SceneOptions(scale=scale, **options))
    assert_same_boxes(scene.found.boxes, BOXES[2:])


@pytest.mark.parametrize("side", [20, 100, 500])
def test_a_hole_of_any_size_is_no_object_in_any_tile_or_reduced_copy(tmp_path, side):
    def dark(pixels):
        stats = cv2.connectedComponentsWithStats((pixels.max(axis=2) < 10).astype(np.uint8))[2][1:]
        boxes = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
        return Found(boxes, np.ones(len(boxes)), np.zeros(len(boxes), int))

    image = paint((800, 800), [])
    image[90 : 90 + side, 90 : 90 + side] = 0
    image[700:720, 700:720] = 5
    scene = detect_scene(write_raster(tmp_path / "a.tif", image, nodata=0), painted_detector(dark))
    assert_same_boxes(scene.found.boxes, [(700, 700, 720, 720)])


@pytest.mark.parametrize(("colour", "profile"), [(255, {"nodata": 255}), (0, {})])
def test_a_tank_of_the_fills_colour_is_kept(tmp_path, colour, profile):
    image = paint((100, 100), [])
    image[:, :40] = image[10:30, 70:90] = colour
    scene = detect_scene(write_raster(tmp_path / "a.tif", image, **profile), always(BOXES))
    assert_same_boxes(scene.found.boxes, BOXES[2:])


def test_a_slanting_ship_on_a_black_sea_is_kept(tmp_path):
    image = cv2.line(np.zeros((100, 100), np.uint8), (20, 20), (60, 60), 200, thickness=3)
    scene = detect_scene(write_raster(tmp_path / "a.tif", image), always((19, 19, 62, 62)))
    assert len(scene.found.boxes) == 1
