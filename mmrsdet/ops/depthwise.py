"""The gradients of a depthwise convolution. oneDNN has a fast kernel for them only up to 3x3."""

import numba
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmrsdet.jit import kernel
from mmrsdet.ops.numba_support import VECTOR_MATH, as_array, load, use_threads


def depthwise_backward(gradient: Tensor, input: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """For the input and the weight, at stride 1 with padding that keeps the size."""
    channels, _, height, width = weight.shape
    for_input = F.conv2d(
        gradient, weight.flip(2, 3), padding=(height // 2, width // 2), groups=channels
    )
    for_weight = torch.zeros(height, width, channels)
    use_threads(gradient.numel() * height * width)
    maps = (each.permute(0, 2, 3, 1).contiguous() for each in (gradient, input))
    _correlate(*map(as_array, (*maps, for_weight)))
    return for_input, for_weight.permute(2, 0, 1)[:, None].to(weight)


@kernel(parallel=True, fastmath=VECTOR_MATH)
def _correlate(gradient: np.ndarray, input: np.ndarray, sums: np.ndarray) -> None:
    images, height, width, channels = input.shape
    for tap in numba.prange(sums.shape[0] * sums.shape[1]):
        row, column = divmod(np.int64(tap), sums.shape[1])
        down, right = row - sums.shape[0] // 2, column - sums.shape[1] // 2
        total = np.zeros(channels, np.float32)
        for image in range(images):
            for y in range(max(0, -down), min(height, height - down)):
                for x in range(max(0, -right), min(width, width - right)):
                    here, there = gradient[image, y, x], input[image, y + down, x + right]
                    for channel in range(channels):
                        total[channel] += load(here[channel]) * load(there[channel])
        sums[row, column] = total
