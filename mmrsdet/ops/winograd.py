"""A 3 x 3 convolution in a quarter or a fifth of the multiplications, for float32 on the CPU.

Each 4 x 4 tile of the output comes from 36 products in a transformed space, and each 6 x 6 tile
from 64 (Lavin and Gray, 2016). Over many tiles and channels, each of these "planes" is a matrix
product. Stride and padding are 1, and maps are channels-last.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from mmrsdet.ops import winograd_kernels as kernels
from mmrsdet.ops.numba_support import as_array, use_threads
from mmrsdet.ops.products import multiply_planes
from mmrsdet.ops.winograd_kernels import TAPS

_NOTHING = np.empty((0, 0, 0), np.float32)


def convolve(
    input: Tensor, weight: Tensor, bias: Tensor | None, residual: Tensor | None, relu: bool
) -> Tensor:
    """`relu(conv2d(input, weight, bias, padding=1) + residual)`."""
    images, _, height, width = input.shape
    tile, patch = _sides(input, weight)
    shape = images, len(weight), height, width
    output = torch.empty(shape, dtype=input.dtype, memory_format=torch.channels_last)
    # The kernel checks no bounds.
    bias = None if bias is None else bias.expand(len(weight))
    residual = None if residual is None else residual.expand_as(output)
    filters = _transform_filters(weight, patch).mT
    for corners, products, patches in _blocks(_tiles(images, height, width, tile), weight, patch):
        multiply_planes(_transform(input, corners, patch, patches), filters, products)
        _transform_back(products, corners, tile, output, bias, residual, relu)
    return output


def gradients(
    gradient: Tensor, input: Tensor, weight: Tensor, needs_input: bool, needs_weight: bool
) -> tuple[Tensor | None, Tensor | None]:
    """For the input and the weight.

    The input's is a convolution of `gradient` with the filters turned by half a turn. The
    weight's comes from the same transformed patches, so the forward pass has nothing to keep.
    Tiles with no gradient are skipped. In a head or a pyramid, whose loss reads only some of the
    anchors and RoIs, that is often most of them.
    """
    images, channels, height, width = input.shape
    tile, patch = _sides(input, weight)
    tiles = _tiles(images, height, width, tile)
    active = kernels.patches_with_values(_rows(gradient), tiles, patch, len(weight))
    # With no tile at all, nothing would set the weight's sums.
    active[0] = True
    for_input = for_weight = None
    if needs_input:
        filters = _transform_filters(weight.flip(2, 3), patch)
        for_input = torch.empty_like(input) if active.all() else torch.zeros_like(input)
    sums = weight.new_empty(patch**2, len(weight), channels) if needs_weight else None
    for block, (corners, patches, planes) in enumerate(_blocks(tiles[active], weight, patch)):
        _transform(gradient, corners, patch, patches)
        if for_input is not None:
            _transform_back(multiply_planes(patches, filters, planes), corners, tile, for_input)
        if sums is not None:
            multiply_planes(patches.mT, _transform(input, corners, tile, planes), sums, block > 0)
    if sums is not None:
        for_weight = torch.empty_like(weight, memory_format=torch.channels_last)
        _transform_back(sums, _tiles(len(weight), TAPS, TAPS, TAPS), TAPS, for_weight)
        for_weight = for_weight.flip(2, 3)
    return for_input, for_weight


def _sides(input: Tensor, weight: Tensor) -> tuple[int, int]:
    """Of a tile and of its patch. Large ones overhang small maps, and swell wide filters."""
    large = input.shape[2:].numel() >= 3000 and weight.shape[:2].numel() <= 256 * 256
    return (6, 8) if large else (4, 6)


@lru_cache(64)
def _tiles(images: int, height: int, width: int, side: int) -> np.ndarray:
    """The image, top and left of each tile, as (T, 3)."""
    return np.mgrid[:images, :height:side, :width:side].reshape(3, -1).T.copy()


def _blocks(
    tiles: np.ndarray, weight: Tensor, patch: int
) -> Iterator[tuple[np.ndarray, Tensor, Tensor]]:
    """Some of the tiles, with room for their planes of output and of input channels.

    They are enough to repay reading the filters, and few enough for the planes to stay in cache.
    """
    planes = patch**2
    rows = 9_000 if weight.shape[:2].numel() <= 128 * 128 else 19_000
    blocks = np.array_split(tiles, math.ceil(len(tiles) * planes / rows))
    rooms = [weight.new_empty(planes * len(blocks[0]), width) for width in weight.shape[:2]]
    for corners in blocks:
        outputs, inputs = (room[: planes * len(corners)] for room in rooms)
        yield corners, outputs.unflatten(0, (planes, -1)), inputs.unflatten(0, (planes, -1))


def _rows(maps: Tensor) -> np.ndarray:
    """(N, C, H, W) as (N, H, W * C), which is a view if it is channels-last."""
    return as_array(maps.permute(0, 2, 3, 1).contiguous().flatten(2))


def _grid(planes: Tensor) -> np.ndarray:
    """(patch * patch, T, C) as (patch, patch, T, C)."""
    return planes.unflatten(0, (math.isqrt(len(planes)), -1)).numpy()


def _transform(maps: Tensor, corners: np.ndarray, side: int, planes: Tensor) -> Tensor:
    kernels.transform(_rows(maps), corners, side, _grid(planes), use_threads(planes.numel()))
    return planes


def _transform_filters(weight: Tensor, patch: int) -> Tensor:
    """(patch * patch, O, C). Each filter is a map of one tile."""
    planes = weight.new_empty(patch**2, *weight.shape[:2])
    return _transform(weight, _tiles(len(weight), TAPS, TAPS, TAPS), TAPS, planes)


def _transform_back(
    planes: Tensor,
    corners: np.ndarray,
    side: int,
    maps: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    relu: bool = False,
) -> None:
    bias = planes.new_zeros(maps.shape[1]) if bias is None else bias
    kernels.transform_back(
        _grid(planes),
        corners,
        side,
        _rows(maps),
        np.tile(as_array(bias), side),
        _NOTHING if residual is None else _rows(residual),
        np.float32(0 if relu else -np.inf),
        use_threads(planes.numel()),
    )
