"""A picture of a whole scene, as the model saw it, with its boxes."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from mmrsdet.annotations.arrays import Detections
from mmrsdet.drawing import class_colours, draw_boxes
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, atomic_path
from mmrsdet.imagery.colours import Colours
from mmrsdet.imagery.georeference import Points
from mmrsdet.imagery.resampled import Resampled
from mmrsdet.imagery.values import Mask

SUFFIXES = (".jpg", ".jpeg", ".png")
LONGEST_SIDE = 2048
LINE_WIDTH = 1
# Ground is dimmed in squares of so many pixels.
CELL = 4
# The height of a line of the legend.
LINE = 22
# In the file's comment. It tells an earlier preview in a folder of scenes from a scene.
MARK = "mmrsdet preview"


def write_preview(
    path: StrPath,
    colours: Colours,
    found: Detections,
    classes: Sequence[str],
    is_searched: Callable[[Points], Mask] | None = None,
) -> None:
    """Ground that was not searched is dimmed. `is_searched` takes points in the scene's pixels."""
    image = Resampled.within(colours, LONGEST_SIDE)
    shapes, pixels = found.shapes.scaled(*image.scale), image.whole()[..., :3]
    if is_searched:
        rows, columns = (np.arange(side) // CELL for side in pixels.shape[:2])
        cells = np.stack(np.meshgrid(np.unique(columns), np.unique(rows)), axis=-1)
        searched = is_searched((cells.reshape(-1, 2) + 0.5) * CELL / image.scale)
        pixels = np.where(
            searched.reshape(-1, cells.shape[1], 1)[rows][:, columns], pixels, pixels // 3
        )
    picture = draw_boxes(pixels, shapes, class_colours(found.label), width=LINE_WIDTH)
    picture = _above_legend(picture, found.label, classes)
    notes = PngImagePlugin.PngInfo()
    notes.add_text("comment", MARK)
    with atomic_path(path) as partial:
        picture.save(partial, quality=90, comment=MARK, pnginfo=notes)


def _above_legend(picture: Image.Image, labels: NDArray, classes: Sequence[str]) -> Image.Image:
    """The colour and the count of each class that was found, where they hide nothing."""
    present, counts = np.unique(labels, return_counts=True)
    if not len(present):
        return picture
    # Pillow's own font has no accented letters.
    from matplotlib.font_manager import findfont

    font = ImageFont.truetype(findfont("DejaVu Sans"), LINE * 2 // 3)
    texts = [f"{classes[n][:40]} ({count:,})" for n, count in zip(present, counts, strict=True)]
    cell = 2 * LINE + int(max(map(font.getlength, texts)))
    columns = max(picture.width // cell, 1)
    height = picture.height + LINE * -(-len(texts) // columns)
    canvas = Image.new("RGB", (max(picture.width, cell), height))
    canvas.paste(picture)
    pen = ImageDraw.Draw(canvas)
    for number, (text, colour) in enumerate(zip(texts, class_colours(present), strict=True)):
        x, y = number % columns * cell, picture.height + number // columns * LINE
        pen.rectangle((x + 5, y + 5, x + LINE - 6, y + LINE - 6), fill=colour)
        pen.text((x + LINE, y + LINE // 2), text, "white", font, anchor="lm")
    return canvas


def preview_paths(scenes: Sequence[Path], preview: Path) -> dict[Path, Path]:
    if preview.suffix.lower() in SUFFIXES:
        if len(scenes) > 1:
            raise InputError(f"there are {len(scenes)} scenes, so --preview must name a folder")
        return {scenes[0]: preview}
    if preview.is_file():
        raise InputError(f"--preview must name a folder, a .jpg or a .png, not {preview}")
    paths, used = {}, Counter[str]()
    for scene in scenes:
        # Many file systems ignore case.
        used[scene.stem.lower()] += 1
        count = used[scene.stem.lower()]
        paths[scene] = preview / f"{scene.stem}.preview{count if count > 1 else ''}.jpg"
    return paths


def is_preview(path: StrPath) -> bool:
    with suppress(OSError, Image.DecompressionBombError), Image.open(path) as picture:
        return picture.info.get("comment") in (MARK, MARK.encode())
    return False
