"""Ranks each class's detections and matches them to the truth."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Boxes, Detections, Truth, id_order
from mmrsdet.errors import InputError
from mmrsdet.geometry import Shapes, Upright, candidate_pairs
from mmrsdet.scoring import kernels
from mmrsdet.scoring.kernels import THRESHOLDS, Integers

T = TypeVar("T")

NOTHING = -1
_BOXES_WORTH_THREADS = 50_000


@dataclass(frozen=True)
class ClassMatches:
    """One class's rows, detections best first, and the sets of columns of `kernels.match_pairs`.

    `matched`, `hit`, `taken` and `found` have a row for IoU and, if it was asked for, one for GIoU.
    """

    rows: Integers
    truth_rows: Integers
    counted: Integers
    matched: Integers
    hit: Integers
    truth_counted: Integers
    taken: Integers
    found: Integers


@dataclass(frozen=True)
class Outcomes:
    """Masks over the detections (`true`, `false`) and over the truth (`missed`).

    `found` is the row of the truth that each true detection took, and `NOTHING` for the others.
    """

    true: NDArray[np.bool_]
    false: NDArray[np.bool_]
    missed: NDArray[np.bool_]
    found: Integers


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
    image = _checked_images(detections, truth, "detections")
    truth_image = _checked_images(truth, truth, "truth")
    shapes, truth_shapes = comparable_shapes(detections, truth)
    score, truth_area = np.asarray(detections.score, np.float64), np.asarray(truth.area, np.float64)
    is_crowd, images = truth.crowd | truth.ignore, len(truth.image_ids)
    voc_threshold, is_voc_crowd = 0.5, is_crowd
    if not isinstance(shapes, Upright):
        # As in DOTA's devkit: a match must exceed 0.5, and a difficult box competes by its IoU.
        voc_threshold, is_voc_crowd = float(np.nextafter(0.5, 1)), truth.crowd
    # pycocotools breaks ties in score by image id, and then by place in the file.
    image_rank = np.empty(images, np.int32)
    by_id = sorted(range(images), key=lambda place: id_order(truth.image_ids[place]))
    image_rank[by_id] = np.arange(len(by_id))
    rows_of = _rows_by_class(detections.label, len(truth.classes))
    truth_rows_of = _rows_by_class(truth.label, len(truth.classes))
    kinds = 2 if giou else 1

    def match_class(label: int) -> T:
        rows, truth_rows = rows_of[label], truth_rows_of[label]
        rows = rows[np.argsort(image_rank[image[rows]], kind="stable")]
        rows = rows[np.argsort(-score[rows], kind="stable")]
        found, labelled, crowd = shapes[rows], truth_shapes[truth_rows], is_crowd[truth_rows]
        voc_crowd = is_voc_crowd[truth_rows]
        groups = image[rows], truth_image[truth_rows]
        cap = min(max_dets or len(rows), len(rows))
        counted = kernels.count_boxes(groups[0], found.area, cap, images)
        truth_counted = kernels.count_boxes(groups[1], truth_area[truth_rows], len(truth), images)
        truth_counted[crowd] = 0
        matched, hit = np.zeros((2, kinds, len(rows)), np.int64)
        taken = np.zeros((kinds, len(truth_rows)), np.int64)
        took = np.full((kinds, len(rows)), NOTHING)
        # GIoU is at most IoU, so pairs that fail the lowest threshold by IoU need no look.
        min_shares = THRESHOLDS[0], np.where(crowd, 0, THRESHOLDS[0])
        for ranks, boxes in candidate_pairs(found, labelled, groups, min_shares):
            within_cap = counted[ranks] != 0
            ranks, boxes = ranks[within_cap], boxes[within_cap]
            a, b = found[ranks], labelled[boxes]
            on_crowd = np.flatnonzero(crowd[boxes])
            for kind, overlaps in enumerate(a.iou_and_giou(b) if giou else [a.iou(b)]):
                voc_overlaps = overlaps
                if len(on_crowd):
                    overlaps = overlaps.copy()
                    overlaps[on_crowd] = a[on_crowd].share_inside(b[on_crowd])
                    voc_overlaps = np.where(voc_crowd[boxes], overlaps, voc_overlaps)
                kernels.match_pairs(
                    *(ranks, boxes, overlaps, voc_overlaps, voc_threshold, voc_crowd),
                    *(truth_counted, matched[kind], hit[kind], taken[kind], took[kind]),
                )
        return reduce(
            ClassMatches(rows, truth_rows, counted, matched, hit, truth_counted, taken, took)
        )

    return for_each_class(match_class, len(truth.classes), len(detections))


def comparable_shapes(detections: Boxes, truth: Boxes) -> tuple[Shapes, Shapes]:
    """The boxes of both. If either has only upright ones, the other's upright boxes serve."""
    if detections.oriented is None or truth.oriented is None:
        return Upright(detections.xywh), Upright(truth.xywh)
    return detections.oriented, truth.oriented


def best_first(detections: Detections, rows: Integers) -> Integers:
    """Equal scores keep their order."""
    return rows[np.argsort(-detections.score[rows], kind="stable")]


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
    classes = match(truth, detections.select(confident), max_dets, False, lambda matches: matches)
    renumbered = [replace(matches, rows=confident[matches.rows]) for matches in classes]
    return outcomes_of(renumbered, len(detections), len(truth))


def outcomes_of(classes: list[ClassMatches], detections: int, labels: int) -> Outcomes:
    false, missed = np.zeros(detections, bool), np.zeros(labels, bool)
    found = np.full(detections, NOTHING)
    for matches in classes:
        hits = np.flatnonzero(matches.hit[0] & 1)
        found[matches.rows[hits]] = matches.truth_rows[matches.found[0, hits]]
        false[matches.rows] = matches.counted & ~matches.matched[0] & 1
        missed[matches.truth_rows] = matches.truth_counted & ~matches.taken[0] & 1
    return Outcomes(found != NOTHING, false, missed, found)


def _checked_images(boxes: Boxes, truth: Truth, name: str) -> NDArray[np.int32]:
    """The kernels check no bounds."""
    for field, count in (("image", len(truth.image_ids)), ("label", len(truth.classes))):
        column = getattr(boxes, field)
        if len(column) and not 0 <= column.min() <= column.max() < count:
            row = np.flatnonzero((column < 0) | (column >= count))[0]
            raise InputError(
                f"{name}: entry {row} has {field} {column[row]}, but the truth has {count} "
                f"{field}s, numbered from 0."
            )
    return np.ascontiguousarray(boxes.image, np.int32)


def _rows_by_class(label: NDArray[np.int32], classes: int) -> list[Integers]:
    # NumPy sorts narrow integers by radix.
    label = label.astype(np.min_scalar_type(classes))
    rows = np.argsort(label, kind="stable")
    return np.split(rows, np.searchsorted(label[rows], np.arange(1, classes, dtype=label.dtype)))
