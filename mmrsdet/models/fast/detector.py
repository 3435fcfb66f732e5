"""FastDetector: build any mmdet detector, then move its parts onto the fast path."""

from collections.abc import Callable
from typing import Any

import torch
from mmcv.cnn import ConvModule
from mmdet.models import (
    BaseRoIExtractor,
    BBoxHead,
    FCNMaskHead,
    ResLayer,
    ResNet,
    RPNHead,
    SingleRoIExtractor,
)
from mmdet.models.backbones.resnet import BasicBlock, Bottleneck
from mmdet.models.dense_heads import AnchorFreeHead, AnchorHead
from mmdet.models.task_modules import MaxIoUAssigner
from mmdet.registry import MODELS
from torch import nn

from mmrsdet.errors import InputError
from mmrsdet.models.fast.allocator import MemoryReuse
from mmrsdet.models.fast.assigner import StreamingAssigner
from mmrsdet.models.fast.layers import FastLinear, Float32Linear, FusedConv2d, FusedConvModule
from mmrsdet.models.fast.precision import PRECISIONS, LowPrecision
from mmrsdet.models.fast.resnet import FusedBasicBlock, FusedBottleneck, FusedResNet, is_plain_block
from mmrsdet.models.fast.rpn import SparseRPNHead
from mmrsdet.models.roi_extractors import (
    GatheringRoIExtractor,
    MultiLevelFusionRoIExtractor,
    uses_average_roi_align,
)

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
    RPNHead: (SparseRPNHead, SparseRPNHead.can_replace),
    SingleRoIExtractor: (GatheringRoIExtractor, uses_average_roi_align),
    MaxIoUAssigner: (StreamingAssigner, StreamingAssigner.can_replace),
}
_HEADS = (AnchorHead, AnchorFreeHead, BBoxHead, FCNMaskHead, ResLayer)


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
    trunk = [getattr(detector, name, None) for name in ("backbone", "neck")]
    if trunk[0] is not None:
        trunk[0].register_forward_pre_hook(MemoryReuse())
    for module in detector.modules():
        if isinstance(module, BBoxHead):
            for name in ("fc_cls", "fc_reg"):
                if type(layer := getattr(module, name, None)) is nn.Linear:
                    layer.__class__ = Float32Linear
        for part in (module, *_assigners(module)):
            replacement, applies = _REPLACEMENTS.get(type(part), (None, None))
            if replacement and applies and applies(part):
                part.__class__ = replacement
    narrow_features = all(map(_reads_narrow_features, detector.modules()))
    for module in detector.modules():
        if isinstance(module, _HEADS) or module in trunk:
            float_outputs = module not in trunk or not narrow_features
            module.forward = LowPrecision(module, precision, float_outputs)  # type: ignore[method-assign]
    return detector.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _assigners(module: nn.Module) -> list[Any]:
    found = getattr(module, "assigner", None) or getattr(module, "bbox_assigner", None)
    return found if isinstance(found, list) else [found]


def _reads_narrow_features(module: nn.Module) -> bool:
    """mmdet's own extractors would round the RoIs to the features' type, or refuse it."""
    ours = GatheringRoIExtractor | MultiLevelFusionRoIExtractor
    return isinstance(module, ours) or not isinstance(module, BaseRoIExtractor)
