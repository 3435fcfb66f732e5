"""Deformable convolution: a gather and one matrix product, or torchvision's kernel on CUDA."""

import torch
import torchvision
from torch import Tensor
from torch.nn.modules.utils import _pair

from mmrsdet.ops.convolution import Geometry, fused_conv2d
from mmrsdet.ops.dispatch import is_recording
from mmrsdet.ops.gather import weighted_gather
from mmrsdet.ops.numba_support import sum_dtype

Pair = int | tuple[int, int]


def deform_conv2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    mask: Tensor | None = None,
) -> Tensor:
    """`torchvision.ops.deform_conv2d`, with its arguments. Positions stay in float32."""
    geometry = _pair(stride), _pair(padding), _pair(dilation)
    if input.is_cuda and not is_recording():
        return torchvision.ops.deform_conv2d(input, offset, weight, bias, *geometry, mask)
    images, channels, height, width = input.shape
    out_channels, group_channels, kernel_h, kernel_w = weight.shape
    out_h, out_w = offset.shape[2:]
    points = kernel_h * kernel_w
    offset_groups = offset.shape[1] // (2 * points)
    groups = channels // group_channels

    # Positions are indexed (image, output y, output x, kernel y, kernel x, offset group).
    grouped = (images, offset_groups, kernel_h, kernel_w, -1, out_h, out_w)
    order = (4, 0, 5, 6, 2, 3, 1)
    shift_y, shift_x = offset.to(sum_dtype(input.dtype)).reshape(grouped).permute(order)
    y = _grid(height, out_h, kernel_h, *(pair[0] for pair in geometry)).to(input.device)
    x = _grid(width, out_w, kernel_w, *(pair[1] for pair in geometry)).to(input.device)
    ys, y_weights = _neighbours(shift_y + y[:, None, :, None, None], height)
    xs, x_weights = _neighbours(shift_x + x[None, :, None, :, None], width)
    if mask is not None:
        y_weights = y_weights * mask.reshape(grouped).permute(order)
    first_pixel = torch.arange(images, device=input.device).view(-1, 1, 1, 1, 1, 1) * (
        height * width
    )
    rows = ((first_pixel + ys * width)[:, None] + xs) * offset_groups
    rows = rows + torch.arange(offset_groups, device=input.device)
    weights = y_weights[:, None] * x_weights

    table = input.permute(0, 2, 3, 1).reshape(-1, channels // offset_groups)
    columns = weighted_gather(table, rows.reshape(4, -1).T, weights.reshape(4, -1).T)
    columns = columns.view(images, out_h, out_w, points, groups, group_channels).transpose(3, 4)
    columns = columns.reshape(images, out_h, out_w, -1).permute(0, 3, 1, 2)
    # As a 1x1 convolution, which picks the processor's best kernel for the product.
    matrix = weight.permute(0, 2, 3, 1).reshape(out_channels, -1, 1, 1).to(input.dtype)
    bias = None if bias is None else bias.to(input.dtype)
    return fused_conv2d(columns, matrix, bias, Geometry(groups=groups))


def _grid(size: int, outputs: int, kernel: int, stride: int, padding: int, dilation: int) -> Tensor:
    """Where a plain convolution reads along one axis: (outputs, kernel)."""
    expected = (size + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1
    if outputs != expected:
        raise ValueError(f"the offsets have {outputs} positions where the output has {expected}")
    return torch.arange(outputs)[:, None] * stride - padding + torch.arange(kernel) * dilation


def _neighbours(position: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The two pixels around each position and their weights, which are 0 outside the map."""
    position = position.contiguous()
    before = position.detach().floor()
    pixels = torch.stack([before, before + 1])
    fraction = position - before
    inside = (pixels >= 0) & (pixels < size)
    return pixels.long().clamp_(0, size - 1), torch.stack([1 - fraction, fraction]) * inside
