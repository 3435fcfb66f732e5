"""mmdet gives a box loss encoded deltas by default, and never asks whether it can use them.

A loss cannot see its head, and deltas can look like boxes. So the head is checked as it takes the
loss, which holds under any training script.
"""

from typing import Any

from mmdet.models import BBoxHead, GFLHead
from mmdet.models.dense_heads.base_dense_head import BaseDenseHead
from torch import nn

from mmrsdet.errors import InputError


def needs_decoded_boxes(loss: type[nn.Module]) -> Any:
    """A class decorator: a head that would give this loss deltas refuses it."""
    for base in (BaseDenseHead, BBoxHead):
        base.__setattr__ = _refusing(loss, base.__setattr__)  # type: ignore[method-assign]
    return loss


def _refusing(loss: type[nn.Module], set_attribute: Any) -> Any:
    def check_and_set(head: nn.Module, name: str, value: Any) -> None:
        if name == "loss_bbox" and isinstance(value, loss) and _encodes(head):
            raise InputError(
                f"{type(head).__name__} would give {type(value).__name__} encoded deltas, and it "
                "needs boxes; set reg_decoded_bbox=True on that head"
            )
        set_attribute(head, name, value)

    return check_and_set


def _encodes(head: nn.Module) -> bool:
    # GFLHead inherits the flag but always decodes.
    return not getattr(head, "reg_decoded_bbox", True) and not isinstance(head, GFLHead)
