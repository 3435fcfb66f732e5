"""RoIAlign as ONNX Runtime does it fastest: each bin is a weighted sum of rows of one table.

Its own RoiAlign takes no oriented boxes, and reads one channel at a time, which for a cascade
with MLFF costs as much as all the rest of the network.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import onnx
import onnx.inliner
import onnx.parser
import torch
import torch.nn.functional as F
from torch import Tensor

from mmrsdet.ops.rectangles import turned
from mmrsdet.ops.roi_pooling import _pool_pyramid

OPSET = 20
DOMAIN = "mmrsdet"
# One RoI at a time, so that its rows are summed while they are still in the cache.
_WEIGHTED_ROWS = f"""
<domain: "{DOMAIN}", opset_import: ["": {OPSET}]>
WeightedRows (table, rows, weights) => (pooled) {{
    pooled = Scan <num_scan_inputs = 2, body = one_roi (its_rows, its_weights) => (by_channel) {{
        values = Gather(table, its_rows)
        sums = MatMul(its_weights, values)
        axis = Constant <value_ints = [2]> ()
        by_bin = Squeeze(sums, axis)
        by_channel = Transpose <perm = [0, 2, 1]> (by_bin)
    }}> (rows, weights)
}}
"""


class _WeightedRows(torch.autograd.Function):
    """L levels, B bins: (P, C), (R, L, B, taps) and (R, L, B, 1, taps) give (R, L, C, B)."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
        bags = rows.flatten(0, 2)
        sums = F.embedding_bag(bags, table, mode="sum", per_sample_weights=weights.view_as(bags))
        return sums.unflatten(0, rows.shape[:3]).mT

    @staticmethod
    def symbolic(graph: Any, table: Any, rows: Any, weights: Any) -> Any:
        pooled = graph.op(f"{DOMAIN}::WeightedRows", table, rows, weights)
        return pooled.setType(table.type().with_sizes([None] * 4))


@contextmanager
def pooling_by_rows() -> Iterator[None]:
    """While tracing, for one image. The graph then needs `in_standard_operators`."""
    portable = _pool_pyramid.portable

    def pool(*arguments: Any) -> Tensor:
        *common, samples, aligned = arguments
        return _pooled(*common, samples) if samples > 0 and aligned else portable(*arguments)  # type: ignore[call-arg]

    _pool_pyramid.portable = pool  # type: ignore[assignment]
    try:
        yield
    finally:
        _pool_pyramid.portable = portable


def in_standard_operators(model: onnx.ModelProto) -> onnx.ModelProto:
    model.functions.append(onnx.parser.parse_function(_WEIGHTED_ROWS))
    model = onnx.inliner.inline_local_functions(model)
    for ours in [each for each in model.opset_import if each.domain == DOMAIN]:
        model.opset_import.remove(ours)
    return model


def _pooled(
    features: list[Tensor],
    rois: Tensor,
    levels: Tensor | None,
    scales: list[float],
    bins: list[int],
    samples: int,
) -> Tensor:
    table = torch.cat([level.permute(0, 2, 3, 1).flatten(0, 2) for level in features])
    heights, widths = (torch.stack([f.shape[axis] for f in features]) for axis in (2, 3))  # type: ignore[misc]
    starts = (heights * widths).cumsum(0) - heights * widths
    # Each becomes (R or 1, levels or 1, 1).
    chosen = torch.arange(len(features))[None] if levels is None else levels[:, None]
    height, width, start, scale = (
        each[chosen][..., None] for each in (heights, widths, starts, torch.tensor(scales))
    )
    x, y = (points[:, None] * scale - 0.5 for points in _sample_points(rois[:, 1:], bins, samples))
    (left, right, to_left, to_right), (top, bottom, to_top, to_bottom) = (
        _neighbours(x, width.float()),
        _neighbours(y, height.float()),
    )
    top, bottom = (row * width.int() + start.int() for row in (top, bottom))
    to_top, to_bottom = to_top / samples**2, to_bottom / samples**2
    shape = -1, len(features) if levels is None else 1, bins[0] * bins[1], samples**2
    rows = [(row + column).reshape(shape) for row in (top, bottom) for column in (left, right)]
    weights = [(a * b).reshape(shape) for a in (to_top, to_bottom) for b in (to_left, to_right)]
    pooled = _WeightedRows.apply(table, torch.cat(rows, 3), torch.cat(weights, 3)[:, :, :, None])
    return pooled.reshape(-1, shape[1] * int(table.shape[1]), *bins)


def _sample_points(boxes: Tensor, bins: list[int], samples: int) -> tuple[Tensor, Tensor]:
    """x and y, each (R, points), with the points of a bin side by side."""
    down, across = (
        ((torch.arange(count * samples) + 0.5) / (count * samples) - 0.5).view(count, samples)
        for count in bins
    )
    down, across = (
        each.reshape(-1)
        for each in torch.broadcast_tensors(down[:, None, :, None], across[None, :, None])
    )
    if boxes.shape[1] == 4:
        x1, y1, x2, y2 = boxes.split(1, 1)
        return (x1 + x2) / 2 + across * (x2 - x1), (y1 + y2) / 2 + down * (y2 - y1)
    centre_x, centre_y, width, height, angle = boxes.split(1, 1)
    x, y = turned(across * width, down * height, angle.cos(), angle.sin())
    return x + centre_x, y + centre_y


def _neighbours(position: Tensor, length: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The pixel on each side and its weight. Over a pixel outside the map, both weights are 0."""
    inside = ((position >= -1) & (position <= length)).float()
    position = torch.minimum(position.clamp(min=0), length - 1)
    low = position.floor()
    share = (position - low) * inside
    return low.int(), position.ceil().int(), inside - share, share
