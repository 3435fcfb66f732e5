"""The improved GIoU loss of Qian et al. (2020)."""

import torch
from torch import Tensor

from mmrsdet.ops.numba_support import sum_dtype


def igiou_loss(predicted: Tensor, target: Tensor, eps: float = 1e-6) -> Tensor:
    """Eq. 7, 2 log 2 - 2 log(1 + GIoU), for each pair of boxes (..., 4: x1, y1, x2, y2).

    1 + GIoU is taken as (IoU + union / hull), which does not cancel to 0 for distant boxes.
    The result is float32 or wider. A side counts as at least the square root of `eps`, which
    keeps the gradient of a flat or inverted box within float16's range.
    """
    dtype = sum_dtype(torch.promote_types(predicted.dtype, target.dtype))
    predicted, target = predicted.to(dtype), target.to(dtype)
    low, high = torch.minimum(predicted, target), torch.maximum(predicted, target)
    shortest = eps**0.5
    shared = _area(high[..., :2], low[..., 2:], 0)
    own, wanted = (_area(box[..., :2], box[..., 2:], shortest) for box in (predicted, target))
    union = own + wanted - shared
    hull = torch.maximum(_area(low[..., :2], high[..., 2:], shortest), union)
    return -2 * torch.log((shared / union + union / hull) / 2)


def _area(top_left: Tensor, bottom_right: Tensor, shortest: float) -> Tensor:
    width, height = (bottom_right - top_left).clamp(min=shortest).unbind(-1)
    return width * height
