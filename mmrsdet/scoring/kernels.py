"""The compiled loops: matching one class's detections, and integrating its curves.

COCO repeats greedy matching for ten thresholds and four sizes. Here each such run is a *column*,
one bit of an integer, so a single pass over the detections serves them all. Bit
`10 * size + threshold` follows pycocotools, and bit 40 follows Pascal VOC at 0.5.

The constants live in this file because Numba's cache notices changes to no other.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers
from numpy.typing import NDArray

from mmrsdet.jit import kernel

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

trailing_zeros: Any = numbers.trailing_zeros

# Built as in pycocotools and the VOC tools, down to the last bit.
THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
VOC07_RECALLS = np.linspace(0, 1, 11)
AREA_RANGES = np.array([[0, 1e10], [0, 32**2], [32**2, 96**2], [96**2, 1e10]])

VOC_COLUMN = 40
VOC_BIT = 1 << VOC_COLUMN
EVERY_COLUMN = 2 * VOC_BIT - 1
_FIRST_OF_EACH_SIZE = 1 | 1 << 10 | 1 << 20 | 1 << 30


@kernel(nogil=True)
def _columns_of_area(area: float) -> int:
    columns = VOC_BIT
    for size in range(4):
        if AREA_RANGES[size, 0] <= area <= AREA_RANGES[size, 1]:
            columns |= 0x3FF << 10 * size
    return columns


@kernel(nogil=True)
def _columns_of_overlap(overlap: float) -> int:
    passed = 0
    for threshold in range(10):
        passed += overlap >= THRESHOLDS[threshold]
    return ((1 << passed) - 1) * _FIRST_OF_EACH_SIZE


@kernel(nogil=True)
def count_boxes(image: NDArray[np.int32], area: Floats, cap: int, images: int) -> Integers:
    """The columns in which each box counts: by its size, and none past `cap` of its image."""
    counted, seen = np.zeros(len(image), np.int64), np.zeros(images, np.int64)
    for box in range(len(image)):
        seen[image[box]] += 1
        if seen[image[box]] <= cap:
            counted[box] = _columns_of_area(area[box])
    return counted


@kernel(nogil=True)
def match_pairs(
    ranks: Integers,
    boxes: Integers,
    overlaps: Floats,
    voc_overlaps: Floats,
    voc_threshold: float,
    voc_crowd: NDArray[np.bool_],
    truth_counted: Integers,
    matched: Integers,
    hit: Integers,
    taken: Integers,
    found: Integers,
) -> None:
    """Let each detection, best first, take a box of the truth. This knows no geometry.

    Pair n joins detection `ranks[n]` to `boxes[n]` with `overlaps[n]`, and `ranks` is sorted. A box
    that counts nowhere is a crowd. VOC's column has overlaps, a threshold and crowds of its own.
    `matched`, `hit` and `taken` gain sets of columns: where a detection took any box, where it took
    one that counts, and where a box was taken. `found` gains the box of each hit in column 0.
    """
    passes = np.empty(len(ranks), np.int64)
    stop = 0
    while stop < len(ranks):
        start, rank = stop, ranks[stop]
        # VOC offers a detection only its closest box, the first of equals, taken or not.
        closest = -1
        while stop < len(ranks) and ranks[stop] == rank:
            passes[stop] = _columns_of_overlap(overlaps[stop])
            if voc_overlaps[stop] >= voc_threshold:
                if voc_crowd[boxes[stop]]:
                    passes[stop] |= VOC_BIT
                elif closest < 0 or (
                    (voc_overlaps[stop], boxes[closest]) > (voc_overlaps[closest], boxes[stop])
                ):
                    closest = stop
            stop += 1
        if closest >= 0:
            passes[closest] |= VOC_BIT

        # COCO offers the closest free box, the last of equals: first among those that count.
        wanted = EVERY_COLUMN
        for counting in (True, False):
            while True:
                best, best_columns = -1, 0
                for n in range(start, stop):
                    columns = wanted & passes[n] & ~taken[boxes[n]]
                    if counting:
                        columns &= truth_counted[boxes[n]]
                    if columns and (
                        best < 0 or (overlaps[n], boxes[n]) > (overlaps[best], boxes[best])
                    ):
                        best, best_columns = n, columns
                if best < 0:
                    break
                wanted &= ~best_columns
                if truth_counted[boxes[best]]:
                    taken[boxes[best]] |= best_columns
                if counting and best_columns & 1:
                    found[rank] = boxes[best]
            if counting:
                hit[rank] = EVERY_COLUMN & ~wanted
        matched[rank] = EVERY_COLUMN & ~wanted


@kernel(nogil=True, error_model="numpy")
def integrate_class(
    counted: Integers,
    matched: Integers,
    hit: Integers,
    truth_counted: Integers,
    precision: Floats,
    recall: Floats,
    voc_ap: Floats,
) -> None:
    """Fill `precision[column, 101]`, `recall[column]` and VOC's all-point and 11-point AP.

    Takes the output of `match_pairs` for one kind of overlap. Without truth a column is NaN.
    """
    total = np.zeros(5, np.int64)
    for box in range(len(truth_counted)):
        for size in range(5):
            total[size] += truth_counted[box] >> 10 * size & 1
    of_size = np.zeros(5, np.int64)
    excused = np.zeros(VOC_COLUMN + 1, np.int64)
    hits = np.zeros(VOC_COLUMN + 1, np.int64)
    at_hit = np.empty((VOC_COLUMN + 1, len(truth_counted) + 1))
    for rank in range(len(counted)):
        for size in range(5):
            of_size[size] += counted[rank] >> 10 * size & 1
        columns = matched[rank] & (counted[rank] | hit[rank])
        while columns:
            column = trailing_zeros(columns)
            columns &= columns - 1
            excused[column] += counted[rank] >> column & 1
            if hit[rank] >> column & 1:
                hits[column] += 1
                false = of_size[column // 10] - excused[column]
                at_hit[column, hits[column]] = hits[column] / (hits[column] + false)

    for column in range(VOC_COLUMN + 1):
        boxes, found, curve = total[column // 10], hits[column], at_hit[column]
        if boxes == 0:
            continue
        curve[0] = area = 0.0
        for n in range(found, 0, -1):
            area += curve[n]
            curve[n - 1] = max(curve[n - 1], curve[n])
        if column < VOC_COLUMN:
            recall[column] = found / boxes
            for point in range(len(RECALLS)):
                n = _hits_to_reach(RECALLS[point], boxes)
                precision[column, point] = curve[n] if n <= found else 0.0
        else:
            voc_ap[0], voc_ap[1] = area / boxes, 0.0
            for point in range(len(VOC07_RECALLS)):
                n = _hits_to_reach(VOC07_RECALLS[point], boxes)
                voc_ap[1] += curve[n] if n <= found else 0.0
            voc_ap[1] /= len(VOC07_RECALLS)


@kernel(nogil=True, error_model="numpy")
def _hits_to_reach(recall: float, boxes: int) -> int:
    """The least n with n / boxes >= recall, as floating point sees it."""
    n = max(int(recall * boxes) - 1, 0)
    while n / boxes < recall:
        n += 1
    return n


@kernel(nogil=True, error_model="numpy")
def resample_class(
    image: NDArray[np.int32],
    counted: Integers,
    matched: Integers,
    hit: Integers,
    truth_image: NDArray[np.int32],
    truth_counted: Integers,
    copies: NDArray[np.uint16],
    ap: Floats,
) -> None:
    """Add to `ap[12, resample]` the AP at each threshold, and VOC's two, over all sizes.

    A resample holds `copies[image, resample]` of each image. This is `integrate_class` turned
    inside out, with the resamples in the innermost loops, where they vectorise: count everything,
    then walk from the weakest detection up, taking it away again.
    """
    lanes = range(copies.shape[1])
    # Along the first axis come the ten thresholds and then VOC, or else COCO and then VOC.
    total, seen = np.zeros((2, len(lanes))), np.zeros((2, len(lanes)))
    hits, excused = np.zeros((11, len(lanes))), np.zeros((11, len(lanes)))
    envelope = np.zeros((11, len(lanes)))
    for box in range(len(truth_counted)):
        for voc in range(2):
            if truth_counted[box] >> VOC_COLUMN * voc & 1:
                _add(total[voc], copies[truth_image[box]], 1.0)

    for step in range(2 * len(counted)):
        backwards = step >= len(counted)
        rank = 2 * len(counted) - 1 - step if backwards else step
        weight, sign = copies[image[rank]], -1.0 if backwards else 1.0
        columns = matched[rank] & (0x3FF | VOC_BIT)
        while columns:
            column = trailing_zeros(columns)
            columns &= columns - 1
            row, voc = min(column, 10), int(column == VOC_COLUMN)
            if hit[rank] >> column & 1:
                if backwards:
                    found, best = hits[row], envelope[row]
                    for n in lanes:
                        false = seen[voc, n] - excused[row, n]
                        best[n] = max(best[n], found[n] / max(found[n] + false, 1.0))
                    _add_points(ap[row + voc], best, found, weight, total[voc], 10 if voc else 100)
                    if voc:
                        for n in lanes:
                            ap[row, n] += best[n] * weight[n]
                _add(hits[row], weight, sign)
            if counted[rank] >> column & 1:
                _add(excused[row], weight, sign)
        for voc in range(2):
            if counted[rank] >> VOC_COLUMN * voc & 1:
                _add(seen[voc], weight, sign)

    # Recall 0 takes the highest precision of all.
    for n in lanes:
        for row in range(10):
            ap[row, n] = (ap[row, n] + envelope[row, n]) / 101 if total[0, n] else np.nan
        ap[10, n] /= total[1, n]
        ap[11, n] = (ap[11, n] + envelope[10, n]) / 11 if total[1, n] else np.nan


@kernel(nogil=True, inline="always")
def _add(sums: Floats, weight: NDArray[np.uint16], sign: float) -> None:
    for n in range(len(sums)):
        sums[n] += sign * weight[n]


@kernel(nogil=True, error_model="numpy")
def _add_points(
    ap: Floats, best: Floats, found: Floats, weight: NDArray[np.uint16], total: Floats, steps: int
) -> None:
    """Credit `best` once for each recall point that the last `weight` of `found` hits pass."""
    spacing = 1 / steps
    for n in range(len(ap)):
        before, after = (found[n] - weight[n]) / total[n], found[n] / total[n]
        first, last = np.rint(before * steps), np.rint(after * steps)
        ap[n] += best[n] * (last - (last * spacing > after) - first + (first * spacing > before))
