"""A picture of a whole scene, as the model saw it, with its boxes."""

from collections.abc import Sequence
from contextlib import suppress

from PIL import Image, PngImagePlugin

from mmrsdet.annotations.arrays import Detections
from mmrsdet.drawing import class_colours, draw_boxes
from mmrsdet.files import StrPath, atomic_path
from mmrsdet.imagery.colours import Colours
from mmrsdet.imagery.resampled import Resampled

LONGEST_SIDE = 2048
LINE_WIDTH = 2
# More captions than this would hide the scene.
MAX_CAPTIONS = 100
# In the file's comment. It tells an earlier preview in a folder of scenes from a scene.
MARK = "mmrsdet preview"


def write_preview(
    path: StrPath, colours: Colours, found: Detections, classes: Sequence[str]
) -> None:
    image = Resampled.within(colours, LONGEST_SIDE)
    captions = None
    if len(found) <= MAX_CAPTIONS:
        pairs = zip(found.label, found.score, strict=True)
        captions = [f"{classes[label]} {score:.2f}" for label, score in pairs]
    shapes = found.shapes.scaled(*image.scale)
    picture = draw_boxes(image.whole(), shapes, class_colours(found.label), captions, LINE_WIDTH)
    notes = PngImagePlugin.PngInfo()
    notes.add_text("comment", MARK)
    with atomic_path(path) as partial:
        picture.save(partial, quality=90, comment=MARK, pnginfo=notes)


def is_preview(path: StrPath) -> bool:
    with suppress(OSError, Image.DecompressionBombError), Image.open(path) as picture:
        return picture.info.get("comment") in (MARK, MARK.encode())
    return False
