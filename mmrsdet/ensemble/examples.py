"""Clusters paired with the truth: what both fits learn from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Truth
from mmrsdet.ensemble.clusters import Clusters
from mmrsdet.errors import InputError
from mmrsdet.geometry import Shapes
from mmrsdet.scoring.matching import NOTHING, comparable_shapes, find_outcomes


class TooLittleData(InputError):
    def __init__(self, method: str, found: int, needed: int, what: str) -> None:
        super().__init__(
            f"too little data for the {method} fit: it needs {needed} {what} in each training "
            f"fold, and has {found}. Check that the results belong to the truth's images; then "
            "use more images, or set weights by hand."
        )


@dataclass(frozen=True)
class Examples:
    """`found` is the row in `objects` that each cluster found, or `NOTHING`.

    A cluster on a crowd or an ignored box is neither a hit nor `false`, and teaches nothing.
    """

    clusters: Clusters
    found: NDArray[np.int64]
    false: NDArray[np.bool_]
    objects: Shapes

    def __getitem__(self, rows: NDArray[np.bool_]) -> "Examples":
        return Examples(self.clusters[rows], self.found[rows], self.false[rows], self.objects)

    @property
    def hit(self) -> NDArray[np.bool_]:
        return self.found != NOTHING

    @property
    def true_shapes(self) -> Shapes:
        """The object of each cluster, where all are hits."""
        return self.objects[self.found]


def make_examples(clusters: Clusters, truth: Truth) -> Examples:
    """Match at IoU 0.5. Nothing fitted takes part, so one matching serves every fold."""
    fused = clusters.consensus()
    outcomes = find_outcomes(truth, fused, min_score=0)
    return Examples(clusters, outcomes.found, outcomes.false, comparable_shapes(fused, truth)[1])
