"""Deformable convolution and weight standardisation in one layer, which mmdet cannot combine."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models import ResNet
from mmdet.registry import MODELS
from torch import Tensor, nn

from mmrsdet.ops import deform_conv2d

# Some pretrained filters are dead. Without this their variance of 0 would give NaN.
_EPSILON = 1e-5


@MODELS.register_module()
class StandardisedDeformConv2d(nn.Conv2d):
    """A deformable convolution (Dai et al., 2017) with standardised filters (Qiao et al., 2019).

    Each filter is brought to mean 0 and variance 1, and then to the fixed `filter_mean` and
    `filter_std` that it started with. Those are read from the weights when a checkpoint lacks
    them, and the offsets start at 0. A pretrained network therefore starts out unchanged, and
    its frozen batch norm stays valid.
    """

    filter_mean: Tensor
    filter_std: Tensor

    def __init__(self, *args: Any, deform_groups: int = 1, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        offsets = 2 * deform_groups * self.kernel_size[0] * self.kernel_size[1]
        self._geometry: Any = self.stride, self.padding, self.dilation
        self.conv_offset = nn.Conv2d(self.in_channels, offsets, self.kernel_size, *self._geometry)  # type: ignore[arg-type]
        for name in ("filter_mean", "filter_std"):
            self.register_buffer(name, torch.empty(self.out_channels, 1, 1, 1))
        self.init_weights()

    @torch.no_grad()
    def init_weights(self) -> None:
        """mmengine calls this after a network's random initialisation, and before pretraining's."""
        for parameter in self.conv_offset.parameters():
            parameter.zero_()
        for buffer, moment in zip(
            (self.filter_mean, self.filter_std), _moments(self.weight), strict=True
        ):
            buffer.copy_(moment)

    @property
    def standardised_weight(self) -> Tensor:
        mean, std = _moments(self.weight)
        return torch.addcmul(self.filter_mean, self.weight - mean, self.filter_std / std)

    def forward(self, input: Tensor) -> Tensor:
        offset = self.conv_offset(input)
        return deform_conv2d(input, offset, self.standardised_weight, self.bias, *self._geometry)

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:  # type: ignore[override]
        if prefix + "weight" in state_dict and prefix + "filter_mean" not in state_dict:
            mean, std = _moments(state_dict[prefix + "weight"].float())
            state_dict.update({prefix + "filter_mean": mean, prefix + "filter_std": std})
        super()._load_from_state_dict(state_dict, prefix, *args)


def _moments(weight: Tensor) -> tuple[Tensor, Tensor]:
    mean = weight.mean((1, 2, 3), keepdim=True)
    return mean, ((weight - mean).square().mean((1, 2, 3), keepdim=True) + _EPSILON).sqrt()


@MODELS.register_module(name="StandardisedDeformResNet")
def build_resnet(stage_with_dcn: Sequence[bool], **settings: Any) -> ResNet:
    """mmdet's ResNet of any depth, with that layer as each `conv2` of the chosen stages."""
    resnet = ResNet(**settings)
    for stage, deformable in zip(resnet.res_layers, stage_with_dcn, strict=True):
        for block in getattr(resnet, stage) if deformable else ():
            plain = block.conv2
            block.conv2 = StandardisedDeformConv2d(
                *(plain.in_channels, plain.out_channels, plain.kernel_size),
                *(plain.stride, plain.padding, plain.dilation),
                bias=False,
            ).requires_grad_(plain.weight.requires_grad)
    return resnet
