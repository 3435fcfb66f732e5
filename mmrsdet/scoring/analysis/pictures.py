"""The worst images with their errors drawn, and close-ups of likely faults in the labels."""

from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mmrsdet.annotations.arrays import Boxes
from mmrsdet.drawing import BLUE, GREEN, RED, Colour, draw_boxes, draw_outcomes, sheet_of
from mmrsdet.files import atomic_path
from mmrsdet.imagery.learning import rendering_for_looking
from mmrsdet.imagery.rendering import Rendering
from mmrsdet.imagery.whole import small_copy
from mmrsdet.scoring.analysis.kinds import Kind
from mmrsdet.scoring.analysis.summary import Analysis
from mmrsdet.scoring.pictures import ImageFile, outcomes_in

_WORST = 12
_SHEETS = ("unlabelled", "other_class", "unfound")
_SHORTEST_SIDE, _LONGEST_SIDE = 800, 4096
# More captions would hide the image.
_MOST_CAPTIONS = 25
_CLOSE_UPS, _COLUMNS, _CELL, _CAPTION = 16, 4, 256, 44
# The side of a close-up: so many times its box's, and at least so many pixels.
_CONTEXT, _LEAST_CONTEXT = 2.5, 64
_FILES_FOR_THE_STRETCH = 50


def picture_paths(folder: Path) -> list[Path]:
    """All that `save_pictures` may write."""
    worst = (folder / "worst" / f"{rank:02}.jpg" for rank in range(1, _WORST + 1))
    return [*worst, *(folder / f"{name}.jpg" for name in _SHEETS)]


def save_pictures(analysis: Analysis, images: Mapping[int, ImageFile], folder: Path) -> list[Path]:
    files = list(dict.fromkeys(str(image.path) for image in images.values()))
    rendering = rendering_for_looking(files[:: max(1, len(files) // _FILES_FOR_THE_STRETCH)])
    written, paths = [], picture_paths(folder)
    worst = islice((i for i in analysis.worst_images.tolist() if i in images), _WORST)
    drawn = (_whole_image(analysis, image, images[image], rendering) for image in worst)
    sheets = (_sheet(_close_ups(analysis, name, images, rendering)) for name in _SHEETS)
    for some, pictures in ((paths[:_WORST], drawn), (paths[_WORST:], sheets)):
        for path, picture in zip(some, pictures, strict=False):
            if picture:
                with atomic_path(path) as partial:
                    picture.save(partial, quality=90, subsampling=0)
                written.append(path)
    return written


def _whole_image(
    analysis: Analysis, image: int, file: ImageFile, rendering: Rendering
) -> Image.Image:
    truth, detections, outcomes = analysis.truth, analysis.detections, analysis.outcomes
    picture = Image.fromarray(small_copy(file.path, _LONGEST_SIDE, rendering, file.region))
    if (growth := _SHORTEST_SIDE // max(picture.size)) > 1:
        picture = picture.resize((picture.width * growth, picture.height * growth))
    scale = np.divide(picture.size, file.size)
    true, false, missed = outcomes_in(image, truth, detections, outcomes, scale)
    picture = draw_outcomes(picture, true, false, missed)
    if len(false) <= _MOST_CAPTIONS:
        captions = [
            f"{truth.classes[detections.label[row]]} {detections.score[row]:.2f}: "
            + Kind(analysis.errors.kind[row]).word
            for row in np.flatnonzero(outcomes.false & (detections.image == image))
        ]
        picture = draw_boxes(picture, false, RED, captions)
    key = [
        (f"{len(true)} found", GREEN),
        (f"{len(false)} false", RED),
        (f"{len(missed)} missed", (110, 170, 255)),
        (_file_name(analysis, image), (255, 255, 255)),
    ]
    return _under_key(picture, key)


def _under_key(picture: Image.Image, key: list[tuple[str, Colour]]) -> Image.Image:
    size = max(picture.width // 32, 12)
    page = Image.new("RGB", (picture.width, picture.height + 3 * size // 2))
    page.paste(picture, (0, 3 * size // 2))
    pen, font, x = ImageDraw.Draw(page), ImageFont.load_default(size), size / 4
    for text, colour in key:
        pen.text((x, size / 6), text, colour, font)
        x += pen.textlength(text, font) + size
    return page


def _file_name(analysis: Analysis, image: int) -> str:
    name = PureWindowsPath(analysis.truth.image_files[image]).name
    return " ".join((name or str(analysis.truth.image_ids[image])).split())


def _close_ups(
    analysis: Analysis, sheet: str, images: Mapping[int, ImageFile], rendering: Rendering
) -> Iterator[Image.Image]:
    """In the order of the list of the same name."""
    truth, detections = analysis.truth, analysis.detections
    boxes, colour = (truth, BLUE) if sheet == "unfound" else (detections, RED)
    for row in getattr(analysis, sheet).tolist():
        if (image := int(boxes.image[row])) not in images:
            continue
        caption = truth.classes[boxes.label[row]]
        if sheet != "unfound":
            caption += f" {detections.score[row]:.2f}"
        lines = [caption, _file_name(analysis, image)[-26:]]
        if sheet == "other_class":
            lines.insert(1, f"label: {truth.classes[truth.label[analysis.confused[row]]]}")
        cell = Image.new("RGB", (_CELL, _CELL + _CAPTION // 2 * len(lines)))
        box = boxes.select(slice(row, row + 1))
        cell.paste(_close_up(box, colour, truth, images[image], rendering), (2, 2))
        font = ImageFont.load_default(18)
        ImageDraw.Draw(cell).text((4, _CELL - 2), "\n".join(lines), "white", font, spacing=2)
        yield cell


def _close_up(
    box: Boxes, colour: Colour, truth: Boxes, file: ImageFile, rendering: Rendering
) -> Image.Image:
    """With the labels around it in green."""
    corner, sides = box.xywh[0, :2], box.xywh[0, 2:]
    extent = np.minimum(int(max(_CONTEXT * sides.max(), _LEAST_CONTEXT)), file.size)
    start = (corner + (sides - extent) / 2).clip(0, file.size - extent).astype(int)
    x, y = (start + (file.region or (0, 0))[:2]).tolist()
    window = (x, y, x + int(extent[0]), y + int(extent[1]))
    scale = (_CELL - 4) / extent.max()
    picture = Image.fromarray(small_copy(file.path, _CELL, rendering, window))
    picture = picture.resize(tuple((extent * scale).round().clip(1).astype(int).tolist()))
    labels = truth.select(truth.image == box.image[0])
    for boxes, ink, width in ((labels, GREEN, 1), (box, colour, 3)):
        shapes = boxes.shapes.shifted(*-start).scaled(scale, scale)
        picture = draw_boxes(picture, shapes, ink, width=width)
    return picture


def _sheet(close_ups: Iterator[Image.Image]) -> Image.Image | None:
    cells = list(islice(close_ups, _CLOSE_UPS))
    return sheet_of(cells, _COLUMNS, cells[0].size) if cells else None
