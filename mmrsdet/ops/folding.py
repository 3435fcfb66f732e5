"""A convolution's weight times its norm's scale, in one pass each way where torch takes seven."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from mmrsdet.jit import kernel
from mmrsdet.ops.numba_support import VECTOR_MATH, as_array, is_watched, load, stored, use_threads


def scale_filters(weight: Tensor, scale: Tensor, dtype: torch.dtype) -> Tensor:
    """`weight` (O, C, H, W) times `scale` (O), in `dtype`."""
    kernel_fits = weight.dtype == scale.dtype == torch.float32 and dtype != torch.float16
    # Inference folds once, which does not repay starting Numba.
    trains = weight.requires_grad and torch.is_grad_enabled()
    if weight.is_cpu and kernel_fits and trains and not is_watched():
        return _ScaleFilters.apply(weight, scale, dtype)
    return (weight * scale[:, None, None, None]).to(dtype)


def _rows(filters: Tensor) -> np.ndarray:
    """A view if the filters are channels-last, as the fast path's are, and otherwise a copy."""
    return as_array(filters.permute(0, 2, 3, 1).contiguous().flatten(1))


class _ScaleFilters(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, scale: Tensor, dtype: torch.dtype) -> Tensor:
        ctx.save_for_backward(weight, scale)
        scaled = torch.empty_like(weight, dtype=dtype, memory_format=torch.channels_last)
        use_threads(weight.numel())
        _scale(_rows(weight), as_array(scale), _rows(scaled))
        return scaled

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        weight, scale = ctx.saved_tensors
        for_weight = torch.empty_like(weight, memory_format=torch.channels_last)
        for_scale = torch.empty_like(scale)
        use_threads(weight.numel())
        _unscale(
            _rows(gradient), _rows(weight), as_array(scale), _rows(for_weight), as_array(for_scale)
        )
        return for_weight, for_scale, None


@kernel(parallel=True)
def _scale(weight: np.ndarray, scale: np.ndarray, scaled: np.ndarray) -> None:
    for row in numba.prange(len(weight)):
        factor = scale[row]
        for column in range(weight.shape[1]):
            scaled[row, column] = stored(weight[row, column] * factor, scaled)


@kernel(parallel=True, fastmath=VECTOR_MATH)
def _unscale(
    gradient: np.ndarray,
    weight: np.ndarray,
    scale: np.ndarray,
    for_weight: np.ndarray,
    for_scale: np.ndarray,
) -> None:
    for row in numba.prange(len(weight)):
        factor, total = scale[row], np.float32(0)
        for column in range(weight.shape[1]):
            value = load(gradient[row, column])
            for_weight[row, column] = value * factor
            total += value * weight[row, column]
        for_scale[row] = total
