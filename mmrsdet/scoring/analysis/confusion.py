"""Which class each object was taken for."""

from dataclasses import replace

import numpy as np

from mmrsdet.annotations.arrays import Detections, Truth
from mmrsdet.scoring.kernels import Integers
from mmrsdet.scoring.matching import NOTHING, Outcomes, find_outcomes


def taken_for_others(truth: Truth, detections: Detections, outcomes: Outcomes) -> Integers:
    """For each detection, the missed object of another class that it lies on, or `NOTHING`.

    The hits keep their objects, so the matrix's diagonal is what precision and recall count.
    """
    false, missed = np.flatnonzero(outcomes.false), np.flatnonzero(outcomes.missed)
    second = find_outcomes(
        replace(truth.select(missed), label=np.zeros(len(missed), np.int32)),
        replace(detections.select(false), label=np.zeros(len(false), np.int32)),
        min_score=-np.inf,
    )
    objects = np.full(len(detections), NOTHING)
    objects[false[second.true]] = missed[second.found[second.true]]
    return objects


def confusion_matrix(
    truth: Truth, detections: Detections, outcomes: Outcomes, confused: Integers
) -> Integers:
    """Counts as [labelled class, detected class]. The last row and column are the background."""
    background = len(truth.classes)
    rows = np.flatnonzero(outcomes.true | outcomes.false)
    objects = np.where(outcomes.true[rows], outcomes.found[rows], confused[rows])
    alone = outcomes.missed.copy()
    alone[objects[objects != NOTHING]] = False
    matrix = np.zeros((background + 1, background + 1), np.int64)
    np.add.at(matrix, (np.r_[truth.label, background][objects], detections.label[rows]), 1)
    np.add.at(matrix[:, background], truth.label[alone], 1)
    return matrix
