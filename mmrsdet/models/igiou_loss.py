"""IGIoULoss, and the refusal of heads that would give it anything but boxes."""

from typing import Any

from mmdet.models import GFLHead
from mmdet.models.losses.utils import weight_reduce_loss
from mmdet.registry import MODELS
from torch import Tensor, nn

from mmrsdet.errors import InputError
from mmrsdet.ops import igiou_loss


@MODELS.register_module()
class IGIoULoss(nn.Module):
    """The improved GIoU loss, with the arguments and the call of mmdet's `GIoULoss`."""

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
        """`pred` and `target` are (N, 4) corners; `weight` is (N) or (N, 4)."""
        loss = igiou_loss(pred, target, self.eps)
        if weight is not None and weight.dim() > loss.dim():
            weight = weight.float().mean(-1)
        reduction = reduction_override or self.reduction
        if loss.numel() == 0 and reduction == "mean":
            return loss.sum()
        return self.loss_weight * weight_reduce_loss(loss, weight, reduction, avg_factor)


def _refuse_encoded_boxes(head: nn.Module, name: str, loss: nn.Module | None) -> None:
    # GFLHead inherits the flag but always decodes.
    encodes = not getattr(head, "reg_decoded_bbox", True) and not isinstance(head, GFLHead)
    if name == "loss_bbox" and isinstance(loss, IGIoULoss) and encodes:
        raise InputError(
            f"{type(head).__name__} would give IGIoULoss encoded deltas, and it needs boxes; "
            "set reg_decoded_bbox=True on that head"
        )


# Runs as a head takes its loss, so the check holds under any training script.
nn.modules.module.register_module_module_registration_hook(_refuse_encoded_boxes)
