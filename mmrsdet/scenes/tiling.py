"""Where tiles go, and how well each of them sees a box."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from mmrsdet.errors import InputError
from mmrsdet.imagery.colours import Window

# [n, 4] as x1, y1, x2, y2: windows, or the upright bounds of boxes.
Corners = NDArray[np.float64]

MIN_OVERLAP = 16
TILE_SIDES = (64, 8192)


@dataclass(frozen=True)
class Tiling:
    tile: tuple[int, int]
    overlap: int

    def __post_init__(self) -> None:
        if not TILE_SIDES[0] <= min(self.tile) <= max(self.tile) <= TILE_SIDES[1]:
            raise InputError(f"--tile must be from {TILE_SIDES[0]} to {TILE_SIDES[1]} pixels")
        if not MIN_OVERLAP <= self.overlap <= min(self.tile) // 2:
            raise InputError(
                f"--overlap must be from {MIN_OVERLAP} to {min(self.tile) // 2} pixels, half a tile"
            )

    @property
    def margin(self) -> float:
        """A box that ends this close to a seam may belong to an object that goes on beyond it."""
        return self.overlap / 8

    def grid(self, size: NDArray) -> list[Window]:
        """Row by row, as files are stored. The last tiles move back to end with the image."""
        width, height = np.minimum(self.tile, size).tolist()
        lefts, tops = (
            [*range(0, length - side, side - self.overlap), max(int(length) - side, 0)]
            for length, side in zip(size, self.tile, strict=True)
        )
        return [(x, y, x + width, y + height) for y in tops for x in lefts]

    def around(self, boxes: Corners, size: NDArray) -> list[Window]:
        """Tiles that show whole those of the boxes that fit in one, in the order of `grid`."""
        tile = np.minimum(self.tile, size)
        windows: list[Window] = []
        # By the cell, of a tile's size, in which each starts.
        nearby: dict[tuple[int, ...], list[Window]] = defaultdict(list)
        for box in boxes:
            x, y = (box[:2].clip(0) // tile).astype(int).tolist()
            near = [w for cell in product((x - 1, x), (y - 1, y)) for w in nearby.get(cell, ())]
            if (clearance(box, seams(near, size)) > self.overlap / 2).any():
                continue
            start = np.clip((box[:2] + box[2:] - tile) // 2, 0, size - tile).astype(int)
            window = (*start.tolist(), *(start + tile).tolist())
            if clearance(box, seams([window], size)) > self.margin:
                windows.append(window)
                nearby[tuple((start // tile).tolist())].append(window)
        return sorted(windows, key=lambda window: (window[1], window[0]))


def seams(windows: list[Window], size: NDArray) -> Corners:
    """The windows with each side on the image's own edge moved to infinity: it cuts nothing."""
    edges = np.array(windows, np.float64).reshape(-1, 4)
    edges[:, :2][edges[:, :2] <= 0] = -np.inf
    edges[:, 2:][edges[:, 2:] >= size] = np.inf
    return edges


def clearance(boxes: Corners, edges: Corners) -> NDArray[np.float64]:
    """The distance from a box to the nearest seam of a tile; negative if it reaches outside."""
    return ((boxes - edges) * [1, 1, -1, -1]).min(axis=-1)
