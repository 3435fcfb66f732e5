"""How many objects of each class were found, in all and in each polygon."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmrsdet.scenes.scene import SceneDetections
from mmrsdet.scenes.within import Areas


def count_by_class(scenes: Sequence[SceneDetections], class_count: int) -> NDArray[np.int64]:
    counts = np.zeros(class_count, np.int64)
    for scene in scenes:
        np.add.at(counts, scene.detections.label, 1)
    return counts


def count_by_polygon(
    scenes: Sequence[SceneDetections], class_count: int, areas: Areas
) -> NDArray[np.int64]:
    """[polygons, classes]. Where polygons overlap, an object counts in each."""
    counts = np.zeros((len(areas.names), class_count), np.int64)
    for scene in scenes:
        boxes, polygons = areas.holding(scene.outlines, scene.crs)
        np.add.at(counts, (polygons, scene.detections.label[boxes]), 1)
    return counts
