"""What is wrong with each false detection, as in TIDE (Bolya et al., ECCV 2020, section 2.2)."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Detections, Truth
from mmrsdet.geometry import candidate_pairs
from mmrsdet.scoring.kernels import THRESHOLDS, Floats, Integers
from mmrsdet.scoring.matching import NOTHING, Outcomes, comparable_shapes

MATCH_IOU = THRESHOLDS[0]
BACKGROUND_IOU = 0.1


class Kind(IntEnum):
    CLASS = 0
    PLACE = 1
    BOTH = 2
    DUPLICATE = 3
    BACKGROUND = 4
    MISS = 5

    @property
    def word(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Errors:
    # Of each detection; `NOTHING` unless it is false.
    kind: NDArray[np.int8]
    # The row of the truth that each error of class or place was meant for, or `NOTHING`.
    meant: Integers
    # The labels that no detection took, nor was meant for.
    unfound: NDArray[np.bool_]


def find_errors(truth: Truth, detections: Detections, outcomes: Outcomes) -> Errors:
    false = np.flatnonzero(outcomes.false)
    (own_iou, other_iou), (own, other) = _closest_objects(truth, detections.select(false))
    # The first that holds decides.
    tests = {
        Kind.PLACE: (own_iou >= BACKGROUND_IOU) & (own_iou <= MATCH_IOU),
        Kind.CLASS: other_iou >= MATCH_IOU,
        Kind.DUPLICATE: own_iou >= MATCH_IOU,
        Kind.BACKGROUND: other_iou <= BACKGROUND_IOU,
    }
    kind, meant = np.full(len(detections), NOTHING, np.int8), np.full(len(detections), NOTHING)
    kind[false] = np.select(list(tests.values()), list(tests), Kind.BOTH)
    meant[false] = np.select([tests[Kind.PLACE], tests[Kind.CLASS]], [own, other], NOTHING)
    unfound = outcomes.missed.copy()
    unfound[meant[meant != NOTHING]] = False
    return Errors(kind, meant, unfound)


def _closest_objects(truth: Truth, detections: Detections) -> tuple[Floats, Integers]:
    """The highest IoU, and the first row with it, as [own or other class, detection]."""
    objects = np.flatnonzero(~(truth.crowd | truth.ignore))
    found, labelled = comparable_shapes(detections, truth)
    labelled = labelled[objects]
    best, closest = np.zeros(2 * len(found)), np.full(2 * len(found), len(truth))
    groups, shares = (detections.image, truth.image[objects]), (BACKGROUND_IOU, BACKGROUND_IOU)
    for rows, boxes in candidate_pairs(found, labelled, groups, shares):
        iou, boxes = found[rows].iou(labelled[boxes]), objects[boxes]
        cells = rows + len(found) * (detections.label[rows] != truth.label[boxes])
        np.maximum.at(best, cells, iou)
        is_best = iou == best[cells]
        np.minimum.at(closest, cells[is_best], boxes[is_best])
    return best.reshape(2, -1), closest.reshape(2, -1)
