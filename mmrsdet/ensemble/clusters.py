"""Grouping of the boxes that different models drew around one object."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Detections
from mmrsdet.errors import InputError
from mmrsdet.geometry import Shapes, candidate_pairs
from mmrsdet.geometry.shapes import Floats, Rows, weighted_mean
from mmrsdet.jit import kernel

ABSENT = -1
IOU_THRESHOLD = 0.5
# Detectors' outputs stay far below this, even before NMS. Beyond it, time would grow as the square.
MAX_NEIGHBOURS = 10_000


@dataclass(frozen=True)
class Clusters:
    """One row a cluster, sorted by image and class.

    `members[c, m]` is the row in `boxes` of model `names[m]`, or `ABSENT`.
    """

    names: list[str]
    image: NDArray[np.int32]
    label: NDArray[np.int32]
    members: NDArray[np.int32]
    # Every model's detections, and the model of each.
    boxes: Detections
    owner: Rows

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> "Clusters":
        return replace(
            self, image=self.image[rows], label=self.label[rows], members=self.members[rows]
        )

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        return self.members != ABSENT

    @cached_property
    def scores(self) -> Floats:
        """Each model's score in each cluster; 0 where it is absent."""
        return np.append(self.boxes.score, 0.0).take(self.members)

    @property
    def agreement(self) -> Floats:
        """The mean IoU of each model's box with the other models', the absent ones counting 0."""
        a, b = _fellows(self.members)
        shares = _overlaps(self.boxes.shapes, a, b) / max(len(self.names) - 1, 1)
        sums = np.bincount(np.append(a, b), np.append(shares, shares), len(self.boxes) + 1)
        return np.asarray(sums, float).take(self.members)

    def average(self, weights: Mapping[str, float], score_power: float = 0.0) -> Detections:
        """Each cluster's mean box and score, a member counting `weight * score**score_power`."""
        in_order = np.array([weights[name] for name in self.names], float)
        cells = np.flatnonzero(self.present)
        cluster, rows = cells // len(self.names), self.members.take(cells).astype(np.intp)
        scores = self.boxes.score[rows]
        votes = (in_order / in_order.max())[self.owner[rows]] * scores**score_power
        score = weighted_mean(scores[:, None], cluster, votes)[:, 0]
        shapes = self.boxes.shapes[rows].mean(cluster, votes)
        return Detections.of(shapes, score, self.label, self.image)

    def consensus(self) -> Detections:
        """Boxes averaged by score, and the plain mean of the scores, an absent model's being 0."""
        boxes = self.average(dict.fromkeys(self.names, 1.0), score_power=1)
        return replace(boxes, score=self.scores.mean(axis=1))


def find_clusters(detections: Mapping[str, Detections], iou_threshold: float) -> Clusters:
    """Cluster each image and class greedily.

    The best-scoring free box seeds a cluster, and takes from each other model the free box that
    overlaps it most, if by more than `iou_threshold`. Equal scores are ordered by position and then
    by model name, so neither the order of the models nor that of their rows matters.
    """
    check_iou_threshold(iou_threshold)
    names = sorted(detections)
    boxes = Detections.join([detections[name] for name in names])
    owner = np.arange(len(names)).repeat([len(detections[name]) for name in names])
    _refuse_bad_numbers(boxes, owner, names)
    ranked, group = _rank(boxes)
    shapes, model = boxes.shapes[ranked], owner[ranked]

    # Until the end, a box goes by its rank. Each starts as the seed of a cluster of its own.
    members = np.full((len(boxes), len(names)), ABSENT, np.int32)
    members[np.arange(len(boxes)), model] = np.arange(len(boxes))
    taken = np.zeros(len(boxes), bool)
    shares = iou_threshold, iou_threshold
    for seeds, others in candidate_pairs(shapes, shapes, (group, group), shares, skip=taken):
        if (seeds[MAX_NEIGHBOURS:] == seeds[:-MAX_NEIGHBOURS]).any():
            raise InputError(
                f"over {MAX_NEIGHBOURS:,} boxes of one class lie on top of each other. "
                "Apply NMS to each model's boxes before fusing them."
            )
        seeds, others = _free_pairs(seeds, others, model, taken)
        overlaps = _overlaps(shapes, seeds, others)
        _take_closest(seeds, others, overlaps, iou_threshold, model, members, taken)
    seeds = np.flatnonzero(~taken)
    rows = ranked[seeds]
    members = np.append(ranked, ABSENT).astype(np.int32).take(members.take(seeds, axis=0))
    return Clusters(names, boxes.image[rows], boxes.label[rows], members, boxes, owner)


def check_iou_threshold(threshold: float) -> None:
    if not 0 < threshold < 1:
        raise InputError(f"the IoU threshold must lie between 0 and 1, not {threshold}")


def _refuse_bad_numbers(boxes: Detections, owner: Rows, names: list[str]) -> None:
    x, y, width, height = boxes.xywh.T
    with np.errstate(all="ignore"):
        finite = np.isfinite(x + y + width * height)
    # Clipping to the image leaves some detectors' slivers slightly inside out.
    good = finite & (np.minimum(width, height) > -1) & (boxes.score >= 0) & (boxes.score <= 1)
    if not good.all():
        row = good.argmin()
        raise InputError(
            f"model {names[owner[row]]!r} has the box {boxes.xywh[row].tolist()} with score "
            f"{boxes.score[row]}. Fusion needs finite boxes with no negative side, and scores in "
            "[0, 1]: convert percentages or logits first."
        )


def _rank(boxes: Detections) -> tuple[Rows, Rows]:
    """The rows by image and class and then best first, and a number for each one's group."""
    key = (boxes.image.astype(np.int64) << 32) | boxes.label
    ranked = np.lexsort((-boxes.score, key))
    key, score = key[ranked], boxes.score[ranked]
    same_group = key[1:] == key[:-1]
    ties = np.flatnonzero(same_group & (score[1:] == score[:-1]))
    if len(ties):
        # Sorting all rows by position too would take several times as long.
        tied = np.union1d(ties, ties + 1)
        position = boxes.shapes[ranked[tied]].numbers.T[::-1]
        ranked[tied] = ranked[tied[np.lexsort((*position, -score[tied], key[tied]))]]
    group = np.zeros(len(key), np.intp)
    group[1:] = np.cumsum(~same_group)
    return ranked, group


def _overlaps(shapes: Shapes, rows: Rows, other_rows: Rows) -> Floats:
    """IoU, in which a box and its copy give exactly 1, even if they have no area."""
    a, b = shapes[rows], shapes[other_rows]
    overlaps = np.minimum(a.iou(b), 1.0)
    alike = np.flatnonzero(a.numbers[:, 0] == b.numbers[:, 0])
    if len(alike):
        overlaps[alike[(a.numbers[alike] == b.numbers[alike]).all(axis=1)]] = 1
    return overlaps


@kernel()
def _fellows(members: NDArray[np.int32]) -> tuple[Rows, Rows]:
    """The rows of every two members of a cluster, the later model's first."""
    models = members.shape[1]
    pairs, count = np.empty((2, len(members) * models * (models - 1) // 2), np.intp), 0
    for cluster in range(len(members)):
        for a in range(models):
            for b in range(a):
                pairs[0, count], pairs[1, count] = members[cluster, a], members[cluster, b]
                count += min(members[cluster, a], members[cluster, b]) != ABSENT
    return pairs[0, :count], pairs[1, :count]


@kernel()
def _free_pairs(
    seeds: NDArray[np.intp], others: NDArray[np.intp], owner: Rows, taken: NDArray[np.bool_]
) -> tuple[Rows, Rows]:
    """The pairs in which a free box could take a weaker, free box of another model."""
    pairs, count = np.empty((2, len(seeds)), np.intp), 0
    for n in range(len(seeds)):
        seed, other = seeds[n], others[n]
        pairs[0, count], pairs[1, count] = seed, other
        count += (other > seed) & (owner[other] != owner[seed]) & ~(taken[seed] | taken[other])
    return pairs[0, :count], pairs[1, :count]


@kernel()
def _take_closest(
    seeds: NDArray[np.intp],
    others: NDArray[np.intp],
    overlaps: Floats,
    threshold: float,
    owner: NDArray[np.intp],
    members: NDArray[np.int32],
    taken: NDArray[np.bool_],
) -> None:
    """Let each free seed take the closest free box of each model, the first of equals.

    Pair n joins `seeds[n]`, which are sorted, to `others[n]`. This knows no geometry.
    """
    best = np.empty(members.shape[1])
    for n in range(len(seeds)):
        seed, other = seeds[n], others[n]
        if taken[seed]:
            continue
        if n == 0 or seed != seeds[n - 1]:
            best[:] = threshold
        model = owner[other]
        held = members[seed, model]
        closer = overlaps[n] > best[model] or (overlaps[n] == best[model] and other < held)
        if closer and not taken[other]:
            if held != ABSENT:
                taken[held] = False
            best[model], members[seed, model], taken[other] = overlaps[n], other, True
