"""One picture of several images with their boxes, for checking labels by eye."""

from collections.abc import Iterator
from itertools import islice, zip_longest

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from rasterio import Affine
from rasterio.features import geometry_mask

from mmrsdet.annotations.blocks import Block
from mmrsdet.annotations.select import first_boxes
from mmrsdet.annotations.source import Reading
from mmrsdet.drawing import class_colours, draw_boxes, sheet_of
from mmrsdet.errors import InputError
from mmrsdet.imagery.learning import rendering_for_looking
from mmrsdet.imagery.rendering import Rendering
from mmrsdet.imagery.whole import small_copy

CELL = 400
CAPTION = 16
COLUMNS = 4
MAX_IMAGES = 24


def contact_sheet(reading: Reading) -> Image.Image | None:
    """Images of every class in turn, or None if no labelled image can be read."""
    first = first_boxes(reading.truth)
    rendering = rendering_for_looking(list(dict.fromkeys(filter(None, reading.image_paths))))
    cells = (_cell(reading, image, first, rendering) for image in _examples(reading))
    drawn = list(islice(filter(None, cells), MAX_IMAGES))
    return sheet_of(drawn, COLUMNS, (CELL, CELL + CAPTION)) if drawn else None


def _examples(reading: Reading) -> Iterator[int]:
    truth = reading.truth
    present = np.array([path is not None for path in reading.image_paths], bool)[truth.image]
    by_class = (
        np.unique(truth.image[present & (truth.label == label)]).tolist()
        for label in range(len(truth.classes))
    )
    in_turn = (image for turn in zip_longest(*by_class) for image in turn if image is not None)
    return iter(dict.fromkeys(in_turn))


def _dimmed_outside(block: Block, pixels: np.ndarray) -> np.ndarray:
    """Training never sees the ground that nobody has labelled."""
    place = Affine.scale(*np.divide(block.size, pixels.shape[1::-1]))
    outside = geometry_mask([block.labelled], pixels.shape[:2], place)
    return np.where(outside[..., None], pixels // 4, pixels)


def _cell(
    reading: Reading, image: int, first: list[int], rendering: Rendering
) -> Image.Image | None:
    try:
        file, block = reading.image_paths[image] or "", reading.blocks[image]
        pixels = small_copy(file, CELL - 4, rendering, block.bounds if block else None)
    except InputError:
        return None
    if block and block.labelled is not None:
        pixels = _dimmed_outside(block, pixels)
    picture = ImageOps.contain(Image.fromarray(pixels), (CELL - 4, CELL - 4))
    boxes = reading.truth.select(np.arange(first[image], first[image + 1]))
    shapes = boxes.shapes.scaled(*(picture.size / reading.truth.image_sizes[image].clip(1)))
    picture = draw_boxes(picture, shapes, class_colours(boxes.label))
    # One name a class keeps dense images legible.
    labels, rows = np.unique(boxes.label, return_index=True)
    names = [boxes.classes[label] for label in labels]
    picture = draw_boxes(picture, shapes[rows], class_colours(labels), names)
    cell = Image.new("RGB", (CELL, CELL + CAPTION))
    ImageDraw.Draw(cell).text((2, 2), f"{reading.names[image][-60:]} ({len(boxes)})", "white")
    cell.paste(picture, (2, CAPTION))
    return cell
