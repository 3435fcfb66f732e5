"""Merge what one model finds in the turns and flips of an image."""

from collections.abc import Callable

from mmrsdet.annotations.arrays import Detections
from mmrsdet.ensemble.clusters import find_clusters
from mmrsdet.geometry import TURNS, Turn

SAME_OBJECT_IOU = 0.55


def merged_views(
    look: Callable[[Turn], Detections], count: int, width: int, height: int
) -> Detections:
    """`look` gives the boxes in the turned image's own pixels. The size is that before the turn."""
    views = {}
    for number, turn in enumerate(TURNS[:count]):
        found = look(turn)
        upright = turn.inverse.shapes(found.shapes, *turn.size(width, height))
        views[str(number)] = found.with_shapes(upright)
    return find_clusters(views, SAME_OBJECT_IOU).consensus()
