"""Scenes with painted rectangles, and a detector that finds exactly what a tile shows of them."""

import warnings

import cv2
import numpy as np
import rasterio
import shapely
from rasterio import features
from rasterio.errors import NotGeoreferencedWarning

from mmrsdet.imagery.colours import Patch
from mmrsdet.scenes.detector import Found, TileDetector

CLASSES = ("red", "green", "blue")
BACKGROUND = 30
UTM = dict(crs="EPSG:32631", transform=rasterio.Affine(0.5, 0, 593000, 0, -0.5, 5747000))


def paint(size, boxes, labels=None):
    """[height, width, 3]; a box is bright in the channel of its label."""
    image = np.full((size[1], size[0], 3), BACKGROUND, np.uint8)
    for (x1, y1, x2, y2), label in zip(boxes, labels or [0] * len(boxes), strict=True):
        image[y1:y2, x1:x2, label] = 250
    return image


def find_painted(pixels):
    boxes, labels = [], []
    for label in range(3):
        bright = (pixels[..., label] > 140) & (pixels.argmax(axis=2) == label)
        stats = cv2.connectedComponentsWithStats(bright.astype(np.uint8), connectivity=4)[2]
        boxes += [(x, y, x + width, y + height) for x, y, width, height, _ in stats[1:]]
        labels += [label] * (len(stats) - 1)
    return Found(
        np.array(boxes, float).reshape(-1, 4), np.full(len(boxes), 0.9), np.array(labels, int)
    )


def find_turned(pixels):
    """The smallest rectangle around each bright patch of the first channel."""
    bright = (pixels[..., 0] > 140).astype(np.uint8)
    boxes = []
    for outline in cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        (x, y), (width, height), degrees = cv2.minAreaRect(outline)
        boxes.append((x + 0.5, y + 0.5, width + 0.2, height + 0.2, np.radians(degrees)))
    return Found(np.reshape(boxes, (-1, 5)), np.full(len(boxes), 0.9), np.zeros(len(boxes), int))


def paint_turned(size, outlines):
    """In the first channel, the pixels whose centres lie in these outlines."""
    image = paint(size, [])
    inside = features.rasterize(shapely.polygons(outlines), size[::-1])
    image[inside > 0, 0] = 250
    return image


def painted_detector(detect=find_painted, **changes):
    return TileDetector(detect, **{"classes": CLASSES, "tile": (128, 128), **changes})


def write_raster(path, image, driver="GTiff", **profile):
    bands = np.atleast_3d(image).transpose(2, 0, 1)
    count, height, width = bands.shape
    path.parent.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        with rasterio.open(
            path, "w", driver, width, height, count, dtype=bands.dtype, **profile
        ) as raster:
            raster.write(bands)
    return path


def assert_same_boxes(found, expected, tolerance=1e-6):
    """In any order, and each once."""
    found, expected = np.reshape(found, (-1, 4)), np.reshape(expected, (-1, 4))
    assert len(found) == len(expected), found
    errors = np.abs(found[:, None] - expected).max(axis=2)
    assert (errors.min(axis=0, initial=np.inf) <= tolerance).all(), found


class InMemory:
    channels, nodata_is_unsure = 3, False

    def __init__(self, pixels):
        self.pixels = pixels
        self.size = np.array(pixels.shape[1::-1])

    def read(self, window):
        x1, y1, x2, y2 = window
        return Patch(self.pixels[y1:y2, x1:x2])
