"""The AP50 that each class would have if one kind of error were mended, and no other."""

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Detections, Truth
from mmrsdet.scoring import kernels
from mmrsdet.scoring.analysis.kinds import Errors, Kind
from mmrsdet.scoring.kernels import RECALLS, Floats
from mmrsdet.scoring.matching import NOTHING, ClassMatches, Outcomes, best_first, for_each_class

# The six kinds, and then TIDE's two sums.
COSTS = (*(kind.word for kind in Kind), "false_positives", "false_negatives")


def find_costs(
    truth: Truth,
    detections: Detections,
    classes: list[ClassMatches],
    outcomes: Outcomes,
    errors: Errors,
) -> tuple[Floats, dict[str, Floats]]:
    """Each class's AP50, and its gain from each of `COSTS`. NaN for a class with no objects."""
    becomes_hit = _mendable(detections, outcomes, errors)
    renamed = np.flatnonzero(becomes_hit & (errors.kind == Kind.CLASS))
    new_label = truth.label[errors.meant[renamed]]

    def mended_aps(label: int) -> list[float]:
        matches = classes[label]
        objects = int((matches.truth_counted & 1).sum())
        if not objects:
            return [np.nan] * (len(COSTS) + 1)
        rows = matches.rows[outcomes.true[matches.rows] | outcomes.false[matches.rows]]
        hit, kind = outcomes.true[rows], errors.kind[rows]
        arrivals = renamed[new_label == label]
        relabelled = best_first(detections, np.r_[rows[kind != Kind.CLASS], arrivals])
        moved = becomes_hit[rows] & (kind == Kind.PLACE)
        return [
            _ap(hit, objects),
            _ap(outcomes.true[relabelled] | (errors.kind[relabelled] == Kind.CLASS), objects),
            _ap((hit | moved)[moved | (kind != Kind.PLACE)], objects),
            *(_ap(hit[kind != k], objects) for k in (Kind.BOTH, Kind.DUPLICATE, Kind.BACKGROUND)),
            _ap(hit, objects - errors.unfound[matches.truth_rows].sum()),
            _ap(hit[hit], objects),
            _ap(hit, hit.sum()),
        ]

    aps = for_each_class(mended_aps, len(classes), len(detections))
    ap, *mended = np.reshape(aps, (-1, len(COSTS) + 1)).T
    return ap, {name: better - ap for name, better in zip(COSTS, mended, strict=True)}


def _mendable(detections: Detections, outcomes: Outcomes, errors: Errors) -> NDArray[np.bool_]:
    """Of the errors meant for a missed object, the best becomes a hit. Mending drops the others."""
    rows = np.flatnonzero(errors.meant != NOTHING)
    rows = best_first(detections, rows[outcomes.missed[errors.meant[rows]]])
    chosen = np.zeros(len(errors.meant), bool)
    chosen[rows[np.unique(errors.meant[rows], return_index=True)[1]]] = True
    return chosen


def _ap(hit: NDArray[np.bool_], objects: int) -> float:
    """Of detections best first. Where mending leaves no objects, nothing is left to get wrong."""
    if not objects:
        return 1.0
    columns, hits = kernels.VOC_COLUMN, hit.astype(np.int64)
    precision = np.empty((columns, len(RECALLS)))
    kernels.integrate_class(
        *(np.ones(len(hits), np.int64), hits, hits, np.ones(objects, np.int64)),
        *(precision, np.empty(columns), np.empty(2)),
    )
    return float(precision[0].mean())
