"""Non-maximum suppression, hard and soft."""

import math

import numpy as np
import torch
import torchvision
from torch import Tensor

from mmrsdet.jit import kernel
from mmrsdet.ops.numba_support import as_array
from mmrsdet.ops.overlaps import box_columns, iou_with

SOFT_METHODS = ("naive", "linear", "gaussian")


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Indices of the boxes (x1, y1, x2, y2) that survive, best first."""
    if boxes.device.type != "cpu":
        return torchvision.ops.nms(boxes.float(), scores.float(), iou_threshold)
    order = scores.argsort(descending=True, stable=True)
    return order[torch.from_numpy(_survivors(box_columns(boxes[order]), np.float32(iou_threshold)))]


def nms_by_group(boxes: Tensor, scores: Tensor, groups: Tensor, iou_threshold: float) -> Tensor:
    """`nms`, where boxes of different groups never suppress each other."""
    if boxes.device.type != "cpu":
        return torchvision.ops.batched_nms(boxes.float(), scores.float(), groups, iou_threshold)
    survives = torch.zeros(len(boxes), dtype=torch.bool)
    for group in groups.unique():
        members = (groups == group).nonzero()[:, 0]
        survives[members[nms(boxes[members], scores[members], iou_threshold)]] = True
    kept = survives.nonzero()[:, 0]
    return kept[scores[kept].argsort(descending=True, stable=True)]


def soft_nms(
    boxes: Tensor, scores: Tensor, iou_threshold: float, sigma: float, min_score: float, method: str
) -> tuple[Tensor, Tensor]:
    """Soft-NMS (Bodla et al., 2017): the indices kept, best first, and their lowered scores.

    It is sequential, so it runs on the CPU for every device, as mmcv's does.
    """
    lowered = scores.detach().to("cpu", torch.float32, copy=True)
    settings = np.float32(iou_threshold), sigma, np.float32(min_score), SOFT_METHODS.index(method)
    kept = torch.from_numpy(_lower_scores(box_columns(boxes.cpu()), as_array(lowered), *settings))
    return kept.to(scores.device), lowered[kept].to(scores)


@kernel()
def _survivors(columns: np.ndarray, iou_threshold: np.float32) -> np.ndarray:
    count = columns.shape[1]
    worst_overlap = np.zeros(count, np.float32)
    overlaps = np.empty(count, np.float32)
    for box in range(count):
        if worst_overlap[box] <= iou_threshold:
            later = worst_overlap[box + 1 :]
            iou_with(columns[:, box], columns, box + 1, overlaps[: len(later)], np.float32(1e-30))
            for other in range(len(later)):
                later[other] = max(later[other], overlaps[other])
    return worst_overlap <= iou_threshold


@kernel()
def _lower_scores(
    columns: np.ndarray,
    scores: np.ndarray,
    iou_threshold: np.float32,
    sigma: float,
    min_score: np.float32,
    method: int,
) -> np.ndarray:
    waiting = np.arange(len(scores))
    kept = []
    overlaps = np.empty(len(scores), np.float32)
    while len(waiting):
        best = waiting[scores[waiting].argmax()]
        kept.append(best)
        iou_with(columns[:, best], columns, 0, overlaps, np.float32(1e-30))
        waiting = waiting[waiting != best]
        for box in waiting:
            if method == 2:
                scores[box] *= math.exp(-(overlaps[box] ** 2) / sigma)
            elif overlaps[box] >= iou_threshold:
                scores[box] *= 1 - overlaps[box] if method == 1 else 0
        waiting = waiting[scores[waiting] >= min_score]
    return np.array(kept, np.int64)
