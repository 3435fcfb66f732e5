"""Precision and recall against the score, and the score that parts objects from the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmrsdet.annotations.arrays import Detections, Truth
from mmrsdet.scoring.kernels import Floats
from mmrsdet.scoring.matching import ClassMatches, match

# With fewer objects than this, a class's own best threshold is mostly luck.
MIN_OBJECTS = 20


@dataclass(frozen=True)
class Tally:
    """The hits and false alarms at IoU 0.5, best first, and how many objects there are."""

    score: Floats
    hit: NDArray[np.bool_]
    objects: int

    @classmethod
    def of(cls, matches: ClassMatches, detections: Detections) -> "Tally":
        hit, false = matches.hit[0] & 1, matches.counted & ~matches.matched[0] & 1
        counts = (hit | false) == 1
        objects = int((matches.truth_counted & 1).sum())
        return cls(detections.score[matches.rows[counts]], hit[counts] == 1, objects)

    @classmethod
    def join(cls, parts: Sequence["Tally"]) -> "Tally":
        score = np.concatenate([np.empty(0), *(part.score for part in parts)])
        hit = np.concatenate([np.empty(0, bool), *(part.hit for part in parts)])
        order = np.argsort(-score, kind="stable")
        return cls(score[order], hit[order], sum(part.objects for part in parts))

    def rates(self, thresholds: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """As in `rates`, of the detections that score at least each threshold."""
        kept = np.searchsorted(-self.score, np.negative(thresholds), side="right")
        return rates(np.r_[0, self.hit.cumsum()][kept], kept, self.objects)

    def best_threshold(self) -> float:
        """Halfway between the last score kept and the next, so that neither is a close call."""
        f1 = rates(self.hit.cumsum(), np.arange(1, len(self.hit) + 1), self.objects)[2]
        # No threshold parts equal scores.
        f1[:-1][self.score[:-1] == self.score[1:]] = 0
        last = int(f1.argmax())
        return float(self.score[last : last + 2].mean())


def rates(hits: ArrayLike, kept: ArrayLike, objects: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """Precision, recall and F1. What would divide by 0 is NaN."""
    with np.errstate(invalid="ignore"):
        f1 = 2 * np.divide(hits, np.add(kept, objects))
        return np.divide(hits, kept), np.divide(hits, objects), f1


def best_thresholds(truth: Truth, detections: Detections) -> list[float] | None:
    """For each class, the threshold with the best F1 at IoU 0.5. None if nothing was found.

    A class with few objects, or none found, takes the best threshold for all classes together.
    """
    tallies = match(truth, detections, None, False, lambda matches: Tally.of(matches, detections))
    return choose_thresholds(tallies, Tally.join(tallies))


def choose_thresholds(classes: Sequence[Tally], together: Tally) -> list[float] | None:
    if not together.hit.any():
        return None
    shared = together.best_threshold()
    return [
        tally.best_threshold() if tally.objects >= MIN_OBJECTS and tally.hit.any() else shared
        for tally in classes
    ]
