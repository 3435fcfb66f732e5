"""Running a detector over one image: a grid of tiles, reduced copies, and second looks."""

import tempfile
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from mmrsdet.scenes.detector import Found, Pixels
from mmrsdet.scenes.reduced import REDUCTION, Reduced
from mmrsdet.scenes.stitching import combine, seen_whole, stitch
from mmrsdet.scenes.tiling import Tiling, Window

READ_AHEAD = 4
# A cut object gets a tile of its own if it scores this much.
SECOND_LOOK_SCORE = 0.2

# Called with the tiles just planned and the tiles just done.
OnProgress = Callable[[int, int], None]


class Image(Protocol):
    # Width and height.
    size: NDArray

    def read(self, window: Window) -> Pixels | None:
        """None if the window holds only nodata."""


def scan(
    image: Image,
    detect: Callable[[Pixels], Found],
    tiling: Tiling,
    on_progress: OnProgress = lambda planned, done: None,
) -> Found:
    """Find each object of `image` once, whatever its size.

    An object smaller than the overlap is whole in some tile of the grid. One that fits a tile
    gets a tile centred on it. A larger one is found by scanning a reduced copy in the same way.
    """
    views: dict[Window, Found] = {}

    def look(windows: list[Window], reduced: Reduced | None = None) -> None:
        on_progress(len(windows), 0)
        with closing(_read_ahead(image, windows, reduced)) as tiles:
            for window, pixels in zip(windows, tiles, strict=True):
                if pixels is not None:
                    views[window] = _placed(detect(pixels), window)
                on_progress(0, 1)

    grid = tiling.grid(image.size)
    if len(grid) == 1:
        look(grid)
        return Found.join(list(views.values()))
    with tempfile.TemporaryDirectory(prefix="mmrsdet-") as folder:
        reduced = Reduced(image.size, Path(folder, "reduced"))
        look(grid, reduced)
        coarse = scan(reduced, detect, tiling, on_progress)
    coarse = coarse._replace(boxes=(coarse.boxes * REDUCTION).clip(0, np.tile(image.size, 2)))
    # Wherever a tile saw the whole box, that tile knows better.
    coarse = coarse.select(~seen_whole(coarse.boxes, grid, image.size, tiling.margin))

    stitched = stitch(views, image.size, tiling.margin)
    unsure = Found.join([stitched.cut, coarse])
    order = np.argsort(-unsure.scores, kind="stable")
    worth_a_look = order[unsure.scores[order] >= SECOND_LOOK_SCORE]
    if second_looks := tiling.around(unsure.boxes[worth_a_look], image.size):
        look(second_looks)
        stitched = stitch(views, image.size, tiling.margin)
        coarse = coarse.select(~seen_whole(coarse.boxes, second_looks, image.size, tiling.margin))
    return combine(stitched, coarse)


def _placed(found: Found, window: Window) -> Found:
    """A tile's boxes in the image's coordinates, without those that have no area in the tile."""
    start, stop = np.reshape(window, (2, 2))
    boxes = (np.reshape(found.boxes, (-1, 2, 2)).astype(np.float64) + start).clip(start, stop)
    scores, labels = np.asarray(found.scores, np.float64), np.asarray(found.labels, np.int64)
    has_area = (boxes[:, 1] > boxes[:, 0]).all(axis=1)
    return Found(boxes.reshape(-1, 4), scores, labels).select(has_area)


def _read_ahead(
    image: Image, windows: list[Window], reduced: Reduced | None
) -> Generator[Pixels | None, None, None]:
    def read(window: Window) -> Pixels | None:
        pixels = image.read(window)
        if pixels is not None and reduced is not None:
            reduced.add(window, pixels)
        return pixels

    # One thread, as a GDAL dataset may be used by only one at a time.
    with ThreadPoolExecutor(1) as reader:
        pending = deque(reader.submit(read, window) for window in windows[:READ_AHEAD])
        for window in windows[READ_AHEAD:]:
            yield pending.popleft().result()
            pending.append(reader.submit(read, window))
        while pending:
            yield pending.popleft().result()
