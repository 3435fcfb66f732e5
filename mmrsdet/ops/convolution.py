"""Convolution with its residual sum and ReLU in the same pass over memory."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from mmrsdet.ops.depthwise import depthwise_backward


class Geometry(NamedTuple):
    stride: tuple[int, ...] = (1, 1)
    padding: tuple[int, ...] = (0, 0)
    dilation: tuple[int, ...] = (1, 1)
    groups: int = 1


def runs_on_onednn(input: Tensor) -> bool:
    if input.device.type != "cpu" or not torch.backends.mkldnn.is_available() or not input.numel():
        return False
    if input.dtype == torch.bfloat16:
        return torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return input.dtype == torch.float32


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
        input = input.contiguous(memory_format=torch.channels_last)
        return _FusedConvolution.apply(input, weight, bias, geometry, residual, relu)
    if input.is_cpu and input.dtype == torch.bfloat16:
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
    if not runs_on_onednn(input):
        return weight
    stride, padding, dilation, groups = geometry
    return torch.ops.mkldnn._reorder_convolution_weight(
        weight, padding, stride, dilation, groups, input.shape
    )


def _is_large_depthwise(input: Tensor, weight: Tensor, geometry: Geometry) -> bool:
    channels, _, height, width = weight.shape
    same_size = Geometry(padding=(height // 2, width // 2), groups=channels)
    large_and_odd = width > 3 and height * width % 2 == 1
    return large_and_odd and geometry == same_size and input.shape[1] == channels


class _FusedConvolution(torch.autograd.Function):
    """oneDNN's fused kernels, which torch exposes for its compiler but gives no gradient."""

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
        stride, padding, dilation, groups = geometry
        layer = (weight, bias, padding, stride, dilation, groups)
        kernel = torch.ops.mkldnn._convolution_pointwise
        if residual is None:
            output = kernel.default(input, *layer, "relu" if relu else "none", [], "")
        else:
            residual = residual.contiguous(memory_format=torch.channels_last)
            activation = "relu" if relu else None
            output = kernel.binary(input, residual, *layer, "add", None, activation, [], None)
        ctx.save_for_backward(input, weight, output if relu else None)
        ctx.geometry = geometry
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        input, weight, activated = ctx.saved_tensors
        if activated is not None:
            gradient = torch.ops.aten.threshold_backward(gradient, activated, 0)
        stride, padding, dilation, groups = ctx.geometry
        layer = (stride, padding, dilation, False, (0, 0), groups)
        if _is_large_depthwise(input, weight, ctx.geometry):
            gradients = depthwise_backward(gradient, input, weight)
        else:
            gradients = torch.ops.aten.convolution_backward(
                gradient, input, weight, weight.shape[:1], *layer, ctx.needs_input_grad[:3]
            )
        wanted = [
            g if needed else None
            for g, needed in zip(gradients, ctx.needs_input_grad, strict=False)
        ]
        return *wanted, None, gradient if ctx.needs_input_grad[4] else None, None
