"""RoIAlign over a feature pyramid: our gather on the CPU, torch's own kernels elsewhere."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor

from mmrsdet.ops import roi_kernels
from mmrsdet.ops.dispatch import Operator, cpu_operator
from mmrsdet.ops.numba_support import as_array, kernel_input, sum_dtype, use_threads
from mmrsdet.ops.rectangles import turned, with_sides_from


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

    Oriented RoIs are (R, 6: image, cx, cy, w, h, radians clockwise). They are pooled as by mmcv's
    `RoIAlignRotated(clockwise=True)`, and need a fixed `sampling_ratio`.

    With `levels` (R), each RoI reads that level alone and the result is (R, C, h, w). Without,
    it reads all of them, side by side: (R, levels * C, h, w). The result has the features'
    type; coordinates and sums are never narrower than float32.
    """
    dtype = features[0].dtype
    if levels is not None and any(each.shape[1] != features[0].shape[1] for each in features):
        raise ValueError(f"the levels differ in their channels: {[f.shape[1] for f in features]}")
    if _are_oriented(rois) and sampling.sampling_ratio <= 0:
        raise ValueError("oriented RoIs need a fixed sampling_ratio; the usual one is 2")
    return _pool_pyramid(
        [feature.to(dtype) for feature in features],
        rois.detach().to(sum_dtype(dtype)),
        levels,
        list(scales),
        list(sampling.output_size),
        sampling.sampling_ratio,
        sampling.aligned,
    )


def _are_oriented(rois: Tensor) -> bool:
    return rois.shape[1] == 6


@Operator
def _pool_pyramid(
    features: list[Tensor],
    rois: Tensor,
    levels: Tensor | None,
    scales: list[float],
    bins: list[int],
    sampling_ratio: int,
    aligned: bool,
) -> Tensor:
    align = _align_oriented if _are_oriented(rois) else torchvision.ops.roi_align

    def pool(feature: Tensor, scale: float, chosen: Tensor) -> Tensor:
        pooled = align(feature.to(rois.dtype), chosen, bins, scale, sampling_ratio, aligned)
        return pooled.to(feature.dtype)

    if levels is None:
        return torch.cat([pool(*level, rois) for level in zip(features, scales, strict=True)], 1)
    # All before any pooling, so that only the first waits for a GPU.
    rows = [(levels == level).nonzero()[:, 0] for level in range(len(features))]
    parts = list(map(pool, features, scales, (rois[each] for each in rows)))
    return torch.cat(parts)[torch.cat(rows).argsort()]


def _align_oriented(
    feature: Tensor, rois: Tensor, bins: list[int], scale: float, samples: int, aligned: bool
) -> Tensor:
    """One `grid_sample` serves the batch, whose images are laid one below the other."""
    images, channels, height, width = feature.shape
    boxes = _in_feature_pixels(rois[:, 1:], scale, aligned)
    centre_x, centre_y, box_width, box_height, angle = boxes[:, :, None, None].unbind(1)
    down, across = (
        (torch.arange(count, dtype=rois.dtype, device=rois.device) + 0.5) / count - 0.5
        for count in (bins[0] * samples, bins[1] * samples)
    )
    x, y = turned(across * box_width, down[:, None] * box_height, angle.cos(), angle.sin())
    x, y = x + centre_x, y + centre_y
    inside = (x >= -1) & (x <= width) & (y >= -1) & (y <= height)
    x = x.clamp(min=0).clamp(max=width - 1)
    y = y.clamp(min=0).clamp(max=height - 1) + rois[:, :1, None] * height
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / (images * height) - 1], -1)
    grid = torch.where(inside[..., None], grid, torch.full_like(grid, -3))
    stacked = feature.transpose(0, 1).flatten(1, 2)[None]
    sampled = F.grid_sample(stacked, grid.flatten(0, 1)[None], align_corners=False)
    by_bin = sampled.reshape(int(channels), -1, bins[0], samples, bins[1], samples)
    return by_bin.mean((3, 5)).transpose(0, 1).contiguous()


@_pool_pyramid.fake
def _empty_result(
    features: list[Tensor], rois: Tensor, levels: Any, scales: Any, bins: list[int], *rest: Any
) -> Tensor:
    widths = [feature.shape[1] for feature in features]
    return features[0].new_empty(rois.shape[0], sum(widths) if levels is None else widths[0], *bins)


@_pool_pyramid.kernel("cpu")
def _gather(
    features: list[Tensor], rois: Tensor, levels: Tensor | None, scales: list[float], *sampling: Any
) -> Tensor:
    if not ((rois[:, 0] >= 0) & (rois[:, 0] < len(features[0]))).all():
        raise IndexError(f"an RoI names an image outside the batch of {len(features[0])}")
    readable = [kernel_input(feature) for feature in features]
    pooled = _empty_result(readable, rois, levels, scales, *sampling)
    use_threads(pooled.numel())
    plans = _plans([feature.shape[1] for feature in features], rois, levels, scales, *sampling)
    for feature, plan in zip(readable, plans, strict=True):
        table = feature.permute(0, 2, 3, 1).contiguous()
        roi_kernels.pool(as_array(table), as_array(pooled.flatten(2)), plan)
    return pooled.to(features[0].dtype)


@cpu_operator
def _pool_pyramid_backward(
    gradient: Tensor,
    shapes: list[int],
    rois: Tensor,
    levels: Tensor | None,
    scales: list[float],
    bins: list[int],
    sampling_ratio: int,
    aligned: bool,
) -> list[Tensor]:
    """`shapes` is the features' shapes, end to end."""
    pooled = as_array(kernel_input(gradient).contiguous().flatten(2))
    threads = use_threads(gradient.numel())
    tables = _zero_gradients(rois, shapes)
    plans = _plans(shapes[1::4], rois, levels, scales, bins, sampling_ratio, aligned)
    for table, plan in zip(tables, plans, strict=True):
        roi_kernels.unpool(as_array(table.permute(0, 2, 3, 1)), pooled, plan, threads)
    return [table.to(gradient.dtype) for table in tables]


@_pool_pyramid_backward.fake
def _zero_gradients(like: Tensor, shapes: list[int], *rest: Any) -> list[Tensor]:
    sizes = zip(shapes[::4], shapes[2::4], shapes[3::4], shapes[1::4], strict=True)
    return [like.new_zeros(size).permute(0, 3, 1, 2) for size in sizes]


def _save(ctx: Any, inputs: tuple, output: Tensor) -> None:
    features, rois, levels, *ctx.settings = inputs
    ctx.shapes = [size for feature in features for size in feature.shape]
    ctx.save_for_backward(rois, levels)


def _backward(ctx: Any, gradient: Tensor) -> tuple:
    for_features = _pool_pyramid_backward(gradient, ctx.shapes, *ctx.saved_tensors, *ctx.settings)
    return for_features, *[None] * 6


def _flops(pooled: torch.Size, sampling_ratio: int) -> int:
    """Four pixels a sample. Adaptive sampling depends on the boxes, and counts as 2 x 2."""
    return 2 * 4 * (sampling_ratio if sampling_ratio > 0 else 2) ** 2 * pooled.numel()


_pool_pyramid.gradient(_backward, _save)
_pool_pyramid.flops(lambda *inputs, out_shape: _flops(out_shape, inputs[-2]))
_pool_pyramid_backward.flops(lambda *inputs, out_shape: _flops(inputs[0], inputs[-2]))


def _plans(
    widths: list[int],
    rois: Tensor,
    levels: Tensor | None,
    scales: list[float],
    bins: list[int],
    sampling_ratio: int,
    aligned: bool,
) -> Iterator[roi_kernels.Plan]:
    images = as_array(rois[:, 0].long().contiguous())
    for level, scale in enumerate(scales):
        rows = torch.arange(len(rois)) if levels is None else (levels == level).nonzero()[:, 0]
        yield roi_kernels.Plan(
            images=images,
            boxes=as_array(_in_feature_pixels(rois[:, 1:], scale, aligned).contiguous()),
            rows=as_array(rows.contiguous()),
            sampling_ratio=sampling_ratio,
            bins=(bins[0], bins[1]),
            first_channel=sum(widths[:level]) if levels is None else 0,
        )


def _in_feature_pixels(boxes: Tensor, scale: float, aligned: bool) -> Tensor:
    if boxes.shape[1] == 5:
        centres = boxes[:, :2] * scale - (0.5 if aligned else 0)
        boxes = torch.cat([centres, boxes[:, 2:4] * scale, boxes[:, 4:]], dim=1)
        return boxes if aligned else with_sides_from(1, boxes)
    boxes = boxes * scale
    if aligned:
        return boxes - 0.5
    return torch.cat([boxes[:, :2], torch.maximum(boxes[:, 2:], boxes[:, :2] + 1)], dim=1)
