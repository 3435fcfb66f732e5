"""A labelled scene as blocks of ground, each of which counts as one image."""

import heapq
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import shapely

# x1, y1, x2, y2 in whole pixels of the upright raster.
Bounds = tuple[int, int, int, int]
Corners = NDArray[np.float64]

LONGEST_BLOCK = 4000
_SHORTEST_CUT = 256
_MOST_CELLS = 2000


@dataclass(frozen=True)
class Block:
    bounds: Bounds
    # The ground that has been labelled, in pixels from the block's corner. None: all of it.
    labelled: "shapely.Geometry | None" = None

    @property
    def size(self) -> tuple[int, int]:
        return self.bounds[2] - self.bounds[0], self.bounds[3] - self.bounds[1]


def ground_around(boxes: Corners, size: tuple[int, int]) -> "shapely.Geometry":
    """The boxes with a margin of one object, and the gaps between boxes that are not far apart.

    People label a patch and leave the rest, which may well hold more objects.
    """
    import shapely
    from rasterio import Affine, features
    from scipy.ndimage import distance_transform_edt

    side = _usual_side(boxes)
    margin, reach = max(side, 32), float(np.clip(12 * side, 256, 1024))
    cell = max(8, -(-max(size) // _MOST_CELLS))
    pad = int(max(reach, margin) // cell) + 2
    empty = np.ones([-(-length // cell) + 2 * pad for length in size[::-1]], bool)
    for x1, y1, x2, y2 in (boxes.clip(0, np.tile(size, 2)) // cell + pad).astype(int).tolist():
        empty[y1 : y2 + 1, x1 : x2 + 1] = False
    distance = distance_transform_edt(empty) * cell
    between = distance_transform_edt(distance <= reach) * cell > reach - margin
    inside = between | (distance <= margin)
    place = Affine(cell, 0, -pad * cell, 0, cell, -pad * cell)
    outlines = features.shapes(inside.view(np.uint8), inside, transform=place)
    return shapely.union_all([shapely.geometry.shape(outline) for outline, _ in outlines])


def cut_into_blocks(
    labelled: "shapely.Geometry", boxes: Corners, size: tuple[int, int], wanted: int
) -> list[Block]:
    """At least `wanted` blocks where the ground allows it, cut between the objects."""
    import shapely.affinity

    shortest = max(_SHORTEST_CUT, 6 * _usual_side(boxes))
    # The longest side comes first.
    waiting: list[tuple[int, Bounds, shapely.Geometry]] = []

    def keep(ground: shapely.Geometry, within: Bounds) -> None:
        part = shapely.intersection(ground, shapely.box(*within))
        if part.area >= 1:
            part = shapely.multipolygons([p for p in shapely.get_parts(part) if p.area])
            x1, y1 = np.floor(np.add(part.bounds[:2], 1e-3)).astype(int).tolist()
            x2, y2 = np.ceil(np.add(part.bounds[2:], -1e-3)).astype(int).tolist()
            heapq.heappush(waiting, (-max(x2 - x1, y2 - y1), (x1, y1, x2, y2), part))

    keep(labelled, (0, 0, *size))
    while waiting and -waiting[0][0] > (
        min(shortest, LONGEST_BLOCK) if len(waiting) < wanted else LONGEST_BLOCK
    ):
        _, bounds, ground = heapq.heappop(waiting)
        for half in _halves(bounds, boxes):
            keep(ground, half)
    blocks = []
    for _, bounds, ground in sorted(waiting, key=lambda each: each[1][1::-1]):
        is_whole = ground.area > shapely.box(*bounds).area - 1
        moved = shapely.affinity.translate(ground, -bounds[0], -bounds[1])
        blocks.append(Block(bounds, None if is_whole else moved))
    return blocks


def overlapping(boxes: Corners, bounds: Bounds) -> NDArray[np.bool_]:
    return np.asarray(((boxes[:, :2] < bounds[2:]) & (boxes[:, 2:] > bounds[:2])).all(axis=1))


def _halves(bounds: Bounds, boxes: Corners) -> tuple[Bounds, Bounds]:
    """Across the longer side, in its middle third, where the cut crosses the fewest boxes."""
    x1, y1, x2, y2 = bounds
    axis = int(y2 - y1 > x2 - x1)
    start, end = bounds[axis], bounds[axis + 2]
    lines = np.arange(start + (end - start) // 3, end - (end - start) // 3)
    here = boxes[overlapping(boxes, bounds)]
    begun = np.searchsorted(np.sort(here[:, axis]), lines)
    ended = np.searchsorted(np.sort(here[:, axis + 2]), lines, side="right")
    at = int(lines[np.lexsort([np.abs(2 * lines - start - end), begun - ended])[0]])
    return ((x1, y1, x2, at), (x1, at, x2, y2)) if axis else ((x1, y1, at, y2), (at, y1, x2, y2))


def _usual_side(boxes: Corners) -> float:
    sides = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))
    return float(np.median(sides)) if len(sides) else 0.0
