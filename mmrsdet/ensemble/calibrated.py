"""A fusion that learns how far to trust each model, their agreement, and the rest of the image.

AP is highest when detections are ranked by their chance of counting as hits. That chance is taken
in two parts, each a logistic regression: that a cluster is an object at all, and the share of the
IoU thresholds 0.50:0.95 that its box then clears.
"""

import math
from dataclasses import replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Detections
from mmrsdet.ensemble.clusters import Clusters
from mmrsdet.ensemble.examples import Examples, TooLittleData
from mmrsdet.ensemble.offsets import fit_offsets, without_offsets
from mmrsdet.ensemble.weighted_mean import check_weights
from mmrsdet.errors import InputError
from mmrsdet.geometry.shapes import Floats
from mmrsdet.jit import kernel
from mmrsdet.scoring.offsets import Offset

MIN_EXAMPLES = 20
MAX_SCORE_POWER = 4.0
# A normal prior on each coefficient, with a standard deviation of about 3.
RIDGE = 0.1
# Keeps the logits of the scores 0 and 1 finite. Saved rules depend on it.
_SCORE_MARGIN = 1e-3
# The log of the ratio of sides beyond which a size is no odder. Saved rules depend on it too.
_MAX_ODDNESS = 2.0


class Trust(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One model's coefficients, in the order of `_evidence`."""

    present: float
    score: float
    logit: float
    agreement: float


class Logistic(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    bias: float
    models: dict[str, Trust]
    # The coefficients of `_context`. Files before version 3 have none.
    company: float = 0.0
    odd_size: float = 0.0

    def __call__(self, evidence: Floats, context: Floats, names: list[str]) -> Floats:
        slopes = np.ravel([msgspec.structs.astuple(self.models[name]) for name in names])
        return _sigmoid(evidence @ slopes + self.bias + context @ (self.company, self.odd_size))


class CalibratedRule(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="method", tag="calibrated"
):
    """A member's box counts `weight * score**score_power`; the score is `found * tight`."""

    weights: dict[str, float]
    score_power: float
    found: Logistic
    tight: Logistic
    offsets: dict[str, Offset] = {}

    def __post_init__(self) -> None:
        check_weights(self.weights)
        if not set(self.weights) == set(self.found.models) == set(self.tight.models):
            raise InputError("weights, found and tight must name the same models")
        if strangers := self.offsets.keys() - self.weights.keys():
            raise InputError(f"offsets names {min(strangers)!r}, which has no weight")
        if not 0 <= self.score_power < math.inf:
            raise InputError(f"score_power must be 0 or more, not {self.score_power}")

    def fuse(self, clusters: Clusters) -> Detections:
        """An image's clusters of a class must all be there, as each is judged by the others."""
        inputs = _evidence(clusters), _context(clusters), clusters.names
        boxes = without_offsets(clusters, self.offsets).average(self.weights, self.score_power)
        return replace(boxes, score=self.found(*inputs) * self.tight(*inputs))


def fit_calibrated(examples: Examples) -> CalibratedRule:
    hit = examples.hit
    if hit.sum() < MIN_EXAMPLES:
        raise TooLittleData("calibrated", hit.sum(), MIN_EXAMPLES, "detected objects")
    hits, names = examples[hit], examples.clusters.names
    offsets = fit_offsets(hits)
    hits = replace(hits, clusters=without_offsets(hits.clusters, offsets))
    weights, score_power = _fit_boxes(hits)
    overlap = hits.clusters.average(weights, score_power).shapes.iou(hits.true_shapes)
    # The staircase of ten thresholds, smoothed.
    cleared = np.clip((overlap - 0.475) / 0.5, 0, 1)
    evidence = np.hstack([_evidence(examples.clusters), _context(examples.clusters)])
    judged = hit | examples.false
    return CalibratedRule(
        weights,
        score_power,
        found=_fit_logistic(evidence[judged], hit[judged].astype(float), names),
        tight=_fit_logistic(evidence[hit], cleared, names),
        offsets=offsets,
    )


def _evidence(clusters: Clusters) -> Floats:
    """Four columns a model, as in `Trust`. They are never negative, and 0 where it is absent."""
    score = clusters.scores
    odds = (score + _SCORE_MARGIN) / (1 - score + _SCORE_MARGIN)
    logit = np.log(odds * (1 + _SCORE_MARGIN) / _SCORE_MARGIN)
    # Divided by 4, a logit changes as fast as its score does at 0.5, so one ridge suits both.
    columns = np.stack([clusters.present, score, logit / 4, clusters.agreement], axis=2)
    return columns.reshape(len(clusters), 4 * len(clusters.names))


def _context(clusters: Clusters) -> Floats:
    """Two columns, from the other clusters of the image and class: how much company a cluster
    has, from 0 to 1, and that times how far its size lies from theirs.

    Seen from above, objects come in groups, and those of one image have one scale. A detector
    judges each box on its own, and so knows neither.
    """
    # An absent member takes the last entry, 0.
    log_sides = np.log(np.append(clusters.boxes.shapes.area.clip(1), 1)) / 2
    return _compare_with_company(
        clusters.image, clusters.label, clusters.members, clusters.scores, log_sides
    )


@kernel()
def _compare_with_company(
    image: NDArray[np.int32],
    label: NDArray[np.int32],
    members: NDArray[np.int32],
    scores: Floats,
    log_sides: Floats,
) -> Floats:
    count, models = members.shape
    # Squared, so that many faint clusters do not pass for one sure one.
    weight, size, context = np.empty(count), np.empty(count), np.empty((count, 2))
    start, weights, sizes = 0, 0.0, 0.0
    for row in range(count):
        score, log_side, present = 0.0, 0.0, 0
        for model in range(models):
            score += scores[row, model]
            log_side += log_sides[members[row, model]]
            present += members[row, model] >= 0
        weight[row], size[row] = (score / models) ** 2, log_side / present
        weights, sizes = weights + weight[row], sizes + weight[row] * size[row]
        if row + 1 == count or image[row + 1] != image[row] or label[row + 1] != label[row]:
            for own in range(start, row + 1):
                others = weights - weight[own]
                oddness = min(abs(weights * size[own] - sizes), _MAX_ODDNESS * others)
                context[own, 0], context[own, 1] = others / (others + 1), oddness / (others + 1)
            start, weights, sizes = row + 1, 0.0, 0.0
    return context


def _fit_logistic(evidence: Floats, target: Floats, names: list[str]) -> Logistic:
    """Ridge logistic regression in which a higher score or more agreement never counts against."""
    from scipy.optimize import minimize  # Slow to import, and applying a rule does not need it.

    mean, spread = evidence.mean(axis=0), evidence.std(axis=0) + 0.01
    standard = (evidence - mean) / spread
    ridge = RIDGE / spread**2

    def loss(parameters: Floats) -> tuple[float, Floats]:
        bias, slopes = parameters[0], parameters[1:]
        logit = standard @ slopes + bias
        error = _sigmoid(logit) - target
        softplus = np.maximum(logit, 0) + np.log1p(np.exp(-abs(logit)))
        value = softplus.sum() - target @ logit + ridge @ slopes**2 / 2
        return value, np.r_[error.sum(), error @ standard + ridge * slopes]

    free, rising = (None, None), (0, None)
    bounds = [(-30, 30), *[free, rising, rising, rising] * len(names), free, (None, 0)]
    best = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
    slopes = best[1:] / spread
    trusts = [Trust(*row) for row in slopes[:-2].reshape(-1, 4).tolist()]
    bias = float(best[0] - mean @ slopes)
    return Logistic(bias, dict(zip(names, trusts, strict=True)), *slopes[-2:].tolist())


def _fit_boxes(hits: Examples) -> tuple[dict[str, float], float]:
    """The weights and score power with the highest IoU. Unlike squared pixels, IoU lets neither
    large objects nor a few bad boxes decide."""
    from scipy.optimize import minimize

    names, active = hits.clusters.names, hits.clusters.present.any(axis=0)

    def unpack(parameters: Floats) -> tuple[dict[str, float], float]:
        weights = np.exp(parameters[1:]) * active
        weights /= weights.sum()
        return dict(zip(names, weights.tolist(), strict=True)), float(parameters[0])

    # Without evidence, stay with equal weights and boxes counted by their scores.
    start = np.r_[1.0, np.zeros(len(names))]

    def loss(parameters: Floats) -> float:
        fused = hits.clusters.average(*unpack(parameters))
        prior = 0.01 * ((parameters - start) ** 2).sum()
        return prior - fused.shapes.iou(hits.true_shapes).sum()

    bounds = [(0, MAX_SCORE_POWER), *[(-10, 10)] * len(names)]
    # A wide step for the gradient looks past the kinks of IoU.
    return unpack(minimize(loss, start, method="L-BFGS-B", bounds=bounds, options={"eps": 1e-3}).x)


def _sigmoid(logit: Floats) -> Floats:
    return 1 / (1 + np.exp(-logit.clip(-700, 700)))
