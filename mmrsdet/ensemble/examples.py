"""Clusters paired with the truth: what both fits learn from."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Detections, Truth
from mmrsdet.ensemble.clusters import Clusters, find_clusters
from mmrsdet.errors import InputError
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
    """`true_xywh` is the object that each cluster found, or NaN for a false alarm."""

    clusters: Clusters
    true_xywh: NDArray[np.float64]

    def __getitem__(self, rows: NDArray[np.bool_]) -> "Examples":
        return Examples(self.clusters[rows], self.true_xywh[rows])

    @property
    def hit(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.true_xywh[:, 0])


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
    as_model = Detections(objects.image, objects.label, objects.xywh, np.zeros(len(objects)))
    pairs = find_clusters({"hits": fused.select(hits), "objects": as_model}, 0.5 - 1e-9)
    hit_rows, object_rows = pairs.members[pairs.present.all(axis=1)].T
    true_xywh = np.full((len(clusters), 4), np.nan)
    true_xywh[hits[hit_rows]] = pairs.boxes[object_rows, :4]
    return Examples(clusters, true_xywh)[outcomes.true | outcomes.false]
