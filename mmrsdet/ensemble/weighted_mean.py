"""The rule of Körez et al. (ISPRS IJGI 9(6):370, 2020), and the fit of its coefficients."""

import math

import msgspec
import numpy as np

from mmrsdet.annotations.arrays import Detections
from mmrsdet.ensemble.clusters import Clusters
from mmrsdet.ensemble.examples import Examples, TooLittleData
from mmrsdet.errors import InputError

LONE_THRESHOLD = 0.5
MIN_EXAMPLES = 10


class PaperRule(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="method", tag="paper"
):
    """Boxes and scores are weighted means over the models present (equations 2 to 6)."""

    weights: dict[str, float]
    # A box that no other model confirms is kept if it scores above this.
    lone_threshold: float = LONE_THRESHOLD

    def __post_init__(self) -> None:
        check_weights(self.weights)
        if not 0 <= self.lone_threshold <= 1:
            raise InputError(f"the lone-box threshold must be in [0, 1], not {self.lone_threshold}")

    def fuse(self, clusters: Clusters) -> Detections:
        fused = clusters.average(self.weights)
        return fused.select(
            (clusters.present.sum(axis=1) > 1) | (fused.score > self.lone_threshold)
        )


def check_weights(weights: dict[str, float]) -> None:
    if len(weights) < 2:
        raise InputError(f"an ensemble needs two or more models, but got {list(weights)}")
    for name, weight in weights.items():
        if not 0 <= weight < math.inf:
            raise InputError(
                f"the weight of {name!r} is {weight}; weights must be finite and not negative"
            )
    if not any(weights.values()):
        raise InputError("all weights are zero; give at least one model a positive weight")


def fit_paper(examples: Examples, lone_threshold: float = LONE_THRESHOLD) -> PaperRule:
    """The weights that bring fused corners closest to the true ones (equations 7 to 10).

    Only clusters that found an object and hold every model count. A model that detected nothing
    is left out of that, and gets weight 0.
    """
    from scipy.optimize import nnls  # Slow to import, and applying a rule does not need it.

    clusters = examples.clusters
    active = clusters.present.any(axis=0)
    complete = examples.hit & clusters.present[:, active].all(axis=1)
    if complete.sum() < MIN_EXAMPLES:
        raise TooLittleData("paper", complete.sum(), MIN_EXAMPLES, "objects that all models found")
    shapes, truth = clusters.boxes.shapes, examples[complete].true_shapes
    members = clusters.members[complete][:, active]
    errors = np.column_stack([shapes[rows].corner_offsets(truth).ravel() for rows in members.T])
    errors /= np.linalg.norm(errors) or 1
    # As the weights sum to 1, the fused error is errors @ k. Minimising its length on the simplex
    # is this non-negative least squares problem, up to scale. The tiny ridge shares the weight
    # evenly among copies of a model.
    system = np.vstack([errors, 1e-5 * np.eye(active.sum()), np.ones(active.sum())])
    wanted = np.zeros(len(system))
    wanted[-1] = 1
    weights = np.zeros(len(clusters.names))
    weights[active] = nnls(system, wanted)[0]
    weights /= weights.sum()
    return PaperRule(dict(zip(clusters.names, weights.tolist(), strict=True)), lone_threshold)


def hand_set_weights(names: list[str]) -> dict[str, dict[str, float]]:
    """Equal weights and, for three models, the rest of the seven experiments in Table 1."""
    rows = {"equal weights": dict.fromkeys(names, 1.0)}
    if len(names) == 3:
        experiments = [(2, 1, 1), (1, 2, 1), (1, 1, 2), (2, 2, 1), (2, 1, 2), (1, 2, 2)]
        for number, weights in enumerate(experiments, 2):
            rows[f"experiment {number}"] = dict(zip(names, map(float, weights), strict=True))
    return rows
