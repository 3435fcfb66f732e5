import numpy as np
import pytest
from PIL import Image, ImageOps

from mmrsdet.geometry import TURNS, Turn, Upright


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("turn", TURNS)
def test_a_box_follows_its_pixels_and_comes_back(turn, dtype):
    picture, box = np.zeros((20, 30, 3), dtype), Upright([3, 2, 10, 5])
    picture[2:7, 3:13] = 1
    turned = turn.pixels(picture)
    y, x = np.nonzero(turned[..., 0])
    moved = turn.shapes(box, 30, 20)
    assert turned.shape[1::-1] == turn.size(30, 20)
    assert moved.corners.tolist() == [[x.min(), y.min(), x.max() + 1, y.max() + 1]]
    assert turn.inverse.shapes(moved, *turn.size(30, 20)).xywh.tolist() == box.xywh.tolist()


@pytest.mark.parametrize("orientation", range(10))
def test_orientation_tags_equal_pillows(orientation):
    pixels = np.arange(6, dtype=np.uint8).reshape(2, 3)
    image = Image.fromarray(pixels)
    image.getexif()[0x0112] = orientation
    expected = ImageOps.exif_transpose(image)
    np.testing.assert_array_equal(Turn.from_exif(orientation).pixels(pixels), expected)
