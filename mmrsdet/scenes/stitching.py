"""One box an object, from the boxes of overlapping tiles, for any kind of box.

Two tiles can be compared only on the ground that both see, so boxes are matched within it. There a
fragment and the whole object look the same. Boxes of one tile are never matched with each other:
the model has already said that they are two objects.

Every step looks only at boxes and tiles that overlap, so the time grows in step with the area.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Detections
from mmrsdet.geometry import Shapes, Upright, candidate_pairs, overlapping_pairs
from mmrsdet.imagery.colours import Window
from mmrsdet.scenes.reduced import REDUCTION
from mmrsdet.scenes.tiling import Corners, clearance, seams

SAME_OBJECT_IOU = 0.5
# A tile's say in a box grows with the box's distance from its seams, up to this many pixels.
FULL_CONTEXT = 64
# A box is not removed by one that scores under this share of its own score.
CREDIBLE_SHARE = 0.5
MOSTLY_INSIDE = 0.8
# How far the reduced image's pixels alone may move a corner.
ROUNDING = 2 * REDUCTION


class Stitched(NamedTuple):
    whole: Detections
    # Objects that no tile saw whole, each as the hull of its fragments.
    cut: Detections


def stitch(views: Mapping[Window, Detections], size: NDArray, margin: float) -> Stitched:
    """Merge the boxes of the tiles of one image, all in the image's coordinates.

    A box and its score are means over the tiles that see the object whole, over `margin` pixels
    from their seams. A tile that should have found it and did not counts as score 0, which
    removes fragments that match nothing.
    """
    found = Detections.join(list(views.values()))
    if not len(found):
        return Stitched(found, found)
    edges = seams(list(views), size)
    tile = np.repeat(np.arange(len(views)), [len(view) for view in views.values()])
    first, group = np.unique(_group(_links(found, tile, edges), tile), return_inverse=True)
    hulls, labels = found.shapes.hull(group), found.label[first]

    all_say = _say_of_all(hulls, list(views), size, margin)
    votes = _say(hulls.corners[group], edges[tile], margin) * found.score
    total = np.bincount(group, votes)
    kept = total > 0
    means = found.shapes.mean(group, votes)
    whole = Detections.of(means[kept], total[kept] / all_say[kept], labels[kept])

    best_scores = np.zeros(len(first))
    np.maximum.at(best_scores, group, found.score)
    return Stitched(whole, Detections.of(hulls, best_scores, labels).select(all_say == 0))


def seen_whole(
    shapes: Shapes, windows: list[Window], size: NDArray, margin: float
) -> NDArray[np.bool_]:
    return _say_of_all(shapes, windows, size, margin) > 0


def combine(fine: Stitched, coarse: Detections) -> Detections:
    """Add the large objects of a reduced image, and drop the fragments of what is found anyway."""
    whole, cut = fine
    is_known = _repeats(coarse, whole, SAME_OBJECT_IOU) | _repeats(coarse, cut, MOSTLY_INSIDE)
    found = Detections.join([cut, coarse.select(~is_known), whole])
    rows, rivals = _credible_pairs(cut, found, cut.shapes, found.shapes, (SAME_OBJECT_IOU, 0))
    pieces, others = cut.shapes[rows], found.shapes[rivals]
    inside = pieces.share_inside(others) > MOSTLY_INSIDE
    seen_better = (rivals >= len(cut)) & (pieces.iou(others) > SAME_OBJECT_IOU)
    beaten = (inside | seen_better) & (rows != rivals)
    rows, rivals = rows[beaten], rivals[beaten]
    kept = np.ones(len(found), bool)
    # Smallest first, so that of two hulls of one object the larger stays.
    order = np.lexsort((rows, cut.shapes.area[rows]))
    for row, rival in zip(rows[order].tolist(), rivals[order].tolist(), strict=True):
        kept[row] &= not kept[rival]
    return found.select(kept)


def _repeats(coarse: Detections, fine: Detections, iou: float) -> NDArray[np.bool_]:
    """Which of the coarse boxes are among the fine ones."""
    repeats = np.zeros(len(coarse), bool)
    i, j = _credible_pairs(coarse, fine, coarse.shapes, fine.shapes, (iou, iou))
    repeats[i[coarse.shapes[i].iou(fine.shapes[j]) > iou]] = True
    # For a thin object, rounding alone spoils the IoU, and the two may not even touch.
    i, j = _credible_pairs(coarse, fine, _centres(coarse, ROUNDING), _centres(fine, 1))
    offsets = coarse.shapes[i].corner_offsets(fine.shapes[j])
    repeats[i[(np.abs(offsets) <= ROUNDING).all(axis=(1, 2))]] = True
    return repeats


def _centres(found: Detections, reach: float) -> Upright:
    centres = found.xywh[:, :2] + found.xywh[:, 2:] / 2
    return Upright.from_corners(np.hstack([centres - reach, centres + reach]))


def _credible_pairs(
    boxes: Detections,
    rivals: Detections,
    places: Shapes,
    rival_places: Shapes,
    min_shares: tuple[float, float] = (0, 0),
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Pairs of one class whose places overlap, and whose rival scores enough to remove the box."""
    i, j = overlapping_pairs(places, rival_places, (boxes.label, rivals.label), min_shares)
    credible = rivals.score[j] >= CREDIBLE_SHARE * boxes.score[i]
    return i[credible], j[credible]


def _links(found: Detections, tile: NDArray, edges: Corners) -> list[list[int]]:
    """Pairs of boxes of two tiles that may be one object, best first."""
    shapes, pairs, strengths = found.shapes, [np.empty((0, 2), np.intp)], [np.empty(0)]
    for i, j in candidate_pairs(shapes, shapes, (found.label, found.label)):
        i, j = i[across := tile[i] < tile[j]], j[across]
        a, b = edges[tile[i]], edges[tile[j]]
        low = np.maximum(a[:, :2], b[:, :2])
        both_see = np.hstack([low, np.maximum(np.minimum(a[:, 2:], b[:, 2:]), low)])
        iou = shapes[i].iou(shapes[j], both_see)
        i, j, iou = i[close := iou > SAME_OBJECT_IOU], j[close], iou[close]
        pairs.append(np.column_stack([i, j]))
        # With overlap alone, a tile's weak second box for an object could displace its first.
        strengths.append(iou**4 * found.score[i] * found.score[j])
    links = np.concatenate(pairs)
    return links[np.lexsort((links[:, 1], links[:, 0], -np.concatenate(strengths)))].tolist()


def _group(links: list[list[int]], tile: NDArray) -> list[int]:
    """Each box's group, named by its first box. A group takes at most one box from a tile."""
    tiles = tile.tolist()
    group = list(range(len(tiles)))
    # The box from each tile, for the groups of two or more.
    members: dict[int, dict[int, int]] = {}
    for i, j in links:
        these, those = (members.get(group[box]) or {tiles[box]: box} for box in (i, j))
        # The smaller group moves, or an object that crosses many tiles would cost their square.
        if len(these) < len(those):
            these, those, i, j = those, these, j, i
        if not any(seen in these for seen in those):
            members.pop(group[j], None)
            members[group[i]] = these
            these.update(those)
            for box in those.values():
                group[box] = group[i]
    firsts = {name: min(boxes.values()) for name, boxes in members.items()}
    return [firsts.get(name, name) for name in group]


def _say_of_all(
    shapes: Shapes, windows: list[Window], size: NDArray, margin: float
) -> NDArray[np.float64]:
    # An oriented box may lie mostly beyond the image's edge, where no tile is.
    bounds = Upright(shapes.xywh).clipped([0, 0, *size])
    rows, tiles = overlapping_pairs(bounds, Upright.from_corners(windows), min_shares=(0.5, 0))
    say = _say(shapes.corners[rows], seams(windows, size)[tiles], margin)
    return np.bincount(rows, say, len(shapes)).astype(np.float64)


def _say(boxes: Corners, edges: Corners, margin: float) -> NDArray[np.float64]:
    return (clearance(boxes, edges) - margin).clip(0, FULL_CONTEXT)
