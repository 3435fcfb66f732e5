"""Grouping of the boxes that different models drew around one object."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Detections
from mmrsdet.errors import InputError
from mmrsdet.jit import kernel

ABSENT = -1
IOU_THRESHOLD = 0.5
# Detectors' outputs stay far below this, even before NMS. Beyond it, time would grow as the square.
MAX_NEIGHBOURS = 10_000


@dataclass(frozen=True)
class Clusters:
    """One row a cluster. `members[c, m]` is the row in `boxes` of model `names[m]`, or `ABSENT`."""

    names: list[str]
    image: NDArray[np.int32]
    label: NDArray[np.int32]
    members: NDArray[np.int32]
    # Every model's detections, as x, y, width, height and score.
    boxes: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> "Clusters":
        return replace(
            self, image=self.image[rows], label=self.label[rows], members=self.members[rows]
        )

    @property
    def present(self) -> NDArray[np.bool_]:
        return self.members != ABSENT

    @property
    def scores(self) -> NDArray[np.float64]:
        """Each model's score in each cluster; 0 where it is absent."""
        return np.where(self.present, self.boxes[self.members, 4], 0.0)

    @property
    def agreement(self) -> NDArray[np.float64]:
        """The mean IoU of each model's box with the other models', the absent ones counting 0."""
        return _agreement(self.members, self.boxes)

    def average(self, weights: Mapping[str, float], score_power: float = 0.0) -> Detections:
        """Each cluster's mean box and score, a member counting `weight * score**score_power`."""
        in_order = np.array([weights[name] for name in self.names], float)
        xywh, score = _average(self.members, self.boxes, in_order, float(score_power))
        return Detections(self.image, self.label, xywh, score)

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
    models = [detections[name] for name in names]
    image = np.concatenate([model.image for model in models])
    label = np.concatenate([model.label for model in models])
    boxes = np.empty((len(image), 5))
    np.concatenate([model.xywh for model in models], out=boxes[:, :4])
    np.concatenate([model.score for model in models], out=boxes[:, 4])
    owner = np.arange(len(models)).repeat([len(model) for model in models])
    invalid = _first_invalid(boxes)
    if invalid != ABSENT:
        raise InputError(
            f"model {names[owner[invalid]]!r} has the box {boxes[invalid, :4].tolist()} with score "
            f"{boxes[invalid, 4]}. Fusion needs finite boxes with no negative side, and scores in "
            "[0, 1]: convert percentages or logits first."
        )
    group = (image.astype(np.int64) << 32) | label
    seeds, members = _cluster(group, group.argsort(), boxes, owner, len(models), iou_threshold)
    return Clusters(names, image[seeds], label[seeds], members, boxes)


def check_iou_threshold(threshold: float) -> None:
    if not 0 < threshold < 1:
        raise InputError(f"the IoU threshold must lie between 0 and 1, not {threshold}")


@kernel()
def _first_invalid(boxes: NDArray[np.float64]) -> int:
    for row, (x, y, width, height, score) in enumerate(boxes):
        # Clipping to the image leaves some detectors' slivers slightly inside out.
        if not (
            np.isfinite(x + y + width * height) and min(width, height) > -1 and 0 <= score <= 1
        ):
            return row
    return ABSENT


@kernel(inline="always")
def _overlap(boxes: NDArray[np.float64], a: int, b: int) -> float:
    """IoU of two rows. A box and its copy give exactly 1, even if they have no area."""
    ax, ay, aw, ah = boxes[a, 0], boxes[a, 1], boxes[a, 2], boxes[a, 3]
    bx, by, bw, bh = boxes[b, 0], boxes[b, 1], boxes[b, 2], boxes[b, 3]
    if ax == bx and ay == by and aw == bw and ah == bh:
        return 1.0
    width = min(ax + aw, bx + bw) - max(ax, bx)
    height = min(ay + ah, by + bh) - max(ay, by)
    if width <= 0 or height <= 0:
        return 0.0
    return min(width * height / (aw * ah + bw * bh - width * height), 1.0)


@kernel()
def _cluster(
    group: NDArray[np.int64],
    by_group: NDArray[np.intp],
    boxes: NDArray[np.float64],
    owner: NDArray[np.intp],
    models: int,
    threshold: float,
) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    seeds = np.empty(len(boxes), np.intp)
    members = np.empty((len(boxes), models), np.int32)
    found = start = 0
    for end in range(1, len(boxes) + 1):
        if end == len(boxes) or group[by_group[end]] != group[by_group[start]]:
            ranked = _rank(by_group[start:end], boxes)
            found += _cluster_group(ranked, boxes, owner, threshold, seeds[found:], members[found:])
            start = end
    return seeds[:found], members[:found]


@kernel()
def _rank(rows: NDArray[np.intp], boxes: NDArray[np.float64]) -> NDArray[np.intp]:
    keys = [(-boxes[i, 4], boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3], i) for i in rows]
    keys.sort()
    return np.array([key[5] for key in keys])


@kernel()
def _cluster_group(
    ranked: NDArray[np.intp],
    boxes: NDArray[np.float64],
    owner: NDArray[np.intp],
    threshold: float,
    seeds: NDArray[np.intp],
    members: NDArray[np.int32],
) -> int:
    """Write one group's clusters to the start of `seeds` and `members`, and count them."""
    count = len(ranked)
    # The index: top left corners in horizontal strips, sorted by x within each strip.
    strip_height = 2 * abs(boxes[ranked, 3].mean()) + 1
    corners = [(boxes[i, 1] // strip_height, boxes[i, 0], rank) for rank, i in enumerate(ranked)]
    corners.sort()
    # To overlap a seed enough, a box must start within this many of the seed's sides from it.
    reach_back, reach_ahead = (1 - threshold) / threshold + 1e-6, 1 - threshold + 1e-6

    taken = np.zeros(count, np.bool_)
    best_rank = np.empty(members.shape[1], np.intp)
    best_overlap = np.empty(members.shape[1])
    found = visited = 0
    for seed_rank, seed in enumerate(ranked):
        if taken[seed_rank]:
            continue
        best_rank[:] = ABSENT
        best_overlap[:] = threshold
        x, y = boxes[seed, 0], boxes[seed, 1]
        width, height = max(boxes[seed, 2], 0.0), max(boxes[seed, 3], 0.0)
        left, right = x - reach_back * width, x + reach_ahead * width
        last_strip = (y + reach_ahead * height) // strip_height
        at = _seek(corners, (y - reach_back * height) // strip_height, left)
        while at < count and corners[at][0] <= last_strip:
            strip, corner_x, rank = corners[at]
            if corner_x < left:
                at = _seek(corners, strip, left)
            elif corner_x > right:
                at = _seek(corners, strip, np.inf)
            else:
                at += 1
                visited += 1
                model = owner[ranked[rank]]
                if taken[rank] or model == owner[seed]:
                    continue
                iou = _overlap(boxes, seed, ranked[rank])
                best = best_overlap[model]
                if iou > best or (iou == best and rank < best_rank[model]):
                    best_overlap[model], best_rank[model] = iou, rank
        best_rank[owner[seed]] = seed_rank
        for model, chosen in enumerate(best_rank):
            members[found, model] = ABSENT if chosen == ABSENT else ranked[chosen]
            if chosen != ABSENT:
                taken[chosen] = True
        seeds[found] = seed
        found += 1
        if visited > MAX_NEIGHBOURS * (found + MAX_NEIGHBOURS):
            raise InputError(
                "over 10,000 boxes of one class lie on top of each other. "
                "Apply NMS to each model's boxes before fusing them."
            )
    return found


@kernel(inline="always")
def _seek(corners: list[tuple[float, float, int]], strip: float, x: float) -> int:
    """The first corner at or after `x` in `strip`, or else in a later strip."""
    low, high = 0, len(corners)
    while low < high:
        middle = (low + high) // 2
        if corners[middle][:2] < (strip, x):
            low = middle + 1
        else:
            high = middle
    return low


@kernel()
def _average(
    members: NDArray[np.int32],
    boxes: NDArray[np.float64],
    weights: NDArray[np.float64],
    score_power: float,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    xywh, score = np.empty((len(members), 4)), np.empty(len(members))
    weights = weights / weights.max()
    rows, votes = np.empty(len(weights), np.intp), np.empty(len(weights))
    for cluster in range(len(members)):
        size, total = 0, 0.0
        for model in range(len(weights)):
            row = members[cluster, model]
            if row != ABSENT:
                rows[size], votes[size] = row, weights[model]
                if score_power:
                    votes[size] *= boxes[row, 4] ** score_power
                total += votes[size]
                size += 1
        for voter in range(size):
            votes[voter] = votes[voter] / total if total else 1 / size
        for column in range(5):
            mean, low, high = 0.0, np.inf, -np.inf
            for voter in range(size):
                value = boxes[rows[voter], column]
                mean += votes[voter] * value
                low, high = min(low, value), max(high, value)
            # Rounding must neither move a box that all agree on nor lift a score above 1.
            mean = min(max(mean, low), high)
            if column < 4:
                xywh[cluster, column] = mean
            else:
                score[cluster] = mean
    return xywh, score


@kernel()
def _agreement(members: NDArray[np.int32], boxes: NDArray[np.float64]) -> NDArray[np.float64]:
    agreement = np.zeros(members.shape)
    models = members.shape[1]
    for cluster, rows in enumerate(members):
        for a in range(models):
            for b in range(a):
                if rows[a] != ABSENT and rows[b] != ABSENT:
                    share = _overlap(boxes, rows[a], rows[b]) / (models - 1)
                    agreement[cluster, a] += share
                    agreement[cluster, b] += share
    return agreement
