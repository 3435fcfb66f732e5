"""PANet's adaptive feature pooling (Liu et al., 2018), for the box branch."""

from typing import Any

import torch
from mmdet.models import Shared2FCBBoxHead
from mmdet.registry import MODELS
from torch import Tensor, nn


class _MaxOverLevels(nn.ModuleList):
    def forward(self, pooled: Tensor) -> Tensor:
        levels = pooled.chunk(len(self), dim=1)
        outputs = torch.stack([fc(level) for fc, level in zip(self, levels, strict=True)])
        # Not amax, whose gradient needs the result that the head's ReLU overwrites.
        return outputs.max(0).values


@MODELS.register_module()
class AdaptivePoolingBBoxHead(Shared2FCBBoxHead):
    """Each level has an FC1 of its own, and FC2 reads their element-wise maximum.

    It takes `MultiLevelFusionRoIExtractor`'s concatenation; `in_channels` is one level's width.
    """

    def __init__(self, levels: int = 4, **settings: Any) -> None:
        super().__init__(**settings)
        width, inputs = self.shared_fcs[0].weight.shape
        self.shared_fcs[0] = _MaxOverLevels(nn.Linear(inputs, width) for _ in range(levels))
