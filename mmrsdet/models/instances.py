"""One image's predictions, between mmdet's form and flat arrays."""

import numpy as np
import torch
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData

from mmrsdet.annotations.arrays import Detections


def to_detections(instances: InstanceData) -> Detections:
    corners = get_box_tensor(instances.bboxes).cpu().double().numpy(force=True).reshape(-1, 4)
    return Detections(
        image=np.zeros(len(corners), np.int32),
        label=instances.labels.numpy(force=True).astype(np.int32),
        xywh=np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]),
        score=instances.scores.cpu().double().numpy(force=True),
    )


def to_instances(detections: Detections, device: torch.device) -> InstanceData:
    """With the best boxes first."""
    ranked = detections.select(np.argsort(-detections.score, kind="stable"))
    return InstanceData(
        bboxes=torch.as_tensor(ranked.corners, dtype=torch.float32, device=device),
        scores=torch.as_tensor(ranked.score, dtype=torch.float32, device=device),
        labels=torch.as_tensor(ranked.label, dtype=torch.int64, device=device),
    )
