"""IGIoULoss, as a registry class."""

from collections.abc import Callable
from typing import Any

from mmdet.models.losses.utils import weight_reduce_loss
from mmdet.registry import MODELS
from torch import Tensor, nn

from mmrsdet.compat.head_losses import needs_decoded_boxes
from mmrsdet.ops import igiou_loss


@needs_decoded_boxes
class OverlapLoss(nn.Module):
    """A loss on pairs of boxes, with the arguments and the call of mmdet's `GIoULoss`."""

    of_pairs: Callable[[Tensor, Tensor, float], Tensor]

    def __init__(self, eps: float = 1e-6, reduction: str = "mean", loss_weight: float = 1.0):
        super().__init__()
        self.eps = eps
        self.reduction = reduction
        self.loss_weight = loss_weight

    def forward(
        self,
        pred: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        avg_factor: float | None = None,
        reduction_override: str | None = None,
        **kwargs: Any,
    ) -> Tensor:
        """`pred` and `target` are N boxes; `weight` has one number a box, or one a column."""
        loss = self.of_pairs(pred, target, self.eps)
        if weight is not None and weight.dim() > loss.dim():
            weight = weight.float().mean(-1)
        reduction = reduction_override or self.reduction
        if loss.numel() == 0 and reduction == "mean":
            return loss.sum()
        return self.loss_weight * weight_reduce_loss(loss, weight, reduction, avg_factor)


@MODELS.register_module()
class IGIoULoss(OverlapLoss):
    """The improved GIoU loss, for upright boxes (x1, y1, x2, y2)."""

    of_pairs = staticmethod(igiou_loss)
