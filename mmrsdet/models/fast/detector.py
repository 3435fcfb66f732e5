"""FastDetector: build any mmdet detector, then move the parts that it knows onto the fast path.

A part is a backbone, a neck, a head or an RoI extractor. An unknown one is left as it is, and so
is an unknown layer in a known part. Both get the types and the layout that stock gives them.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from mmcv.cnn import ConvModule
from mmdet.models import (
    FPN,
    BaseDetector,
    BaseRoIExtractor,
    BaseRoIHead,
    BBoxHead,
    FCNMaskHead,
    ResLayer,
    ResNet,
    RPNHead,
    SingleRoIExtractor,
)
from mmdet.models.backbones.resnet import BasicBlock, Bottleneck
from mmdet.models.dense_heads.base_dense_head import BaseDenseHead
from mmdet.models.task_modules import MaxIoUAssigner
from mmdet.registry import MODELS
from torch import nn

from mmrsdet.errors import InputError
from mmrsdet.models.fast.assigner import StreamingAssigner
from mmrsdet.models.fast.fpn import FusedFPN
from mmrsdet.models.fast.known import is_known
from mmrsdet.models.fast.layers import FastLinear, Float32Linear, FusedConv2d, FusedConvModule
from mmrsdet.models.fast.precision import PRECISIONS, AsStock, LowPrecision
from mmrsdet.models.fast.resnet import FusedBasicBlock, FusedBottleneck, FusedResNet, is_plain_block
from mmrsdet.models.fast.rpn import SparseMidpointRPNHead, SparseRPNHead
from mmrsdet.models.oriented.heads import MidpointRPNHead
from mmrsdet.models.roi_extractors import GatheringRoIExtractor, uses_average_roi_align

# By exact type, as a subclass may compute something else: the replacement, and when it applies.
_REPLACEMENTS: dict[type, tuple[type, Callable[[Any], bool]]] = {
    nn.Conv2d: (
        FusedConv2d,
        lambda conv: conv.padding_mode == "zeros" and isinstance(conv.padding, tuple),
    ),
    nn.Linear: (FastLinear, lambda linear: True),
    ConvModule: (FusedConvModule, FusedConvModule.can_replace),
    BasicBlock: (FusedBasicBlock, is_plain_block),
    Bottleneck: (FusedBottleneck, is_plain_block),
    ResNet: (FusedResNet, lambda resnet: True),
    FPN: (FusedFPN, FusedFPN.can_replace),
    RPNHead: (SparseRPNHead, SparseRPNHead.can_replace),
    MidpointRPNHead: (SparseMidpointRPNHead, SparseRPNHead.can_replace),
    SingleRoIExtractor: (GatheringRoIExtractor, uses_average_roi_align),
    MaxIoUAssigner: (StreamingAssigner, StreamingAssigner.can_replace),
}
_HEADS = (BaseDenseHead, BBoxHead, FCNMaskHead, ResLayer)


@MODELS.register_module(name="FastDetector")
def build_fast_detector(architecture: str, precision: str = "auto", **settings: Any) -> nn.Module:
    """`dict(type=architecture, **settings)`, accelerated.

    `precision` is "auto" (bfloat16 where the device has instructions for it), "bf16" or "fp32".
    """
    return accelerate(MODELS.build({"type": architecture, **settings}), precision)


def accelerate(detector: nn.Module, precision: str = "auto") -> nn.Module:
    """Change `detector` in place. Its parameters keep their names, shapes and values."""
    if precision not in PRECISIONS:
        raise InputError(f"precision={precision!r} is unknown; choose from {', '.join(PRECISIONS)}")
    for module in detector.modules():
        for helper in _assigners(module):
            _replace(helper)
        if isinstance(module, BaseRoIExtractor):
            _replace(module)
    outline = list(_outline(detector))
    all_known = all(is_known(module) for _, module in outline)
    for name, part in outline:
        in_trunk = name in ("backbone", "neck")
        if is_known(part) and (in_trunk or isinstance(part, _HEADS)):
            _speed_up(part)
            wide = not (in_trunk and all_known)
            part.forward = LowPrecision(part, precision, wide, contiguous=not all_known)  # type: ignore[method-assign]
    return detector


def _outline(module: nn.Module, name: str = "") -> Iterator[tuple[str, nn.Module]]:
    """The parts, and the detectors and RoI heads that pass tensors between them, by name."""
    yield name, module
    if isinstance(module, BaseDetector | BaseRoIHead | nn.ModuleList) or not name:
        for child_name, child in module.named_children():
            if child_name != "data_preprocessor":
                yield from _outline(child, child_name)


def _speed_up(module: nn.Module) -> None:
    if not is_known(module):
        module.forward = AsStock(module)  # type: ignore[method-assign]
        return
    if isinstance(module, BBoxHead):
        for name in ("fc_cls", "fc_reg"):
            if type(layer := getattr(module, name, None)) is nn.Linear:
                layer.__class__ = Float32Linear
    _replace(module)
    for parameter in module.parameters(recurse=False):
        if parameter.dim() == 4:
            parameter.data = parameter.data.to(memory_format=torch.channels_last)
    for name, child in module.named_children():
        # A head calls its losses after its `forward`, on float32.
        if not name.startswith("loss_"):
            _speed_up(child)


def _replace(part: Any) -> None:
    replacement, applies = _REPLACEMENTS.get(type(part), (None, None))
    if replacement and applies and applies(part):
        part.__class__ = replacement


def _assigners(module: nn.Module) -> list[Any]:
    found = getattr(module, "assigner", None) or getattr(module, "bbox_assigner", None)
    return found if isinstance(found, list) else [found]
