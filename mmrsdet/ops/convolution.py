"""Convolution with its residual sum and ReLU in the same pass over memory.

A layer's kernel follows from its shapes and the processor, never from timing, so runs repeat.
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from mmrsdet.ops import dense_gradients, winograd
from mmrsdet.ops.depthwise import depthwise_backward
from mmrsdet.ops.numba_support import is_watched
from mmrsdet.ops.products import HAS_AVX512

# Below these, the transforms cost as much as Winograd's products save.
_WINOGRAD_WIDTH, _WINOGRAD_PIXELS = (64, 2048) if HAS_AVX512 else (14, 384)
# Pixels times pairs of channels. Smaller layers would not repay compiling the transforms.
_WINOGRAD_WORK = 12_000_000


class Geometry(NamedTuple):
    stride: tuple[int, ...] = (1, 1)
    padding: tuple[int, ...] = (0, 0)
    dilation: tuple[int, ...] = (1, 1)
    groups: int = 1


def runs_on_onednn(input: Tensor) -> bool:
    if not input.is_cpu or is_watched() or not torch.backends.mkldnn.is_available():
        return False
    if input.dtype == torch.bfloat16:
        return input.numel() > 0 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return input.numel() > 0 and input.dtype == torch.float32


def fused_conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    geometry: Geometry,
    residual: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    """`relu(conv2d(input, weight, bias) + residual)`, for tensors of one type."""
    if runs_on_onednn(input):
        return _FusedConvolution.apply(
            _channels_last(input), weight, bias, geometry, residual, relu
        )
    if input.is_cpu and input.dtype == torch.bfloat16 and not is_watched():
        # Without oneDNN, torch rounds the input's gradient after every term of its sum.
        bias, residual = (each if each is None else each.float() for each in (bias, residual))
        with torch.autocast("cpu", enabled=False):
            output = fused_conv2d(input.float(), weight.float(), bias, geometry, residual, relu)
        return output.bfloat16()
    output = F.conv2d(input, weight, bias, *geometry)
    if residual is not None:
        output += residual
    return output.relu_() if relu else output


def packed_for(input: Tensor, weight: Tensor, geometry: Geometry) -> Tensor:
    """The weight in the layout that `fused_conv2d` would otherwise make on every call."""
    if not runs_on_onednn(input) or _is_winograd_layer(weight, geometry):
        return weight
    stride, padding, dilation, groups = geometry
    return torch.ops.mkldnn._reorder_convolution_weight(
        weight, padding, stride, dilation, groups, input.shape
    )


def _channels_last(maps: Tensor) -> Tensor:
    return maps.contiguous(memory_format=torch.channels_last)


def _is_winograd_layer(weight: Tensor, geometry: Geometry) -> bool:
    fits = weight.shape[2:] == (3, 3) and geometry == Geometry(padding=(1, 1))
    outputs, inputs = weight.shape[:2]
    # The products grow with the left side, and the transforms with the right.
    wide = outputs * inputs >= _WINOGRAD_WIDTH * (outputs + inputs)
    return fits and wide and weight.dtype == torch.float32


def _suits_winograd(input: Tensor, weight: Tensor, geometry: Geometry) -> bool:
    if not _is_winograd_layer(weight, geometry) or input.shape[1] != weight.shape[1]:
        return False
    pixels = input.numel() // input.shape[1]
    return pixels >= _WINOGRAD_PIXELS and input.numel() * len(weight) >= _WINOGRAD_WORK


def _suits_products(weight: Tensor, geometry: Geometry) -> bool:
    if geometry.groups > 1 or geometry.dilation != (1, 1):
        return False
    if weight.shape[1] < 64:
        # oneDNN is faster here, but writes out of bounds for a strided 1 x 1 on a few channels.
        return weight.shape[2:] == (1, 1) and geometry.stride != (1, 1)
    # With AVX-512, oneDNN's own gradients are fast.
    return weight.dtype == torch.float32 and not HAS_AVX512


def _is_large_depthwise(input: Tensor, weight: Tensor, geometry: Geometry) -> bool:
    channels, _, height, width = weight.shape
    same_size = Geometry(padding=(height // 2, width // 2), groups=channels)
    large_and_odd = width > 3 and height * width % 2 == 1
    return large_and_odd and geometry == same_size and input.shape[1] == channels


def _convolve(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    geometry: Geometry,
    residual: Tensor | None,
    relu: bool,
) -> Tensor:
    residual = None if residual is None else _channels_last(residual)
    if _suits_winograd(input, weight, geometry):
        return winograd.convolve(input, weight, bias, residual, relu)
    # oneDNN's fused kernels, which torch exposes for its compiler but gives no gradient.
    stride, padding, dilation, groups = geometry
    layer = (weight, bias, padding, stride, dilation, groups)
    kernel = torch.ops.mkldnn._convolution_pointwise
    if residual is None:
        return kernel.default(input, *layer, "relu" if relu else "none", [], "")
    # Without AVX-512 the fused sum is slower than a second pass, in torch 2.10 by up to a half.
    # That version's also fails on a map of one pixel.
    if (input.dtype == torch.float32 and not HAS_AVX512) or residual.shape[2:].numel() == 1:
        output = kernel.default(input, *layer, "none", [], "")
        if relu and output.dtype == torch.float32:
            return torch.ops.aten._add_relu_(output, residual)
        return output.add_(residual).relu_() if relu else output.add_(residual)
    return kernel.binary(input, residual, *layer, "add", None, "relu" if relu else None, [], None)


def _gradients(
    gradient: Tensor, input: Tensor, weight: Tensor, geometry: Geometry, needs: tuple[bool, bool]
) -> tuple[Tensor | None, Tensor | None]:
    """For the input and the weight, where `needs` asks for them."""
    stride, padding, dilation, groups = geometry
    if _suits_winograd(input, weight, geometry):
        return winograd.gradients(gradient, input, weight, *needs)
    if _is_large_depthwise(input, weight, geometry):
        return depthwise_backward(gradient, input, weight)
    if _suits_products(weight, geometry):
        layer = (gradient, input, weight, stride, padding)
        return (
            dense_gradients.for_input(*layer) if needs[0] else None,
            dense_gradients.for_weight(*layer) if needs[1] else None,
        )
    if weight.dtype == torch.float32 and weight.shape[2:] == (1, 1) and HAS_AVX512:
        # It changes nothing for a 1 x 1, but on one thread torch gives oneDNN only dilated ones.
        dilation = (2, 2)
    settings = (stride, padding, dilation, False, (0, 0), groups, (*needs, False))
    return torch.ops.aten.convolution_backward(gradient, input, weight, None, *settings)[:2]


class _FusedConvolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        geometry: Geometry,
        residual: Tensor | None,
        relu: bool,
    ) -> Tensor:
        output = _convolve(input, weight, bias, geometry, residual, relu)
        ctx.save_for_backward(input, weight, output if relu else None)
        ctx.geometry = geometry
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        input, weight, activated = ctx.saved_tensors
        needs = ctx.needs_input_grad
        gradient = _channels_last(gradient)
        if activated is not None:
            gradient = torch.ops.aten.threshold_backward(gradient, activated, 0)
        for_input, for_weight = _gradients(gradient, input, weight, ctx.geometry, needs[:2])
        for_bias = gradient.sum((0, 2, 3)) if needs[2] else None
        return for_input, for_weight, for_bias, None, gradient if needs[4] else None, None
