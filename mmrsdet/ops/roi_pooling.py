"""RoIAlign over a feature pyramid: our gather on the CPU, torchvision's kernel elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torchvision
from torch import Tensor
from torch.autograd.function import once_differentiable

from mmrsdet.ops import roi_kernels
from mmrsdet.ops.numba_support import as_array, kernel_input, sum_dtype, use_threads


@dataclass(frozen=True)
class Sampling:
    """RoIAlign's settings, named as in mmcv."""

    output_size: tuple[int, int]
    sampling_ratio: int = 0
    aligned: bool = True


def pool_pyramid(
    features: Sequence[Tensor],
    scales: Sequence[float],
    rois: Tensor,
    sampling: Sampling,
    levels: Tensor | None = None,
) -> Tensor:
    """Pool `rois` (R, 5: image, x1, y1, x2, y2) from `features` (each N, C, H, W).

    With `levels` (R), each RoI reads that level alone and the result is (R, C, h, w). Without,
    it reads all of them, side by side: (R, levels * C, h, w). The result has the features'
    type; coordinates and sums are never narrower than float32.
    """
    dtype = features[0].dtype
    rois = rois.detach().to(sum_dtype(dtype))
    if rois.device.type != "cpu":
        return pool_with_torchvision(features, scales, rois, sampling, levels)
    if not ((rois[:, 0] >= 0) & (rois[:, 0] < len(features[0]))).all():
        raise IndexError(f"an RoI names an image outside the batch of {len(features[0])}")
    features = [kernel_input(feature.to(dtype)) for feature in features]
    return _GatherPyramid.apply(scales, rois, sampling, levels, *features).to(dtype)


def pool_with_torchvision(
    features: Sequence[Tensor],
    scales: Sequence[float],
    rois: Tensor,
    sampling: Sampling,
    levels: Tensor | None = None,
) -> Tensor:
    def pool_level(level: int, chosen: Tensor) -> Tensor:
        return torchvision.ops.roi_align(
            features[level].to(rois.dtype),
            chosen,
            sampling.output_size,
            scales[level],
            sampling.sampling_ratio,
            sampling.aligned,
        ).to(features[0].dtype)

    if levels is None:
        return torch.cat([pool_level(level, rois) for level in range(len(features))], dim=1)
    # One host sync for all levels, where a mask for each would take one a level.
    order = levels.argsort(stable=True)
    counts = (levels[:, None] == torch.arange(len(features), device=rois.device)).sum(0).tolist()
    parts = [pool_level(level, chosen) for level, chosen in enumerate(rois[order].split(counts))]
    return torch.cat(parts)[order.argsort()]


class _GatherPyramid(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        scales: Sequence[float],
        rois: Tensor,
        sampling: Sampling,
        levels: Tensor | None,
        *features: Tensor,
    ) -> Tensor:
        widths = [feature.shape[1] for feature in features]
        channels = sum(widths) if levels is None else widths[0]
        if levels is not None and set(widths) != {channels}:
            raise ValueError(f"the levels differ in their channels: {widths}")
        pooled = features[0].new_empty(len(rois), channels, *sampling.output_size)
        images = rois[:, 0].long().contiguous()
        use_threads(pooled.numel())
        ctx.levels = []
        for level, (feature, scale) in enumerate(zip(features, scales, strict=True)):
            rows = torch.arange(len(rois)) if levels is None else (levels == level).nonzero()[:, 0]
            boxes = _in_feature_pixels(rois[:, 1:], scale, sampling.aligned)
            plan = roi_kernels.Plan(
                images=as_array(images),
                boxes=as_array(boxes.contiguous()),
                rows=as_array(rows.contiguous()),
                sampling_ratio=sampling.sampling_ratio,
                bins=(sampling.output_size[0], sampling.output_size[1]),
                first_channel=sum(widths[:level]) if levels is None else 0,
            )
            table = feature.permute(0, 2, 3, 1).contiguous()
            roi_kernels.pool(as_array(table), as_array(pooled.flatten(2)), plan)
            ctx.levels.append((table.shape, plan))
        return pooled

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        pooled = as_array(gradient.contiguous().flatten(2))
        threads = use_threads(gradient.numel())
        gradients = []
        for shape, plan in ctx.levels:
            table = torch.zeros(shape, dtype=sum_dtype(gradient.dtype))
            roi_kernels.unpool(as_array(table), pooled, plan, threads)
            gradients.append(table.to(gradient.dtype).permute(0, 3, 1, 2))
        return None, None, None, None, *gradients


def _in_feature_pixels(boxes: Tensor, scale: float, aligned: bool) -> Tensor:
    boxes = boxes * scale
    if aligned:
        return boxes - 0.5
    return torch.cat([boxes[:, :2], torch.maximum(boxes[:, 2:], boxes[:, :2] + 1)], dim=1)
