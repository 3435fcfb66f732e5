"""mmdet's FPN, whose lateral convolutions add onto the level above as they go."""

from collections.abc import Sequence

import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmdet.models import FPN
from torch import Tensor

from mmrsdet.models.fast.layers import conv_norm


class FusedFPN(FPN):
    @staticmethod
    def can_replace(neck: FPN) -> bool:
        """The pyramids of two-stage detectors, whose finest level is the largest tensor of all."""
        linear = all(
            type(each) is ConvModule and not each.with_activation and not each.with_norm
            for each in neck.lateral_convs
        )
        return linear and not neck.add_extra_convs and neck.upsample_cfg == {"mode": "nearest"}

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        stages = inputs[self.start_level : self.backbone_end_level]
        levels: list[Tensor] = []
        merged = None
        for index, stage in reversed(list(enumerate(stages))):
            if merged is not None:
                merged = F.interpolate(merged, stage.shape[2:])
            merged = conv_norm(self.lateral_convs[index].conv, None, stage, merged)
            levels.insert(0, self.fpn_convs[index](merged))
        while len(levels) < self.num_outs:
            levels.append(F.max_pool2d(levels[-1], 1, stride=2))
        return tuple(levels)
