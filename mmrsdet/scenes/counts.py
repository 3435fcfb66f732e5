"""How many objects of each class were found, in all and in each polygon."""

from collections.abc import Sequence

import numpy as np

from mmrsdet.imagery.raster import open_raster
from mmrsdet.scenes.scene import SceneDetections
from mmrsdet.scenes.within import Areas


def count_by_class(scenes: Sequence[SceneDetections], classes: Sequence[str]) -> dict[str, int]:
    counts = np.zeros(len(classes), np.int64)
    for scene in scenes:
        np.add.at(counts, scene.detections.label, 1)
    return dict(zip(classes, counts.tolist(), strict=True))


def count_by_polygon(
    scenes: Sequence[SceneDetections], areas: Areas, allow_remote: bool
) -> tuple[list[tuple[str, dict[str, int]]], list[str]]:
    """The polygons on the scenes, with their counts; and the others, for which 0 would mislead.

    Where polygons overlap, an object counts in each.
    """
    classes = scenes[0].classes if scenes else ()
    counts = np.zeros((len(areas.names), len(classes)), np.int64)
    covered = np.zeros(len(areas.names), bool)
    for scene in scenes:
        boxes, polygons = areas.holding(scene.outlines, scene.crs)
        np.add.at(counts, (polygons, scene.detections.label[boxes]), 1)
        with open_raster(scene.source, allow_remote) as raster:
            covered[np.r_[polygons, areas.on(raster)]] = True
    counted = [
        (areas.names[row], dict(zip(classes, counts[row].tolist(), strict=True)))
        for row in np.flatnonzero(covered)
    ]
    return counted, [areas.names[row] for row in np.flatnonzero(~covered)]
