"""Pairs of sketches that are alike, found without comparing every pair.

Random planes cut the sketches into buckets of a fixed size, within which all are compared. Alike
sketches seldom lie on two sides of a plane, and there are many rounds of cuts. Small sets need no
cut, and are compared exactly.
"""

import hashlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mmrsdet.imagery.identity.sketch import Sketches, are_alike, are_telling, without_orientation

Rows = NDArray[np.intp]

_BUCKET = 512
# Of 50,000 sketches, a pair that is barely alike shares a bucket in one round of seven.
_ROUNDS = 64
_LEAST_COSINE = 0.55
# A picture's many copies link up through these few, so that they cost no more than other pictures.
_NEAREST = 4
_BATCH = 512


def lookalikes(sought: Sketches, known: Sketches) -> tuple[Rows, Rows]:
    """Rows of `sought`, each with a row of `known` that is like it: some of those, not all."""
    rows, others = (np.flatnonzero(are_telling(sketches)) for sketches in (sought, known))
    near = [np.empty(0, np.intp)]
    if len(rows) and len(others):
        points, targets = without_orientation(sought[rows]), without_orientation(known[others])
        for here, there in _buckets(points, targets):
            row, other = _nearest(points[here], targets[there])
            near.append(rows[here[row]] * len(known) + others[there[other]])
    first, second = np.divmod(np.unique(np.concatenate(near)), max(len(known), 1))
    alike = np.zeros(len(first), bool)
    for start in range(0, len(first), _BATCH):
        batch = slice(start, start + _BATCH)
        alike[batch] = are_alike(sought[first[batch]], known[second[batch]])
    return first[alike], second[alike]


def _buckets(points: NDArray, targets: NDArray) -> Iterator[tuple[Rows, Rows]]:
    depth = (min(len(points), len(targets)) // _BUCKET).bit_length()
    if 1 << depth <= _ROUNDS // 2:
        for start in range(0, len(points), _BUCKET // 8):
            yield np.arange(len(points))[start : start + _BUCKET // 8], np.arange(len(targets))
        return
    for turn in range(_ROUNDS):
        # From a hash, since a random generator's numbers may change with the library's version.
        lots = hashlib.shake_128(bytes([turn])).digest(points.shape[1] * depth)
        planes = np.frombuffer(lots, np.int8).reshape(-1, depth).astype(np.float32)
        heights = [points @ planes, targets @ planes]
        middle = np.median(heights[1][:: len(targets) // _BUCKET], axis=0)
        sides = [_by_key((height > middle) @ (1 << np.arange(depth)), depth) for height in heights]
        for here, there in zip(*sides, strict=True):
            # Only near copies overfill a bucket, and each round then takes others of them.
            step = 1 + (len(there) << depth) // (4 * len(targets))
            for start in range(0, len(here) if len(there) else 0, _BUCKET):
                yield here[start : start + _BUCKET], there[turn % step :: step]


def _by_key(keys: Rows, bits: int) -> list[Rows]:
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.searchsorted(keys[order], np.arange(1, 1 << bits)))


def _nearest(points: NDArray, targets: NDArray) -> tuple[Rows, Rows]:
    """For each point, the few targets at the smallest angle, if that is small enough."""
    lengths = [np.sqrt(np.einsum("pc,pc->p", each, each)).clip(1) for each in (points, targets)]
    reach = points @ targets.T
    reach /= lengths[1]
    rows, columns = np.divmod(
        np.flatnonzero(reach > _LEAST_COSINE * lengths[0][:, None]), len(targets)
    )
    order = np.lexsort([-reach[rows, columns], rows])
    rank = np.arange(len(rows)) - np.searchsorted(rows, rows)
    return rows[order[rank < _NEAREST]], columns[order[rank < _NEAREST]]
