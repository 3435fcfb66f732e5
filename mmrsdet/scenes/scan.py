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

from mmrsdet.annotations.arrays import Detections
from mmrsdet.imagery.colours import Patch, Window
from mmrsdet.scenes.detector import Detect, as_detections
from mmrsdet.scenes.nodata import mostly_on_nodata
from mmrsdet.scenes.reduced import REDUCTION, Reduced
from mmrsdet.scenes.stitching import combine, seen_whole, stitch
from mmrsdet.scenes.tiling import Tiling

READ_AHEAD = 4
# A cut object gets a tile of its own if it scores this much.
SECOND_LOOK_SCORE = 0.2

# Called with the tiles just planned and the tiles just done.
OnProgress = Callable[[int, int], None]


class Image(Protocol):
    # Width and height.
    size: NDArray
    channels: int
    # Whether nodata is told from objects by its colour alone.
    nodata_is_unsure: bool

    def read(self, window: Window) -> Patch | None:
        """None if the window holds only nodata."""


def scan(
    image: Image,
    detect: Detect,
    tiling: Tiling,
    on_progress: OnProgress = lambda planned, done: None,
) -> Detections:
    """Find each object of `image` once, whatever its size.

    An object smaller than the overlap is whole in some tile of the grid. One that fits a tile
    gets a tile centred on it. A larger one is found by scanning a reduced copy in the same way.
    """
    views: dict[Window, Detections] = {}

    def look(windows: list[Window], reduced: Reduced | None = None) -> None:
        on_progress(len(windows), 0)
        with closing(_read_ahead(image, windows, reduced)) as tiles:
            for window, patch in zip(windows, tiles, strict=True):
                if patch is not None:
                    found = _on_ground(as_detections(detect(patch.pixels)), patch, image)
                    views[window] = found.with_shapes(found.shapes.shifted(*window[:2]))
                on_progress(0, 1)

    grid = tiling.grid(image.size)
    if len(grid) == 1:
        look(grid)
        return Detections.join(list(views.values()))
    with tempfile.TemporaryDirectory(prefix="mmrsdet-") as folder:
        reduced = Reduced(
            image.size, Path(folder, "reduced"), image.channels, image.nodata_is_unsure
        )
        look(grid, reduced)
        coarse = scan(reduced, detect, tiling, on_progress)
    coarse = coarse.with_shapes(
        coarse.shapes.scaled(REDUCTION, REDUCTION).clipped([0, 0, *image.size])
    )
    # Wherever a tile saw the whole box, that tile knows better.
    coarse = coarse.select(~seen_whole(coarse.shapes, grid, image.size, tiling.margin))

    stitched = stitch(views, image.size, tiling.margin)
    unsure = Detections.join([stitched.cut, coarse])
    order = np.argsort(-unsure.score, kind="stable")
    worth_a_look = order[unsure.score[order] >= SECOND_LOOK_SCORE]
    if second_looks := tiling.around(unsure.corners[worth_a_look], image.size):
        look(second_looks)
        stitched = stitch(views, image.size, tiling.margin)
        coarse = coarse.select(~seen_whole(coarse.shapes, second_looks, image.size, tiling.margin))
    return combine(stitched, coarse)


def _on_ground(found: Detections, patch: Patch, image: Image) -> Detections:
    """A tile's boxes cut back to it, without those that have no area or lie mostly on nodata."""
    tile = [0, 0, *patch.pixels.shape[1::-1]]
    found = found.with_shapes(found.shapes.clipped(tile))
    found = found.select((found.xywh[:, 2:].min(axis=1) > 0) & (found.shapes.area_within(tile) > 0))
    if patch.ground is None:
        return found
    return found.select(~mostly_on_nodata(found.shapes, patch.ground, image.nodata_is_unsure))


def _read_ahead(
    image: Image, windows: list[Window], reduced: Reduced | None
) -> Generator[Patch | None, None, None]:
    def read(window: Window) -> Patch | None:
        patch = image.read(window)
        if patch is not None and reduced is not None:
            reduced.add(window, patch)
        return patch

    # One thread, as a GDAL dataset may be used by only one at a time.
    with ThreadPoolExecutor(1) as reader:
        pending = deque(reader.submit(read, window) for window in windows[:READ_AHEAD])
        for window in windows[READ_AHEAD:]:
            yield pending.popleft().result()
            pending.append(reader.submit(read, window))
        while pending:
            yield pending.popleft().result()
