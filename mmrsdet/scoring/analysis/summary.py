"""All that is known of one model's errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Boxes, Detections, Truth
from mmrsdet.scoring.analysis.confusion import confusion_matrix, taken_for_others
from mmrsdet.scoring.analysis.costs import find_costs
from mmrsdet.scoring.analysis.kinds import Errors, Kind, find_errors
from mmrsdet.scoring.kernels import Floats, Integers
from mmrsdet.scoring.matching import (
    NOTHING,
    Outcomes,
    best_first,
    comparable_shapes,
    match,
    outcomes_of,
)
from mmrsdet.scoring.offsets import Offset, measure_offset
from mmrsdet.scoring.scores import mean_over_classes
from mmrsdet.scoring.thresholds import Tally, choose_thresholds, rates

# For a model that finds nothing, and so has no best threshold.
_ANY_THRESHOLD = 0.5


@dataclass(frozen=True)
class Analysis:
    """Why one model errs: what each kind of error costs, its thresholds and its confusions.

    The costs take in every detection; the rest, those from their class's threshold up.
    """

    #: The labels.
    truth: Truth
    #: The model's boxes.
    detections: Detections
    errors: Errors
    #: Each class's AP50.
    class_ap50: Floats
    #: As `costs`, with a value for each class.
    class_costs: dict[str, Floats]
    tallies: list[Tally]
    # All classes as one.
    tally: Tally
    #: The least score that counts, for each class.
    thresholds: Floats
    #: The one threshold for all classes, if the caller set it.
    min_score: float | None
    outcomes: Outcomes
    # As in `taken_for_others`.
    confused: Integers

    @property
    def ap50(self) -> float:
        """The mean AP50 over the classes, as a fraction."""
        return float(mean_over_classes(self.class_ap50))

    @property
    def costs(self) -> dict[str, float]:
        """The AP50 that mending each kind of error alone would gain, as a fraction."""
        return {name: float(mean_over_classes(gain)) for name, gain in self.class_costs.items()}

    @property
    def counts(self) -> dict[str, int]:
        """How many errors there are of each kind, at any score."""
        counts = np.bincount(self.errors.kind[self.errors.kind != NOTHING], minlength=len(Kind))
        counts[Kind.MISS] = self.errors.unfound.sum()
        return {kind.word: int(counts[kind]) for kind in Kind}

    @cached_property
    def offset(self) -> Offset | None:
        """The move (`x`, `y`) and `scale` that would fit the hits better; None if none would."""
        drawn, true = comparable_shapes(self.detections, self.truth)
        hits = np.flatnonzero(self.outcomes.true)
        return measure_offset(drawn[hits], true[self.outcomes.found[hits]])

    @cached_property
    def confusion(self) -> Integers:
        """Counts as `[labelled class, detected class]`. The last of each is the background."""
        return confusion_matrix(self.truth, self.detections, self.outcomes, self.confused)

    @cached_property
    def at_thresholds(self) -> dict[str, NDArray[np.number]]:
        """Counts and rates for each class, and last for all together."""
        matrix = self.confusion
        counts = matrix.diagonal(), matrix.sum(axis=0), matrix.sum(axis=1), self._miscounted()
        hits, kept, objects, miscounted = (np.r_[n[:-1], n[:-1].sum()] for n in counts)
        precision, recall, f1 = rates(hits, kept, objects)
        total = np.where(objects > 0, objects, np.nan)
        return {
            "objects": objects,
            "detections": kept,
            "precision": precision,
            "recall": recall,
            "f1": f1,
            "count_error": (kept - objects) / total,
            "count_error_by_image": miscounted / total,
        }

    @cached_property
    def by_image(self) -> Integers:
        """Hits, false alarms and misses, as [image, 3]."""
        outcomes, found = self.outcomes, self.detections.image
        images = found[outcomes.true], found[outcomes.false], self.truth.image[outcomes.missed]
        return np.column_stack(
            [np.bincount(i, minlength=len(self.truth.image_ids)) for i in images]
        )

    @property
    def worst_images(self) -> Integers:
        """The images that have errors, those with the most first."""
        wrong = self.by_image[:, 1:].sum(axis=1)
        return np.argsort(-wrong, kind="stable")[: np.count_nonzero(wrong)]

    @property
    def unlabelled(self) -> Integers:
        """The rows of the confident detections with no label near, best first."""
        alone = self.outcomes.false & (self.errors.kind == Kind.BACKGROUND)
        return best_first(self.detections, np.flatnonzero(alone))

    @property
    def other_class(self) -> Integers:
        """The rows of the confident detections on a missed object of another class, best first."""
        return best_first(self.detections, np.flatnonzero(self.confused != NOTHING))

    @property
    def unfound(self) -> Integers:
        """The rows of the labels that nothing finds. The more often a class is found, the more
        likely it is that the label is at fault, so such classes come first."""
        rows = np.flatnonzero(self.errors.unfound)
        recall = self.at_thresholds["recall"][self.truth.label[rows]]
        return rows[np.argsort(-recall, kind="stable")]

    def _miscounted(self) -> Integers:
        """By class, the sum over images of how far the count is off, in either direction."""
        columns = len(self.truth.classes) + 1

        def cells(boxes: Boxes, mask: NDArray[np.bool_]) -> Integers:
            return boxes.image[mask].astype(np.int64) * columns + boxes.label[mask]

        extra = cells(self.detections, self.outcomes.false)
        lacking = cells(self.truth, self.outcomes.missed)
        cell, at = np.unique(np.r_[extra, lacking], return_inverse=True)
        surplus = np.bincount(at, np.repeat([1, -1], [len(extra), len(lacking)]))
        return np.bincount(cell % columns, abs(surplus), columns).astype(np.int64)


def analyse(
    truth: Truth,
    detections: Detections,
    *,
    min_score: float | None = None,
    max_dets: int | None = None,
) -> Analysis:
    """Sort a model's errors at IoU 0.5 into kinds, and measure what each kind costs.

    Without `min_score`, each class takes the threshold with its best F1. `max_dets` is as for
    `evaluate`.
    """
    classes = match(truth, detections, max_dets, False, lambda matches: matches)
    outcomes = outcomes_of(classes, len(detections), len(truth))
    errors = find_errors(truth, detections, outcomes)
    ap50, costs = find_costs(truth, detections, classes, outcomes, errors)
    tallies = [Tally.of(matches, detections) for matches in classes]
    tally = Tally.join(tallies)
    if min_score is None:
        thresholds = np.array(choose_thresholds(tallies, tally) or [_ANY_THRESHOLD] * len(classes))
    else:
        thresholds = np.full(len(classes), min_score)
    kept = _without(outcomes, detections.score < thresholds[detections.label])
    confused = taken_for_others(truth, detections, kept)
    return Analysis(
        *(truth, detections, errors, ap50, costs, tallies, tally),
        *(thresholds, min_score, kept, confused),
    )


def _without(outcomes: Outcomes, weak: NDArray[np.bool_]) -> Outcomes:
    """Matching goes best first, so dropping a class's weakest detections changes no other."""
    missed = outcomes.missed.copy()
    missed[outcomes.found[outcomes.true & weak]] = True
    found = np.where(weak, NOTHING, outcomes.found)
    return Outcomes(outcomes.true & ~weak, outcomes.false & ~weak, missed, found)
