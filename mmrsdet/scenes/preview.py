"""A picture of a whole scene, as the model saw it, with its boxes."""

from collections.abc import Sequence

import numpy as np

from mmrsdet.drawing import class_colours, draw_boxes
from mmrsdet.files import StrPath, atomic_path
from mmrsdet.scenes.detector import Found
from mmrsdet.scenes.orientation import Orientation
from mmrsdet.scenes.raster import Colours, Resampled

LONGEST_SIDE = 2048
PIECE = 128
LINE_WIDTH = 2
# More captions than this would hide the scene.
MAX_CAPTIONS = 100


def write_preview(path: StrPath, colours: Colours, found: Found, classes: Sequence[str]) -> None:
    image = Resampled(colours, np.full(2, min(LONGEST_SIDE / max(colours.raster.shape), 1)))
    width, height = image.size
    canvas = np.zeros((height, width, 3), np.uint8)
    for y in range(0, height, PIECE):
        pixels = image.read((0, y, width, min(y + PIECE, height)))
        if pixels is not None:
            canvas[y : y + PIECE] = pixels
    captions = None
    if len(found.scores) <= MAX_CAPTIONS:
        pairs = zip(found.labels, found.scores, strict=True)
        captions = [f"{classes[label]} {score:.2f}" for label, score in pairs]
    upright = Orientation.of(colours.raster)
    corners = upright.turn_boxes(found.boxes * np.tile(image.scale, 2), width, height)
    picture = draw_boxes(
        upright.turn_picture(canvas), corners, class_colours(found.labels), captions, LINE_WIDTH
    )
    with atomic_path(path) as partial:
        picture.save(partial, quality=90)
