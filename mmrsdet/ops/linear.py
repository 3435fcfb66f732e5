"""A linear layer and its gradients, on the faster of the processor's matrix products."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from mmrsdet.ops.convolution import runs_on_onednn
from mmrsdet.ops.products import HAS_AVX512, times_transpose


def linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if HAS_AVX512 and input.dim() == 2 and input.dtype == torch.float32 and runs_on_onednn(input):
        return _Linear.apply(input, weight, bias)
    return F.linear(input, weight, bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(input, weight)
        return times_transpose(input, weight, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        input, weight = ctx.saved_tensors
        needs_input, needs_weight, needs_bias = ctx.needs_input_grad
        # A strided view of a wide input takes three times as long as a copy of it.
        for_weight = times_transpose(gradient.T, input.T.contiguous()) if needs_weight else None
        for_input = times_transpose(gradient, weight.T) if needs_input else None
        return for_input, for_weight, gradient.sum(0) if needs_bias else None
