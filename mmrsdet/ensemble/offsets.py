"""Each model's offset, which no mean of boxes removes."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec
import numpy as np

from mmrsdet.ensemble.clusters import ABSENT, Clusters
from mmrsdet.ensemble.examples import Examples
from mmrsdet.scoring.offsets import Offset, measure_offset, moved


def fit_offsets(hits: Examples) -> dict[str, Offset]:
    """Only of the models that have one."""
    offsets, shapes = {}, hits.clusters.boxes.shapes
    for name, members in zip(hits.clusters.names, hits.clusters.members.T, strict=True):
        present = members != ABSENT
        if offset := measure_offset(shapes[members[present]], hits.true_shapes[present]):
            offsets[name] = offset
    return offsets


def without_offsets(clusters: Clusters, offsets: Mapping[str, Offset]) -> Clusters:
    if not offsets:
        return clusters
    table = [msgspec.structs.astuple(offsets.get(name, Offset())) for name in clusters.names]
    each = np.take(table, clusters.owner, axis=0)
    shapes = moved(clusters.boxes.shapes, each[:, :2], each[:, 2:])
    return replace(clusters, boxes=clusters.boxes.with_shapes(shapes))
