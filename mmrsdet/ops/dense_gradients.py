"""A convolution's gradients as matrix products, for channels-last maps.

Without AVX-512, oneDNN's gradient of a weight in this layout has a third of a product's rate.
"""

from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

Pair = tuple[int, ...]


def _pixels(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(0, 2)


def for_weight(
    gradient: Tensor, input: Tensor, weight: Tensor, stride: Pair, padding: Pair
) -> Tensor:
    """One product for each tap of the filter, with the pixels which that tap read."""
    height, width = weight.shape[2:]
    if any(padding):
        input = F.pad(input, (padding[1], padding[1], padding[0], padding[0]))
    windows = input.unfold(2, height, stride[0]).unfold(3, width, stride[1])
    result = torch.empty_like(weight, memory_format=torch.channels_last)
    for y, x in product(range(height), range(width)):
        torch.mm(_pixels(gradient).T, _pixels(windows[..., y, x]), out=result[..., y, x])
    return result


def for_input(
    gradient: Tensor, input: Tensor, weight: Tensor, stride: Pair, padding: Pair
) -> Tensor:
    if weight.shape[2:] != (1, 1) or any(padding):
        settings = (stride, padding, (1, 1), False, (0, 0), 1, (True, False, False))
        return torch.ops.aten.convolution_backward(gradient, input, weight, None, *settings)[0]
    images, _, height, width = gradient.shape
    read = gradient.new_empty(images, height, width, input.shape[1]).permute(0, 3, 1, 2)
    torch.mm(_pixels(gradient), weight.flatten(1), out=_pixels(read))
    if read.shape == input.shape:
        return read
    result = torch.zeros_like(input)
    result[:, :, :: stride[0], :: stride[1]] = read
    return result
