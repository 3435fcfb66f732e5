"""mmcv-lite has no compiled operators, so `import mmdet.models` fails. This supplies them.

A compiled mmcv is left as it is. The functions below take mmcv's arguments, and give its layout.
"""

import importlib
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
import torchvision
from torch import Tensor
from torch.nn.modules.utils import _pair

from mmrsdet import ops
from mmrsdet.errors import InputError
from mmrsdet.ops.deformable import Pair
from mmrsdet.ops.suppression import SOFT_METHODS

EXTENSION = "mmcv._ext"


class MissingOperatorError(InputError, NotImplementedError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"the mmcv operator '{name}' is not one that mmrsdet supplies. Replace mmcv-lite "
            "with a compiled mmcv: pip uninstall mmcv-lite && mim install 'mmcv>=2.0,<2.3'"
        )


class _SuppliedExtension(ModuleType):
    """mmcv checks at import that every operator exists, so a missing one fails when called."""

    def __getattr__(self, name: str) -> Callable:
        if name.startswith("__"):
            raise AttributeError(name)

        def missing(*args: Any, **kwargs: Any) -> None:
            raise MissingOperatorError(name)

        return missing

    @staticmethod
    def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
        return ops.nms(_widened(boxes, offset), scores, iou_threshold)


def _soft_nms(
    boxes: Tensor,
    scores: Tensor,
    iou_threshold: float,
    sigma: float,
    min_score: float,
    method: int,
    offset: int,
) -> tuple[Tensor, Tensor]:
    settings = iou_threshold, sigma, min_score, SOFT_METHODS[method]
    kept, lowered = ops.soft_nms(_widened(boxes, offset), scores, *settings)
    return torch.column_stack([boxes[kept].detach(), lowered.to(boxes)]), kept


def _widened(boxes: Tensor, offset: int) -> Tensor:
    """With an offset of 1, a box includes its last row and column."""
    return boxes + boxes.new_tensor([0, 0, offset, offset]) if offset else boxes


def roi_align(
    input: Tensor,
    rois: Tensor,
    output_size: Pair,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    pool_mode: str = "avg",
    aligned: bool = True,
) -> Tensor:
    if pool_mode != "avg":
        raise MissingOperatorError(f"roi_align(pool_mode={pool_mode})")
    sampling = ops.Sampling(_pair(output_size), sampling_ratio, aligned)
    return ops.pool_pyramid([input], [spatial_scale], rois, sampling)


def deform_conv2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    *implied_by_shapes: Any,
) -> Tensor:
    return ops.deform_conv2d(input, offset, weight, None, stride, padding, dilation).contiguous()


def modulated_deform_conv2d(
    input: Tensor,
    offset: Tensor,
    mask: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    *implied_by_shapes: Any,
) -> Tensor:
    output = ops.deform_conv2d(input, offset, weight, bias, stride, padding, dilation, mask)
    return output.contiguous()


def sigmoid_focal_loss(
    input: Tensor,
    target: Tensor,
    gamma: float = 2.0,
    alpha: float = 0.25,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`target` holds class indices; the number of classes stands for the background."""
    is_class = target[:, None] == torch.arange(input.shape[1], device=input.device)
    loss = torchvision.ops.sigmoid_focal_loss(input, is_class.to(input.dtype), alpha, gamma)
    if weight is not None:
        loss = loss * torch.cat([weight, weight.new_ones(1)])[target, None]
    if reduction == "none":
        return loss
    return loss.sum() / (len(input) if reduction == "mean" else 1)


# These bypass the extension, whose separate backward calls would repeat the forward pass.
_FUNCTIONS: dict[str, Callable] = {
    "roi_align": roi_align,
    "deform_conv": deform_conv2d,
    "modulated_deform_conv": modulated_deform_conv2d,
    "focal_loss": sigmoid_focal_loss,
}


def are_supplied() -> bool:
    """Whether mmcv runs on these operators, and not on compiled ones."""
    return isinstance(sys.modules.get(EXTENSION), _SuppliedExtension)


def repair() -> None:
    if importlib.util.find_spec(EXTENSION):
        return
    extension = sys.modules[EXTENSION] = _SuppliedExtension(EXTENSION)
    # mmengine looks for a loader to learn whether deformable layers can exist.
    loader: Any = importlib.machinery.BuiltinImporter
    extension.__spec__ = importlib.machinery.ModuleSpec(EXTENSION, loader)
    package = importlib.import_module("mmcv.ops")
    for module, function in _FUNCTIONS.items():
        for namespace in (sys.modules[f"mmcv.ops.{module}"], package):
            setattr(namespace, function.__name__, function)
    # mmcv wraps these in autograd functions, with which a trace cannot be saved.
    suppression: Any = sys.modules["mmcv.ops.nms"]
    suppression.NMSop = SimpleNamespace(apply=partial(suppression.NMSop.forward, None))
    suppression.SoftNMSop = SimpleNamespace(apply=_soft_nms)
