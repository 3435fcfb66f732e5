"""Overlap and suppression among many oriented boxes (N, 5), worked out in float64.

Nearly all pairs are apart, which a vectorised test shows. The rest are measured as by
`ops.rectangles.Pair`, which has no branch and so is vectorised too. Import this where it is used:
Numba starts slowly.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from mmrsdet.geometry.shapes import as_rows
from mmrsdet.jit import kernel

# The rows of a table of boxes. The reach is half a side of the upright box around it.
X, Y, HALF_WIDTH, HALF_HEIGHT, COS, SIN, REACH_X, REACH_Y = range(8)
# A side that moves less than this along an axis counts as parallel to the other axis.
NO_STEP = 1e-12


class _Scratch(NamedTuple):
    near: np.ndarray
    others: np.ndarray
    # A table of the others, in the axes of the box that they are near.
    seen: np.ndarray
    ratios: np.ndarray


def overlaps(
    a: np.ndarray, b: np.ndarray, of_first: bool, aligned: bool, threads: int = 1
) -> np.ndarray:
    """IoU, or the share `of_first` inside the second, for all pairs or row by row. Typed as `a`."""
    if aligned and len(a) != len(b):
        raise ValueError(f"{len(a)} boxes cannot be paired with {len(b)} rows")
    found = np.zeros(len(a) if aligned else (len(a), len(b)), np.promote_types(a.dtype, np.float32))
    if aligned:
        _fill_aligned(_table_of(a), _table_of(b), of_first, found)
    else:
        table = _table_of(b)
        # From left to right, so that a box need only be tried against a stretch of them.
        order = table[X].argsort()
        _fill_all_pairs(_table_of(a), table.take(order, axis=1), order, of_first, found, threads)
    return found


def suppress(
    boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray, iou_threshold: float
) -> np.ndarray:
    """Greedy non-maximum suppression within each class: the rows that survive, best first."""
    order = np.argsort(-scores, kind="stable")
    ranks = np.argsort(classes[order], kind="stable")
    rows = order[ranks]
    ends = np.searchsorted(classes[rows], classes[rows], side="right")
    return order[np.sort(ranks[_survivors(_table_of(boxes[rows]), ends, float(iou_threshold))])]


def _table_of(boxes: np.ndarray) -> np.ndarray:
    return _table(np.ascontiguousarray(as_rows(boxes, 5)))


@kernel()
def _table(boxes: np.ndarray) -> np.ndarray:
    """A column for each box. One with no area, or a number that is not finite, is near nothing."""
    table = np.empty((8, len(boxes)))
    for box in range(len(boxes)):
        x, y, width, height, angle = boxes[box]
        w, h, cos, sin = width / 2, height / 2, math.cos(angle), math.sin(angle)
        reach_x, reach_y = w * abs(cos) + h * abs(sin), w * abs(sin) + h * abs(cos)
        if not (w > 0 and h > 0 and math.isfinite(x + y + w + h + angle)):
            x, reach_x = np.nan, 0.0
        for row, value in enumerate((x, y, w, h, cos, sin, reach_x, reach_y)):
            table[row, box] = value
    return table


@kernel(parallel=True)
def _fill_all_pairs(
    a: np.ndarray,
    b: np.ndarray,
    order: np.ndarray,
    of_first: bool,
    ratios: np.ndarray,
    threads: int,
) -> None:
    for thread in numba.prange(threads):
        _fill_rows(a, b, order, of_first, ratios, np.arange(np.int64(thread), a.shape[1], threads))


@kernel()
def _fill_rows(
    a: np.ndarray,
    b: np.ndarray,
    order: np.ndarray,
    of_first: bool,
    ratios: np.ndarray,
    rows: np.ndarray,
) -> None:
    """`b` is sorted by x, and `order` has its columns in `ratios`, which starts as zeros."""
    scratch, wanted = _scratch(b.shape[1]), np.ones(b.shape[1], np.bool_)
    xs, widest = b[X], np.append(b[REACH_X], 0.0).max()
    for box in rows:
        x, reach = a[X, box], a[REACH_X, box] + widest
        start, stop = np.searchsorted(xs, x - reach), np.searchsorted(xs, x + reach, side="right")
        found = _overlaps_with(a, box, b, start, stop, wanted, of_first, scratch)
        for i in range(len(found)):
            ratios[box, order[scratch.others[i]]] = found[i]


@kernel(nogil=True)
def _fill_aligned(a: np.ndarray, b: np.ndarray, of_first: bool, ratios: np.ndarray) -> None:
    """`ratios` (N) starts as zeros."""
    scratch = _scratch(1)
    wanted = np.ones(b.shape[1], np.bool_)
    for box in range(a.shape[1]):
        for overlap in _overlaps_with(a, box, b, box, box + 1, wanted, of_first, scratch):
            ratios[box] = overlap


@kernel(nogil=True)
def _survivors(table: np.ndarray, group_ends: np.ndarray, iou_threshold: float) -> np.ndarray:
    """For boxes sorted by group and then best first. `group_ends` is given for each box."""
    scratch = _scratch(table.shape[1])
    alive = np.ones(table.shape[1], np.bool_)
    for box in range(table.shape[1]):
        if alive[box]:
            ious = _overlaps_with(
                table, box, table, box + 1, group_ends[box], alive, False, scratch
            )
            for i in range(len(ious)):
                alive[scratch.others[i]] = not ious[i] > iou_threshold
    return alive


@kernel()
def _scratch(count: int) -> _Scratch:
    near, others = np.empty(count // 8 * 8 + 8, np.bool_), np.empty(count + 1, np.uintp)
    return _Scratch(near, others, np.empty((6, count)), np.empty(count))


@kernel(error_model="numpy")
def _overlaps_with(
    a: np.ndarray,
    box: int,
    b: np.ndarray,
    start: int,
    stop: int,
    wanted: np.ndarray,
    of_first: bool,
    scratch: _Scratch,
) -> np.ndarray:
    """One box's overlaps with the wanted of b[start:stop] that are near: `scratch.others`."""
    near, others, seen, ratios = scratch
    x, y, w, h, cos, sin, reach_x, reach_y = a[:, box]
    xs, ys, is_wanted = b[X, start:stop], b[Y, start:stop], wanted[start:stop]
    reaches_x, reaches_y = b[REACH_X, start:stop], b[REACH_Y, start:stop]
    for i in range(len(xs)):
        across, down = abs(xs[i] - x) - reaches_x[i], abs(ys[i] - y) - reaches_y[i]
        near[i] = (across < reach_x) & (down < reach_y) & is_wanted[i]
    count = _list_set(near, len(xs), start, others)
    for i, other in enumerate(others[:count]):
        # In this box's own axes, so that the thinnest box still equals its copy.
        seen[X, i], seen[Y, i] = _turned(b[X, other] - x, b[Y, other] - y, cos, -sin)
        seen[COS, i], seen[SIN, i] = _turned(b[COS, other], b[SIN, other], cos, -sin)
        seen[HALF_WIDTH, i], seen[HALF_HEIGHT, i] = b[HALF_WIDTH, other], b[HALF_HEIGHT, other]
    _fill_ratios(w, h, seen, of_first, ratios[:count])
    return ratios[:count]


@kernel(error_model="numpy")
def _fill_ratios(w: float, h: float, seen: np.ndarray, of_first: bool, ratios: np.ndarray) -> None:
    """With an upright box at the origin, whose half sides are `w` and `h`."""
    for i in range(len(ratios)):
        x, y, cos, sin = seen[X, i], seen[Y, i], seen[COS, i], seen[SIN, i]
        other_w, other_h = seen[HALF_WIDTH, i], seen[HALF_HEIGHT, i]
        # From the other's centre to two neighbouring corners.
        x1, y1 = _turned(other_w, -other_h, cos, sin)
        x2, y2 = _turned(other_w, other_h, cos, sin)
        shared = (
            _swept(x + x1, y + y1, x + x2, y + y2, w, h)
            + _swept(x + x2, y + y2, x - x1, y - y1, w, h)
            + _swept(x - x1, y - y1, x - x2, y - y2, w, h)
            + _swept(x - x2, y - y2, x + x1, y + y1, w, h)
        )
        # Rounding must leave no trace between boxes that are apart along one of their four axes.
        back_x, back_y = _turned(x, y, cos, -sin)
        along, across = abs(cos), abs(sin)
        meet = (
            (abs(x) < w + other_w * along + other_h * across)
            & (abs(y) < h + other_w * across + other_h * along)
            & (abs(back_x) < other_w + w * along + h * across)
            & (abs(back_y) < other_h + w * across + h * along)
        )
        area, other_area = 4 * w * h, 4 * other_w * other_h
        shared = min(shared, area, other_area)
        ratio = shared / (area if of_first else area + other_area - shared)
        ratios[i] = ratio if meet & (shared > 0) else 0.0


@kernel(error_model="numpy", forceinline=True)
def _swept(x: float, y: float, next_x: float, next_y: float, w: float, h: float) -> float:
    """The sum of x dy along a side, with each of its points pushed into the upright box."""
    top, bottom, above, below = _within(y, next_y, h)
    left, right, before, after = _within(x + above * (next_x - x), next_x - below * (next_x - x), w)
    return (left + right + (left - right) * (before - after)) / 2 * (bottom - top)


@kernel(error_model="numpy", forceinline=True)
def _within(start: float, end: float, limit: float) -> tuple[float, float, float, float]:
    """Both ends of a run, brought within +-limit, and the share of the run that each cuts off."""
    first, last = min(max(start, -limit), limit), min(max(end, -limit), limit)
    rate = 1 / (end - start) if abs(end - start) > NO_STEP else 0.0
    before, after = (first - start) * rate, (end - last) * rate
    return first, last, min(max(before, 0.0), 1.0), min(max(after, 0.0), 1.0)


@kernel()
def _list_set(flags: np.ndarray, count: int, start: int, listed: np.ndarray) -> int:
    """List which of `count` flags are set, from `start`. Few are, so eight are read at once."""
    words, found = flags.view(np.uint64), 0
    flags[count : count + 8] = False
    for word in range((count + 7) // 8):
        if words[word]:
            for i in range(8 * word, 8 * word + 8):
                listed[found] = start + i
                found += flags[i]
    return found


@kernel(inline="always")
def _turned(x: float, y: float, cos: float, sin: float) -> tuple[float, float]:
    return x * cos - y * sin, x * sin + y * cos
