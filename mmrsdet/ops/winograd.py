"""A 3 x 3 convolution in a quarter of the multiplications, for float32 on the CPU.

Each 4 x 4 tile of the output comes from 36 products in a transformed space (Lavin and Gray,
2016). Over many tiles and channels those are 36 matrix products, which torch computes.
Stride and padding are 1, and maps are channels-last.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from mmrsdet.ops import winograd_kernels as kernels
from mmrsdet.ops.numba_support import as_array, use_threads
from mmrsdet.ops.winograd_kernels import PATCH, TAPS, TILE

_PLANES = PATCH * PATCH
_NOTHING = np.empty((0, 0, 0), np.float32)


def convolve(
    input: Tensor, weight: Tensor, bias: Tensor | None, residual: Tensor | None, relu: bool
) -> Tensor:
    """`relu(conv2d(input, weight, bias, padding=1) + residual)`."""
    images, _, height, width = input.shape
    output = torch.empty(
        images, len(weight), height, width, dtype=input.dtype, memory_format=torch.channels_last
    )
    # The kernel checks no bounds.
    bias = None if bias is None else bias.expand(len(weight))
    residual = None if residual is None else residual.expand_as(output)
    filters = _transform_filters(weight).mT
    for corners, products, patches in _blocks(_tiles(images, height, width), weight):
        torch.bmm(_transform(input, corners, PATCH, patches), filters, out=products)
        _transform_back(products, corners, TILE, output, bias, residual, relu)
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
    tiles = _tiles(images, height, width)
    active = kernels.patches_with_values(_rows(gradient), tiles, len(weight))
    # With no tile at all, nothing would set the weight's sums.
    active[0] = True
    for_input = for_weight = None
    if needs_input:
        filters = _transform_filters(weight.flip(2, 3))
        for_input = torch.empty_like(input) if active.all() else torch.zeros_like(input)
    sums = weight.new_empty(_PLANES, len(weight), channels) if needs_weight else None
    for block, (corners, patches, planes) in enumerate(_blocks(tiles[active], weight)):
        _transform(gradient, corners, PATCH, patches)
        if for_input is not None:
            _transform_back(torch.bmm(patches, filters, out=planes), corners, TILE, for_input)
        if sums is not None:
            sums.baddbmm_(patches.mT, _transform(input, corners, TILE, planes), beta=min(block, 1))
    if sums is not None:
        for_weight = torch.empty_like(weight, memory_format=torch.channels_last)
        _transform_back(sums, _tiles(len(weight), TAPS, TAPS), TAPS, for_weight)
        for_weight = for_weight.flip(2, 3)
    return for_input, for_weight


@lru_cache(64)
def _tiles(images: int, height: int, width: int) -> np.ndarray:
    """The image, top and left of each tile, as (T, 3)."""
    return np.mgrid[:images, :height:TILE, :width:TILE].reshape(3, -1).T.copy()


def _blocks(tiles: np.ndarray, weight: Tensor) -> Iterator[tuple[np.ndarray, Tensor, Tensor]]:
    """Some of the tiles, with room for their planes of output and of input channels.

    They are enough to repay reading the filters, and few enough for the planes to stay in cache.
    """
    limit = 256 if weight.shape[:2].numel() <= 128 * 128 else 512
    blocks = np.array_split(tiles, math.ceil(len(tiles) / limit))
    rooms = [weight.new_empty(_PLANES * len(blocks[0]), width) for width in weight.shape[:2]]
    for corners in blocks:
        outputs, inputs = (room[: _PLANES * len(corners)] for room in rooms)
        yield corners, outputs.unflatten(0, (_PLANES, -1)), inputs.unflatten(0, (_PLANES, -1))


def _rows(maps: Tensor) -> np.ndarray:
    """(N, C, H, W) as (N, H, W * C), which is a view if it is channels-last."""
    return as_array(maps.permute(0, 2, 3, 1).contiguous().flatten(2))


def _transform(maps: Tensor, corners: np.ndarray, side: int, planes: Tensor) -> Tensor:
    """Fill and return `planes` (36, T, C)."""
    grid = planes.unflatten(0, (PATCH, PATCH)).numpy()
    kernels.transform(_rows(maps), corners, side, grid, use_threads(grid.size))
    return planes


def _transform_filters(weight: Tensor) -> Tensor:
    """(36, O, C). Each filter is a map of one tile."""
    planes = weight.new_empty(_PLANES, *weight.shape[:2])
    return _transform(weight, _tiles(len(weight), TAPS, TAPS), TAPS, planes)


def _transform_back(
    planes: Tensor,
    corners: np.ndarray,
    side: int,
    maps: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    relu: bool = False,
) -> None:
    kernels.transform_back(
        planes.unflatten(0, (PATCH, PATCH)).numpy(),
        corners,
        side,
        _rows(maps),
        np.zeros(side * maps.shape[1], np.float32)
        if bias is None
        else np.tile(as_array(bias), side),
        _NOTHING if residual is None else _rows(residual),
        np.float32(0 if relu else -np.inf),
        use_threads(planes.numel()),
    )
