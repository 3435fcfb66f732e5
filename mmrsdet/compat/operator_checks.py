"""Run each operator through mmcv, on a case whose answer is known."""

import math
from collections.abc import Callable
from typing import Any

import torch
from mmcv import ops
from mmdet.models import FocalLoss
from torch import Tensor

# The second box has an IoU of 0.8 with the first.
_BOXES, _SCORES = [[0.0, 0, 10, 10], [0, 0, 10, 8], [20, 20, 30, 30]], [0.9, 0.8, 0.7]


def _expect(found: Tensor, wanted: Any) -> str:
    torch.testing.assert_close(found, torch.as_tensor(wanted).to(found), atol=1e-2, rtol=0)
    return "gives the right answer"


def _suppress(operator: Callable, device: torch.device) -> Tensor:
    boxes, scores = torch.tensor(_BOXES, device=device), torch.tensor(_SCORES, device=device)
    return operator(boxes, scores, 0.5)[0][:, 4]


def _roi_align(device: torch.device) -> str:
    ramp = torch.arange(4.0, device=device).expand(1, 1, 4, 4).contiguous()
    rois = torch.tensor([[0.0, 1, 1, 3, 3]], device=device)
    return _expect(ops.RoIAlign((1, 2), sampling_ratio=2)(ramp, rois).flatten(), [1, 2])


def _deformable(device: torch.device) -> str:
    # Its offsets start at 0, where it is a plain convolution.
    layer, image = ops.DeformConv2dPack(2, 2, 3).to(device), torch.rand(1, 2, 5, 5, device=device)
    return _expect(layer(image), torch.conv2d(image, layer.weight))


def _focal_loss(device: torch.device) -> str:
    logits = torch.zeros(1, 1, device=device)
    return _expect(FocalLoss()(logits, logits[0].long()), 0.25 * 0.5**2 * math.log(2))


CHECKS: dict[str, Callable[[torch.device], str]] = {
    "NMS": lambda device: _expect(_suppress(ops.nms, device), [0.9, 0.7]),
    "Soft-NMS": lambda device: _expect(_suppress(ops.soft_nms, device), [0.9, 0.7, 0.16]),
    "RoIAlign": _roi_align,
    "deformable convolution": _deformable,
    "focal loss": _focal_loss,
}
