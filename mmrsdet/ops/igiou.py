"""The improved GIoU loss of Qian et al. (2020), and the losses on overlap for oriented boxes.

Each gives one loss for each pair of boxes, in float32 or wider. A side counts as at least the
square root of `eps`, which keeps the gradient of a flat or inverted box within float16's range.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from mmrsdet.ops.numba_support import sum_dtype
from mmrsdet.ops.rectangles import Pair, area_of, with_sides_from


class _Areas(NamedTuple):
    shared: Tensor
    union: Tensor
    hull: Tensor

    def one_plus_giou(self) -> Tensor:
        """As IoU + union / hull, which does not cancel to 0 for distant boxes."""
        return self.shared / self.union + self.union / torch.maximum(self.hull, self.union)

    def igiou_loss(self) -> Tensor:
        return -2 * torch.log(self.one_plus_giou() / 2)


def igiou_loss(predicted: Tensor, target: Tensor, eps: float = 1e-6) -> Tensor:
    """Eq. 7, 2 log 2 - 2 log(1 + GIoU), for boxes (..., 4: x1, y1, x2, y2)."""
    return _upright_areas(*_widened(predicted, target), eps**0.5).igiou_loss()


def oriented_iou_loss(predicted: Tensor, target: Tensor, eps: float = 1e-6) -> Tensor:
    """1 - IoU, for boxes (..., 5: cx, cy, w, h, radians clockwise)."""
    areas = _oriented_areas(*_widened(predicted, target), eps**0.5)
    return 1 - areas.shared / areas.union


def oriented_giou_loss(predicted: Tensor, target: Tensor, eps: float = 1e-6) -> Tensor:
    """1 - GIoU. The enclosing box is the smallest with the target's axes, so it turns with them."""
    return 2 - _oriented_areas(*_widened(predicted, target), eps**0.5).one_plus_giou()


def oriented_igiou_loss(predicted: Tensor, target: Tensor, eps: float = 1e-6) -> Tensor:
    """Eq. 7, on the GIoU of `oriented_giou_loss`. At angle 0 it is `igiou_loss`."""
    return _oriented_areas(*_widened(predicted, target), eps**0.5).igiou_loss()


def _widened(predicted: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    dtype = sum_dtype(torch.promote_types(predicted.dtype, target.dtype))
    return predicted.to(dtype), target.to(dtype)


def _upright_areas(predicted: Tensor, target: Tensor, shortest: float) -> _Areas:
    low, high = torch.minimum(predicted, target), torch.maximum(predicted, target)
    shared = _area(high[..., :2], low[..., 2:], 0)
    own, wanted = (_area(box[..., :2], box[..., 2:], shortest) for box in (predicted, target))
    return _Areas(shared, own + wanted - shared, _area(low[..., :2], high[..., 2:], shortest))


def _oriented_areas(predicted: Tensor, target: Tensor, shortest: float) -> _Areas:
    predicted, target = with_sides_from(shortest, predicted), with_sides_from(shortest, target)
    pair = Pair.of(predicted, target)
    shared = pair.shared_area()
    return _Areas(shared, area_of(predicted) + area_of(target) - shared, pair.enclosing_area())


def _area(top_left: Tensor, bottom_right: Tensor, shortest: float) -> Tensor:
    width, height = (bottom_right - top_left).clamp(min=shortest).unbind(-1)
    return width * height
