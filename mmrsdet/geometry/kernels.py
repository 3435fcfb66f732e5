"""The compiled loops that every kind shares. Import this where it is used: Numba starts slowly."""

import numpy as np
from numpy.typing import NDArray

from mmrsdet.jit import kernel

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@kernel(nogil=True)
def build_tree(xywh: Floats, needs: Floats) -> Floats:
    """Rows of x1, y1, x2, y2 and the least area that a box below must share with another.

    Node n has the children 2n and 2n + 1, and the second half of the rows are the boxes.
    """
    count = len(xywh)
    tree = np.empty((2 * count, 5))
    for box in range(count):
        leaf = count + box
        tree[leaf, 0], tree[leaf, 1], tree[leaf, 2], tree[leaf, 3], tree[leaf, 4] = _entry(
            xywh, needs, box
        )
    for node in range(count - 1, 0, -1):
        for column in (0, 1, 4):
            tree[node, column] = min(tree[2 * node, column], tree[2 * node + 1, column])
        for column in (2, 3):
            tree[node, column] = max(tree[2 * node, column], tree[2 * node + 1, column])
    return tree


@kernel(nogil=True)
def search_tree(
    tree: Floats,
    starts: Indices,
    xywh: Floats,
    needs: Floats,
    group: Indices,
    skip: NDArray[np.bool_],
    first: int,
    enough: int,
    found: Indices,
) -> tuple[int, int]:
    """Fill `found` with pairs of a row, from `first` on, and a box of the tree, until `enough`.

    The boxes of group g are those from `starts[g]` up to `starts[g + 1]`. Returns the next row to
    search for, and the number of pairs.
    """
    leaves, count = len(tree) // 2, 0
    # Nodes whose descendants wait for a look, and how many levels they stand above the boxes.
    stack, heights = np.empty(512, np.intp), np.empty(512, np.intp)
    for row in range(first, len(xywh)):
        if count >= enough:
            return row, count
        if skip[row]:
            continue
        # Start from the few nodes that together cover exactly this group.
        low, high = leaves + starts[group[row]], leaves + starts[group[row] + 1]
        waiting = height = 0
        while low < high:
            stack[waiting], heights[waiting] = low, height
            waiting += low & 1
            stack[waiting], heights[waiting] = high - 1, height
            waiting += high & 1
            low, high, height = (low + 1) >> 1, high >> 1, height + 1
        x1, y1, x2, y2, need = _entry(xywh, needs, row)
        while waiting:
            waiting -= 1
            # Eight neighbours, tested with no branch, cost less than three choices between two.
            step = min(heights[waiting], 3)
            start, height = stack[waiting] << step, heights[waiting] - step
            for node in range(start, start + (1 << step)):
                across = min(x2, tree[node, 2]) - max(x1, tree[node, 0])
                down = min(y2, tree[node, 3]) - max(y1, tree[node, 1])
                meets = min(across, down, across * down - max(need, tree[node, 4])) >= 0
                if height:
                    stack[waiting], heights[waiting] = node, height
                    waiting += meets
                else:
                    found[0, count], found[1, count] = row, node - leaves
                    count += meets
    return len(xywh), count


@kernel(nogil=True, inline="always")
def _entry(xywh: Floats, needs: Floats, row: int) -> tuple[float, float, float, float, float]:
    """A sliver that is inside out counts as a line, so that it still finds its own copy."""
    x1, y1 = xywh[row, 0], xywh[row, 1]
    x2, y2 = x1 + max(xywh[row, 2], 0.0), y1 + max(xywh[row, 3], 0.0)
    return x1, y1, x2, y2, min(needs[row], (x2 - x1) * (y2 - y1))


@kernel(nogil=True)
def weighted_mean(values: Floats, group: Indices, weights: Floats, groups: int) -> Floats:
    total, size = np.zeros(groups), np.zeros(groups)
    for row in range(len(values)):
        total[group[row]] += weights[row]
        size[group[row]] += 1
    mean = np.zeros((groups, values.shape[1]))
    low, high = np.full(mean.shape, np.inf), np.full(mean.shape, -np.inf)
    for row in range(len(values)):
        own = group[row]
        vote = weights[row] / total[own] if total[own] else 1 / size[own]
        for column in range(values.shape[1]):
            mean[own, column] += vote * values[row, column]
            low[own, column] = min(low[own, column], values[row, column])
            high[own, column] = max(high[own, column], values[row, column])
    # Rounding must neither move a number that all agree on nor lift a score above 1.
    for own in range(groups):
        for column in range(values.shape[1]):
            mean[own, column] = min(max(mean[own, column], low[own, column]), high[own, column])
    return mean
