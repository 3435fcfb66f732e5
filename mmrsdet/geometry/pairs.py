"""Which boxes may overlap, found without trying every pair.

The upright boxes around them go into a packed R-tree, so one search serves every kind.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmrsdet.geometry.shapes import Floats, Rows, Shapes

Pairs = tuple[NDArray[np.intp], NDArray[np.intp]]

_PAIRS_A_BATCH = 1 << 15
# In a smaller group, sorting by place costs more than it saves.
_WORTH_SORTING = 128
# Slices are so wide that this many boxes in a row cover about a square.
_SIDE_BY_SIDE = 16
# So that rounding loses no pair.
_SLACK = 1 - 1e-6


def candidate_pairs(
    a: Shapes,
    b: Shapes,
    groups: tuple[Rows, Rows] | None = None,
    min_shares: tuple[float | Floats, float | Floats] = (0, 0),
    skip: NDArray[np.bool_] | None = None,
) -> Iterator[Pairs]:
    """Rows of `a` and of `b` that may overlap: every pair that does, and a few that do not.

    Pairs come in batches, so memory stays small even for a heap of boxes. They follow the order of
    `a`, and a row of `a` has all its pairs in one batch.

    Args:
        groups: A number from 0 for each box, such as its image or class. Only boxes with the same
            number pair up.
        min_shares: Leave out pairs that share less than this part of the one's or the other's
            area. An IoU of t or more needs (t, t).
        skip: The rows of `a` to pass over. The caller may mark more between batches.
    """
    from mmrsdet.geometry import kernels

    if not len(a) or not len(b):
        return
    group_a, group_b = (
        np.ascontiguousarray(group, np.intp)
        for group in groups or (np.zeros(len(a), np.intp), np.zeros(len(b), np.intp))
    )
    sizes = np.bincount(group_b, minlength=group_a.max() + 1)
    starts = np.concatenate([[0], sizes.cumsum()])
    bounds_b = b.xywh
    order = _packing_order(bounds_b, group_b, sizes)
    needs_a, needs_b = a.area * (min_shares[0] * _SLACK), b.area * (min_shares[1] * _SLACK)
    tree = kernels.build_tree(bounds_b.take(order, axis=0), needs_b[order])
    bounds_a, done = np.ascontiguousarray(a.xywh), 0
    skip = np.zeros(len(a), bool) if skip is None else skip
    while done < len(a):
        found = np.empty((2, _PAIRS_A_BATCH + sizes.max()), np.intp)
        done, count = kernels.search_tree(
            tree, starts, bounds_a, needs_a, group_a, skip, done, _PAIRS_A_BATCH, found
        )
        if count:
            yield found[0, :count], order[found[1, :count]]


def overlapping_pairs(
    a: Shapes,
    b: Shapes,
    groups: tuple[Rows, Rows] | None = None,
    min_shares: tuple[float | Floats, float | Floats] = (0, 0),
) -> Pairs:
    """All of `candidate_pairs` at once, sorted. Boxes that merely touch are among them."""
    batches: list[Any] = [np.empty((2, 0), np.intp), *candidate_pairs(a, b, groups, min_shares)]
    rows_a, rows_b = np.concatenate(batches, axis=1)
    order = np.lexsort((rows_b, rows_a))
    return rows_a[order], rows_b[order]


def _packing_order(
    xywh: Floats, group: NDArray[np.intp], sizes: NDArray[np.intp]
) -> NDArray[np.intp]:
    """By group. In a large one, by scale, then in vertical slices, and down each slice."""
    order = np.argsort(group, kind="stable")
    if sizes.max() <= _WORTH_SORTING:
        return order
    in_large = np.flatnonzero(sizes[group[order]] > _WORTH_SORTING)
    rows = order[in_large]
    x, y, width, height = xywh.take(rows, axis=0).T
    # A large box among small ones would widen every node above it.
    scale = np.frexp(np.maximum(width, height))[1].clip(0, 31) // 2
    cell = group[rows] * 16 + scale
    across = _order_within(cell, x)
    _, first, count = np.unique(cell[across], return_index=True, return_counts=True)
    first, slice_size = (
        first.repeat(count),
        np.sqrt(_SIDE_BY_SIDE * count).astype(np.intp).repeat(count),
    )
    slices = first + (np.arange(len(rows)) - first) // slice_size
    order[in_large] = rows[across[_order_within(slices, y[across])]]
    return order


def _order_within(part: NDArray[np.intp], place: Floats) -> NDArray[np.intp]:
    """By part, and roughly by place. One key sorts several times as fast as two."""
    return np.argsort(part + place / (abs(place).max() or 1) / 4)
