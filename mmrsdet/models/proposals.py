"""Choose an RPN's proposals, which are upright (N, 4) or oriented (N, 5)."""

from typing import Any

import torch
from mmengine.structures import InstanceData
from torch import Tensor

from mmrsdet.models.oriented.boxes import to_upright
from mmrsdet.ops.suppression import nms_by_group


def footprints(boxes: Tensor) -> Tensor:
    """The upright box that each one fills or spans."""
    return to_upright(boxes) if boxes.shape[-1] == 5 else boxes


def is_plain_nms(nms: dict, kind: str = "nms") -> bool:
    return nms.get("type", kind) == kind and not set(nms) - {"type", "iou_threshold"}


def best_proposals(boxes: Tensor, scores: Tensor, levels: Tensor, cfg: Any) -> InstanceData:
    """Without the small ones, and after suppression among the footprints of each level."""
    sides = boxes[:, 2:4] if boxes.shape[-1] == 5 else boxes[:, 2:] - boxes[:, :2]
    large = (sides > cfg.get("min_bbox_size", -1)).all(1).nonzero()[:, 0]
    boxes, scores = boxes[large], scores[large]
    kept = nms_by_group(footprints(boxes), scores, levels[large], cfg.nms.iou_threshold)
    kept = kept[: cfg.max_per_img]
    return InstanceData(bboxes=boxes[kept], scores=scores[kept], labels=torch.zeros_like(kept))
