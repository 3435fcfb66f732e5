"""One box an object, from the boxes of overlapping tiles.

Two tiles can be compared only on the ground that both see, so boxes are matched after clipping to
it. There a fragment and the whole object look the same. Boxes of one tile are never matched with
each other: the model has already said that they are two objects.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmrsdet.scenes.detector import Corners, Found
from mmrsdet.scenes.reduced import REDUCTION
from mmrsdet.scenes.tiling import Window, clearance, seams

SAME_OBJECT_IOU = 0.5
# A tile's say in a box grows with the box's distance from its seams, up to this many pixels.
FULL_CONTEXT = 64
# A box is not removed by one that scores under this share of its own score.
CREDIBLE_SHARE = 0.5
MOSTLY_INSIDE = 0.8


class Stitched(NamedTuple):
    whole: Found
    # Objects that no tile saw whole, each as the hull of its fragments.
    cut: Found


def stitch(views: Mapping[Window, Found], size: NDArray, margin: float) -> Stitched:
    """Merge the boxes of the tiles of one image, all in the image's coordinates.

    A box and its score are means over the tiles that see the object whole, over `margin` pixels
    from their seams. A tile that should have found it and did not counts as score 0, which
    removes fragments that match nothing.
    """
    found = Found.join(list(views.values()))
    if not len(found.scores):
        return Stitched(found, found)
    edges = seams(list(views), size)
    tile = np.repeat(np.arange(len(views)), [len(view.scores) for view in views.values()])
    starts = np.searchsorted(tile, np.arange(len(views) + 1))
    neighbours = [np.flatnonzero(_sides(edge, edges).min(axis=1) > 0) for edge in edges]

    links = [
        link
        for a, near in enumerate(neighbours)
        for b in near[near > a]
        for link in _links(found, starts, edges, a, b)
    ]
    first, group = np.unique(_group(sorted(links), tile.tolist()), return_inverse=True)
    hulls = found.boxes[first]
    np.minimum.at(hulls[:, :2], group, found.boxes[:, :2])
    np.maximum.at(hulls[:, 2:], group, found.boxes[:, 2:])

    all_say = np.empty(len(first))
    bounds = np.searchsorted(first, starts)
    for start, stop, near in zip(bounds[:-1], bounds[1:], neighbours, strict=True):
        all_say[start:stop] = _say(hulls[start:stop, None], edges[near], margin).sum(axis=1)
    votes = _say(hulls[group], edges[tile], margin) * found.scores
    total = np.bincount(group, votes)
    sums = np.stack([np.bincount(group, votes * side) for side in found.boxes.T], axis=1)
    kept = total > 0
    whole = Found(
        sums[kept] / total[kept, None], total[kept] / all_say[kept], found.labels[first[kept]]
    )

    best_scores = np.zeros(len(first))
    np.maximum.at(best_scores, group, found.scores)
    return Stitched(whole, Found(hulls, best_scores, found.labels[first]).select(all_say == 0))


def seen_whole(
    boxes: Corners, windows: list[Window], size: NDArray, margin: float
) -> NDArray[np.bool_]:
    edges = seams(windows, size)
    return np.array([_say(box, edges, margin).any() for box in boxes], bool)


def combine(fine: Stitched, coarse: Found) -> Found:
    """Add the large objects of a reduced image, and drop the fragments of what is found anyway."""
    whole, cut = fine
    is_new = [
        not _repeats(box, whole, SAME_OBJECT_IOU) and not _repeats(box, cut, MOSTLY_INSIDE)
        for box in zip(*coarse, strict=True)
    ]
    found = Found.join([cut, coarse.select(np.array(is_new, bool)), whole])
    kept = np.ones(len(found.scores), bool)
    areas = _area(found.boxes)
    large = np.flatnonzero(areas >= SAME_OBJECT_IOU * areas[: len(cut.scores)].min(initial=np.inf))
    # Smallest first, so that of two hulls of one object the larger stays.
    for row in np.argsort(areas[: len(cut.scores)], kind="stable"):
        kept[row] = False
        rivals = large[kept[large] & (found.labels[large] == found.labels[row])]
        rivals = rivals[found.scores[rivals] >= CREDIBLE_SHARE * found.scores[row]]
        box, others = found.boxes[row], found.boxes[rivals]
        inside = _shared_area(box, others) > MOSTLY_INSIDE * areas[row]
        seen_better = (rivals >= len(cut.scores)) & (_iou(box, others) > SAME_OBJECT_IOU)
        kept[row] = not (inside | seen_better).any()
    return found.select(kept)


def _repeats(one: tuple[Corners, float, int], others: Found, iou: float) -> bool:
    box, score, label = one
    rivals = (others.labels == label) & (others.scores >= CREDIBLE_SHARE * score)
    boxes = others.boxes[rivals]
    # For a thin object, rounding to the reduced image's pixels alone spoils the IoU.
    within_rounding = np.abs(boxes - box).max(axis=1) <= 2 * REDUCTION
    return bool((within_rounding | (_iou(box, boxes) > iou)).any())


def _links(
    found: Found, starts: NDArray, edges: Corners, a: int, b: int
) -> Iterator[tuple[float, int, int]]:
    """Boxes of tiles `a` and `b` that may be one object, each pair with a key, lowest for best."""
    low, high = np.maximum(edges[a, :2], edges[b, :2]), np.minimum(edges[a, 2:], edges[b, 2:])
    rows, clipped = [], []
    for tile in (a, b):
        points = found.boxes[starts[tile] : starts[tile + 1]].reshape(-1, 2, 2)
        boxes = points.clip(low, high).reshape(-1, 4)
        shared = np.flatnonzero(_area(boxes) > 0)
        rows.append(starts[tile] + shared)
        clipped.append(boxes[shared])
    i, j = np.nonzero(found.labels[rows[0], None] == found.labels[rows[1]])
    iou = _iou(clipped[0][i], clipped[1][j])
    close = iou > SAME_OBJECT_IOU
    i, j = rows[0][i[close]], rows[1][j[close]]
    # With overlap alone, a tile's weak second box for an object could take the place of its first.
    strength = iou[close] ** 4 * found.scores[i] * found.scores[j]
    return zip((-strength).tolist(), i.tolist(), j.tolist(), strict=True)


def _group(links: list[tuple[float, int, int]], tile: list[int]) -> list[int]:
    """Each box's group, named by its first box. A group takes at most one box from a tile."""
    group = list(range(len(tile)))
    members: dict[int, list[int]] = {}
    for _, i, j in links:
        first, second = sorted((group[i], group[j]))
        these, those = members.get(first, [first]), members.get(second, [second])
        if {tile[box] for box in these}.isdisjoint(tile[box] for box in those):
            for box in members.pop(second, those):
                group[box] = first
            members[first] = these + those
    return group


def _say(boxes: Corners, edges: Corners, margin: float) -> NDArray[np.float64]:
    return (clearance(boxes, edges) - margin).clip(0, FULL_CONTEXT)


def _sides(a: Corners, b: Corners) -> NDArray[np.float64]:
    """Width and height of the intersection; negative where there is a gap."""
    return np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])


def _area(boxes: Corners) -> NDArray[np.float64]:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def _shared_area(a: Corners, b: Corners) -> NDArray[np.float64]:
    return _sides(a, b).clip(0).prod(axis=-1)


def _iou(a: Corners, b: Corners) -> NDArray[np.float64]:
    shared = _shared_area(a, b)
    return shared / (_area(a) + _area(b) - shared)
