"""Which modules are known to compute the same from channels-last and bfloat16 tensors.

Others may not: mmcv's compiled kernels read every tensor as NCHW, and some heads decode boxes
in the type of their features. tests/models/fast/test_other_detectors.py tries what is listed here.
"""

from functools import cache
from inspect import isfunction

from mmcv.cnn import ConvModule, Scale
from mmcv.cnn.bricks import wrappers
from mmdet import models
from mmdet.models.backbones import resnet, resnext
from mmdet.models.layers import ResLayer
from torch import nn

_PACKAGES = ("torch.nn.", "timm.", "mmrsdet.")
_CLASSES = (
    *(ConvModule, Scale, wrappers.Conv2d, wrappers.ConvTranspose2d),
    *(models.ResNet, resnet.BasicBlock, resnet.Bottleneck, ResLayer),
    *(models.ResNeXt, resnext.Bottleneck),
    *(models.FPN, models.PAFPN, models.SSDNeck, models.ChannelMapper),
    *(models.RPNHead, models.RetinaHead, models.SSDHead),
    *(models.FCOSHead, models.ATSSHead, models.GFLHead),
    *(models.ConvFCBBoxHead, models.FCNMaskHead, models.ResLayer),
    *(models.StandardRoIHead, models.CascadeRoIHead),
    *(models.SingleStageDetector, models.TwoStageDetector),
)
_WITH_BASES = {base for listed in _CLASSES for base in listed.__mro__}


def is_known(module: nn.Module) -> bool:
    """Of the module's own code. Each of its children is a question of its own."""
    if isinstance(module, models.BaseRoIExtractor):
        # mmdet's own would round the RoIs to the features' type, and call compiled kernels.
        return type(module).__module__.startswith(_PACKAGES)
    return _is_known_class(type(module))  # type: ignore[arg-type]


@cache
def _is_known_class(kind: type) -> bool:
    return all(
        base in _WITH_BASES or base.__module__.startswith(_PACKAGES) or _only_builds(base)
        for base in kind.__mro__
    )


def _only_builds(kind: type) -> bool:
    """Such as FasterRCNN, which adds nothing to TwoStageDetector but a constructor."""
    code = [
        name
        for name, value in vars(kind).items()
        if isfunction(value) or isinstance(value, property | staticmethod | classmethod)
    ]
    return code in ([], ["__init__"])
