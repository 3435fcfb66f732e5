"""Non-maximum suppression, hard and soft."""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor

from mmrsdet.jit import kernel
from mmrsdet.ops.dispatch import Operator, cpu_operator
from mmrsdet.ops.numba_support import as_array
from mmrsdet.ops.overlaps import box_columns, iou_with

SOFT_METHODS = ("naive", "linear", "gaussian")


@Operator
def nms(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Indices of the boxes (x1, y1, x2, y2) that survive, best first."""
    return torchvision.ops.nms(boxes.float(), scores.float(), iou_threshold)


@nms.kernel("cpu")
def _nms(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    order = scores.argsort(descending=True, stable=True)
    return order[torch.from_numpy(_survivors(box_columns(boxes[order]), np.float32(iou_threshold)))]


@Operator
def nms_by_group(boxes: Tensor, scores: Tensor, groups: Tensor, iou_threshold: float) -> Tensor:
    """`nms`, where boxes of different groups never suppress each other."""
    # Each group moves to a place of its own. The added 0 serves when there are no boxes.
    corners = F.pad(boxes.float().flatten(), (0, 1))
    apart = boxes.float() + groups[:, None] * (corners.max() - corners.min() + 1)
    return torchvision.ops.nms(apart, scores.float(), iou_threshold)


@nms_by_group.kernel("cpu")
def _nms_by_group(boxes: Tensor, scores: Tensor, groups: Tensor, iou_threshold: float) -> Tensor:
    order = scores.argsort(descending=True, stable=True)
    columns, groups_in_order = box_columns(boxes[order]), as_array(groups[order])
    survives = np.zeros(len(order), bool)
    for group in np.unique(groups_in_order):
        members = groups_in_order == group
        survives[members] = _survivors(columns.compress(members, 1), np.float32(iou_threshold))
    return order[torch.from_numpy(survives)]


@nms.fake
@nms_by_group.fake
def some_indices(boxes: Tensor, *settings: Any) -> Tensor:
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.long)


def soft_nms(
    boxes: Tensor, scores: Tensor, iou_threshold: float, sigma: float, min_score: float, method: str
) -> tuple[Tensor, Tensor]:
    """Soft-NMS (Bodla et al., 2017): the indices kept, best first, and their lowered scores.

    It is sequential, so it runs on the CPU for every device, as mmcv's does. Its loop depends on
    the data, which plain torch cannot record, so a graph holds it as `mmrsdet::soft_nms`.
    """
    on_host = boxes.detach().cpu(), scores.detach().cpu()
    kept, lowered = _soft_nms(*on_host, iou_threshold, sigma, min_score, SOFT_METHODS.index(method))
    return kept.to(scores.device), lowered.to(scores)


@cpu_operator
def _soft_nms(
    boxes: Tensor, scores: Tensor, iou_threshold: float, sigma: float, min_score: float, method: int
) -> tuple[Tensor, Tensor]:
    lowered = scores.to(torch.float32, copy=True)
    settings = np.float32(iou_threshold), sigma, np.float32(min_score), method
    kept = torch.from_numpy(_lower_scores(box_columns(boxes), as_array(lowered), *settings))
    return kept, lowered[kept]


@_soft_nms.fake
def _some_indices_and_scores(boxes: Tensor, *settings: Any) -> tuple[Tensor, Tensor]:
    kept = some_indices(boxes)
    return kept, torch.empty_like(kept, dtype=torch.float32)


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
