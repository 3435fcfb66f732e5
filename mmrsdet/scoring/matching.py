"""Ranks each class's detections and matches them to the truth."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Boxes, Detections, Truth, id_order
from mmrsdet.errors import InputError
from mmrsdet.scoring import kernels
from mmrsdet.scoring.kernels import Floats, Integers

T = TypeVar("T")

_BOXES_WORTH_THREADS = 50_000


@dataclass(frozen=True)
class ClassMatches:
    """One class's rows, detections best first, and the sets of columns of `kernels.match_class`."""

    rows: Integers
    truth_rows: Integers
    counted: Integers
    matched: Integers
    hit: Integers
    truth_counted: Integers
    taken: Integers


@dataclass(frozen=True)
class Outcomes:
    """Masks over the detections (`true`, `false`) and over the truth (`missed`)."""

    true: NDArray[np.bool_]
    false: NDArray[np.bool_]
    missed: NDArray[np.bool_]


def match(
    truth: Truth,
    detections: Detections,
    max_dets: int | None,
    giou: bool,
    reduce: Callable[[ClassMatches], T],
) -> list[T]:
    """Match class by class. `reduce` runs while a class's arrays are still in the CPU's cache."""
    if max_dets is not None and max_dets < 1:
        raise InputError(f"The detection cap is {max_dets}. Give 1 or more, or none.")
    image, xywh = _checked(detections, truth, "detections")
    truth_image, truth_xywh = _checked(truth, truth, "truth")
    score = np.asarray(detections.score, np.float64)
    truth_area = np.ascontiguousarray(truth.area, np.float64)
    centre = np.where(truth.crowd | truth.ignore, -np.inf, truth_xywh[:, 0] + truth_xywh[:, 2] / 2)
    # pycocotools breaks ties in score by image id, and then by place in the file.
    image_rank = np.empty(len(truth.image_ids), np.int32)
    by_id = sorted(range(len(image_rank)), key=lambda place: id_order(truth.image_ids[place]))
    image_rank[by_id] = np.arange(len(by_id))
    rows_of = _rows_by_class(detections.label, len(truth.classes))
    truth_rows_of = _rows_by_class(truth.label, len(truth.classes))
    kinds = 2 if giou else 1

    def match_class(label: int) -> T:
        rows, truth_rows = rows_of[label], truth_rows_of[label]
        rows = rows[np.argsort(image_rank[image[rows]], kind="stable")]
        rows = rows[_stable_argsort(-score[rows])]
        truth_rows = truth_rows[np.argsort(centre[truth_rows])]
        truth_rows = truth_rows[_stable_argsort(truth_image[truth_rows])]
        columns = (
            np.zeros(len(rows), np.int64),
            np.zeros((kinds, len(rows)), np.int64),
            np.zeros((kinds, len(rows)), np.int64),
            np.zeros(len(truth_rows), np.int64),
            np.zeros((kinds, len(truth_rows)), np.int64),
        )
        kernels.match_class(
            rows,
            image,
            xywh,
            truth_rows,
            truth_image,
            truth_xywh,
            truth_area,
            centre,
            len(image_rank),
            min(max_dets or len(rows), len(rows)),
            kinds,
            *columns,
        )
        return reduce(ClassMatches(rows, truth_rows, *columns))

    return for_each_class(match_class, len(truth.classes), len(detections))


def for_each_class(work: Callable[[int], T], classes: int, boxes: int) -> list[T]:
    if boxes < _BOXES_WORTH_THREADS:
        return [work(label) for label in range(classes)]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
        return list(threads.map(work, range(classes)))


def find_outcomes(
    truth: Truth, detections: Detections, *, min_score: float = 0.5, max_dets: int | None = None
) -> Outcomes:
    """Hits, false alarms and misses at IoU 0.5. Detections on a crowd or too weak are neither."""
    confident = np.flatnonzero(detections.score >= min_score)
    true, false = np.zeros((2, len(detections)), bool)
    missed = np.zeros(len(truth), bool)

    def record(matches: ClassMatches) -> None:
        true[confident[matches.rows]] = matches.hit[0] & 1
        false[confident[matches.rows]] = matches.counted & ~matches.matched[0] & 1
        missed[matches.truth_rows] = matches.truth_counted & ~matches.taken[0] & 1

    match(truth, detections.select(confident), max_dets, False, record)
    return Outcomes(true, false, missed)


def _checked(boxes: Boxes, truth: Truth, name: str) -> tuple[NDArray[np.int32], Floats]:
    """The columns as the kernels need them, for those check no bounds."""
    for field, count in (("image", len(truth.image_ids)), ("label", len(truth.classes))):
        column = getattr(boxes, field)
        if len(column) and not 0 <= column.min() <= column.max() < count:
            row = np.flatnonzero((column < 0) | (column >= count))[0]
            raise InputError(
                f"{name}: entry {row} has {field} {column[row]}, but the truth has {count} "
                f"{field}s, numbered from 0."
            )
    return np.ascontiguousarray(boxes.image, np.int32), np.ascontiguousarray(boxes.xywh, np.float64)


def _rows_by_class(label: NDArray[np.int32], classes: int) -> list[Integers]:
    # NumPy sorts narrow integers by radix.
    label = label.astype(np.min_scalar_type(classes))
    rows = np.argsort(label, kind="stable")
    return np.split(rows, np.searchsorted(label[rows], np.arange(1, classes, dtype=label.dtype)))


def _stable_argsort(values: NDArray[Any]) -> Integers:
    """As `np.argsort(kind="stable")`, but through the vectorised sort, which is far faster.

    Each value's last bits give way to its position. That leaves the values so nearly in order
    that the stable sort finishes in linear time.
    """
    bits = (values + 0.0).view(np.int64)  # Adding zero also makes -0.0 equal to 0.0.
    keys = bits ^ (bits >> 63 & np.iinfo(np.int64).max)
    position_bits = (1 << len(values).bit_length()) - 1
    order = np.sort(keys & ~position_bits | np.arange(len(values))) & position_bits
    return order[np.argsort(keys[order], kind="stable")]
