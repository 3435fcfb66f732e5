"""The score from which each class's detections are worth reporting."""

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Detections, Truth
from mmrsdet.scoring.kernels import Floats
from mmrsdet.scoring.matching import ClassMatches, match

# With fewer objects than this, a class's own best threshold is mostly luck.
MIN_OBJECTS = 20


def best_thresholds(truth: Truth, detections: Detections) -> list[float] | None:
    """For each class, the threshold with the best F1 at IoU 0.5. None if nothing was found.

    A class with few objects, or none found, takes the best threshold for all classes together.
    """

    def tally(matches: ClassMatches) -> tuple[Floats, NDArray[np.bool_], int]:
        hit, false = matches.hit[0] & 1, matches.counted & ~matches.matched[0] & 1
        counts = (hit | false) == 1
        objects = int((matches.truth_counted & 1).sum())
        return detections.score[matches.rows[counts]], hit[counts] == 1, objects

    classes = match(truth, detections, None, False, tally)
    if not any(hit.any() for _, hit, _ in classes):
        return None
    scores, hits, objects = zip(*classes, strict=True)
    shared = _best_threshold(np.concatenate(scores), np.concatenate(hits), sum(objects))
    return [
        _best_threshold(score, hit, count) if count >= MIN_OBJECTS and hit.any() else shared
        for score, hit, count in classes
    ]


def _best_threshold(score: Floats, hit: NDArray[np.bool_], objects: int) -> float:
    """Halfway between the last score kept and the next, so that neither is a close call."""
    order = np.argsort(-score, kind="stable")
    score = score[order]
    f1 = 2 * hit[order].cumsum() / (np.arange(1, len(score) + 1) + objects)
    # No threshold parts equal scores.
    f1[:-1][score[:-1] == score[1:]] = 0
    last = int(f1.argmax())
    return float(score[last : last + 2].mean())
