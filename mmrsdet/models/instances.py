"""One image's predictions, between mmdet's form and flat arrays."""

from typing import Any

import numpy as np
import torch
from mmengine.structures import InstanceData

from mmrsdet.annotations.arrays import Detections
from mmrsdet.errors import InputError
from mmrsdet.geometry import Oriented, Quadrilaterals, Shapes, Upright
from mmrsdet.geometry.shapes import Floats

# By their number of columns, as in mmdet and mmrotate.
_KINDS: dict[int, Any] = {4: Upright.from_corners, 5: Oriented, 8: Quadrilaterals}


def to_shapes(boxes: Any) -> Shapes:
    """From a tensor, an array, a list of rows, or one of mmdet's box types."""
    rows = getattr(boxes, "tensor", boxes)
    if isinstance(rows, torch.Tensor):
        rows = rows.cpu().double().numpy(force=True)
    rows = np.asarray(rows, np.float64)
    if not rows.size and rows.ndim == 1:
        return Upright([])
    if rows.ndim != 2 or rows.shape[1] not in _KINDS:
        raise InputError(
            f"boxes have the shape {rows.shape}, but each must be x1, y1, x2, y2; or cx, cy, "
            "width, height, radians; or four corners"
        )
    return _KINDS[rows.shape[1]](rows)


def to_rows(shapes: Shapes) -> Floats:
    """The numbers that mmdet has for each box."""
    return shapes.corners if isinstance(shapes, Upright) else shapes.numbers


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
