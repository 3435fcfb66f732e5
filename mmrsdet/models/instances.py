"""One image's predictions, between mmdet's form and flat arrays."""

from typing import Any

import numpy as np
import torch
from mmengine.structures import InstanceData

from mmrsdet.annotations.arrays import Detections
from mmrsdet.geometry import Shapes, from_rows, to_rows


def to_shapes(boxes: Any) -> Shapes:
    """From a tensor, an array, a list of rows, or one of mmdet's box types."""
    rows = getattr(boxes, "tensor", boxes)
    if isinstance(rows, torch.Tensor):
        rows = rows.cpu().double().numpy(force=True)
    return from_rows(rows)


def to_detections(instances: Any) -> Detections:
    """From `InstanceData`, or the dict that a metric gets for it."""
    return Detections.of(
        to_shapes(instances["bboxes"]),
        instances["scores"].cpu().double().numpy(force=True),
        instances["labels"].numpy(force=True),
    )


def to_instances(detections: Detections, device: torch.device) -> InstanceData:
    """With the best boxes first."""
    ranked = detections.select(np.argsort(-detections.score, kind="stable"))
    return InstanceData(
        bboxes=torch.as_tensor(to_rows(ranked.shapes), dtype=torch.float32, device=device),
        scores=torch.as_tensor(ranked.score, dtype=torch.float32, device=device),
        labels=torch.as_tensor(ranked.label, dtype=torch.int64, device=device),
    )
