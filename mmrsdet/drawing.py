"""Boxes drawn on images."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont

from mmrsdet.geometry import Shapes, Upright

Colour = tuple[int, int, int]
Picture = Image.Image | NDArray[np.uint8]

GREEN, RED, BLUE = (0, 230, 60), (255, 40, 40), (30, 110, 255)
# fmt: off
_PALETTE = [
    (255, 225, 25), (0, 220, 255), (255, 110, 40), (240, 70, 230), (120, 240, 70),
    (255, 60, 80), (90, 140, 255), (255, 190, 210), (0, 190, 150), (190, 140, 255),
    (255, 255, 255), (200, 150, 70), (170, 255, 210), (200, 200, 0), (255, 215, 170),
    (60, 170, 60), (170, 210, 255), (200, 90, 130), (170, 170, 170), (250, 250, 180),
]
# fmt: on


def class_colours(labels: ArrayLike) -> list[Colour]:
    """A colour for each label, bright enough for aerial images. They repeat after 20 classes."""
    return [_PALETTE[label % len(_PALETTE)] for label in np.asarray(labels, int)]


def draw_boxes(
    image: Picture,
    boxes: Shapes | ArrayLike,
    colours: Colour | list[Colour] = _PALETTE[0],
    captions: Sequence[str] | None = None,
    width: int | None = None,
) -> Image.Image:
    """An RGB copy of an RGB or grey image, with a caption over each box.

    Boxes are of any kind, or rows of x1, y1, x2, y2.
    """
    canvas = (Image.fromarray(image) if isinstance(image, np.ndarray) else image).convert("RGB")
    pen = ImageDraw.Draw(canvas)
    width = width or max(1, round(max(canvas.size) / 300))
    shapes = boxes if isinstance(boxes, Shapes) else Upright.from_corners(boxes)
    corners = shapes.corners.tolist()
    colours = colours if isinstance(colours, list) else list(repeat(colours, len(shapes)))
    if isinstance(shapes, Upright):
        for (x1, y1, x2, y2), colour in zip(corners, colours, strict=True):
            # The line lies outside the box, so that it hides no small object.
            outline = (x1 - width, y1 - width, max(x1, x2) + width - 1, max(y1, y2) + width - 1)
            pen.rectangle(outline, outline=colour, width=width)
    else:
        for points, colour in zip(shapes.outlines - 0.5, colours, strict=True):
            pen.line(points[[0, 1, 2, 3, 0, 1]].ravel().tolist(), colour, width, joint="curve")
    if captions is not None:
        font = ImageFont.load_default(max(10, max(canvas.size) // 70))
        # At the highest corner, which for an upright box is the top left.
        outlines = shapes.outlines
        anchors = outlines[np.arange(len(shapes)), outlines[..., 1].argmin(axis=1)].tolist()
        for (x1, y1), colour, caption in zip(anchors, colours, captions, strict=True):
            _, _, across, down = pen.textbbox((0, 0), caption, font)
            x = max(0, min(x1 - width, canvas.width - across - 2))
            y = max(0, y1 - width - down - 1)
            pen.rectangle((x, y, x + across + 2, y + down + 1), fill=colour)
            pen.text((x + 1, y), caption, fill="black", font=font)
    return canvas


def sheet_of(
    pictures: Sequence[Image.Image], columns: int, cell: tuple[int, int], colour: str = "black"
) -> Image.Image:
    """The pictures row by row, each in the middle of a cell of this width and height."""
    width, height = cell
    size = min(len(pictures), columns) * width, -(-len(pictures) // columns) * height
    sheet = Image.new("RGB", size, colour)
    for place, picture in enumerate(pictures):
        row, column = divmod(place, columns)
        margins = (width - picture.width) // 2, (height - picture.height) // 2
        sheet.paste(picture, (column * width + margins[0], row * height + margins[1]))
    return sheet


def draw_outcomes(
    image: Picture, true: Shapes | ArrayLike, false: Shapes | ArrayLike, missed: Shapes | ArrayLike
) -> Image.Image:
    """True positives in green, false positives in red and misses in blue."""
    return draw_boxes(draw_boxes(draw_boxes(image, true, GREEN), false, RED), missed, BLUE)
