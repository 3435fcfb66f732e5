"""Clusters paired with the truth: what both fits learn from."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Detections, Truth
from mmrsdet.ensemble.clusters import ABSENT, Clusters, find_clusters
from mmrsdet.errors import InputError
from mmrsdet.geometry import Shapes
from mmrsdet.scoring import find_outcomes


class TooLittleData(InputError):
    def __init__(self, method: str, found: int, needed: int, what: str) -> None:
        super().__init__(
            f"too little data for the {method} fit: it needs {needed} {what} in each training "
            f"fold, and has {found}. Check that the results belong to the truth's images; then "
            "use more images, or set weights by hand."
        )


@dataclass(frozen=True)
class Examples:
    """`found` is the row in `objects` that each cluster found, or `ABSENT` for a false alarm."""

    clusters: Clusters
    found: NDArray[np.intp]
    objects: Shapes

    def __getitem__(self, rows: NDArray[np.bool_]) -> "Examples":
        return Examples(self.clusters[rows], self.found[rows], self.objects)

    @property
    def hit(self) -> NDArray[np.bool_]:
        return self.found != ABSENT

    @property
    def true_shapes(self) -> Shapes:
        """The object of each cluster, where all are hits."""
        return self.objects[self.found]


def make_examples(clusters: Clusters, truth: Truth) -> Examples:
    """Match at IoU 0.5, one cluster to an object. Those on crowds or ignored boxes are left out.

    Nothing fitted takes part, so one matching serves every fold.
    """
    fused = clusters.consensus()
    # Ranked above the true boxes below, which score 0.
    fused = replace(fused, score=0.5 + fused.score / 2)
    outcomes = find_outcomes(truth, fused, min_score=0)

    # Clustering the hits with the objects repeats the greedy matching, and tells who took what.
    hits = np.flatnonzero(outcomes.true)
    objects = truth.select(~(truth.crowd | truth.ignore))
    as_model = Detections.of(objects.shapes, np.zeros(len(objects)), objects.label, objects.image)
    pairs = find_clusters({"hits": fused.select(hits), "objects": as_model}, 0.5 - 1e-9)
    hit_rows, object_rows = pairs.members[pairs.present.all(axis=1)].T
    found = np.full(len(clusters), ABSENT)
    found[hits[hit_rows]] = object_rows
    return Examples(clusters, found, pairs.boxes.shapes)[outcomes.true | outcomes.false]
