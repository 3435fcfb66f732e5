"""The improved GIoU loss of Qian et al. (2020)."""

import torch
from torch import Tensor

from mmrsdet.ops.kernels import sum_dtype


def igiou_loss(predicted: Tensor, target: Tensor, eps: float = 1e-6) -> Tensor:
    """Eq. 7, 2 log 2 - 2 log(1 + GIoU), for each pair of boxes (..., 4: x1, y1, x2, y2).

    1 + GIoU is taken as (IoU + union / hull), which does not cancel to 0 for distant boxes.
    The result is float32 or wider. An inverted box counts as having no area.
    """
    dtype = sum_dtype(torch.promote_types(predicted.dtype, target.dtype))
    predicted, target = predicted.to(dtype), target.to(dtype)
    low, high = torch.minimum(predicted, target), torch.maximum(predicted, target)
    shared = _area(high[..., :2], low[..., 2:])
    areas = _area(predicted[..., :2], predicted[..., 2:]) + _area(target[..., :2], target[..., 2:])
    union = (areas - shared).clamp(min=eps)
    hull = _area(low[..., :2], high[..., 2:]).clamp(min=eps)
    return -2 * torch.log((shared / union + union / hull) / 2)


def _area(top_left: Tensor, bottom_right: Tensor) -> Tensor:
    width, height = (bottom_right - top_left).clamp(min=0).unbind(-1)
    return width * height
