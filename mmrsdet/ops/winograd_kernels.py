"""The transforms of Winograd's F(4 x 4, 3 x 3), on channels-last maps.

Lavin and Gray (2016), equation 8: a tile's output is A'[(G g G') * (B' d B)]A, for a filter g
and the 6 x 6 patch d under the tile. Every transform is M X M' for a small constant M, taken as
two products whose rows are whole runs of channels.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.polynomial.polynomial import polyfromroots, polyval

from mmrsdet.jit import kernel

TAPS, TILE, PATCH = 3, 4, 6
# Where the polynomials are evaluated, beside infinity. The usual 0, 1 and 2 round twice as much.
_POINTS = np.array([0, 0.625, -0.625, 1.5, -1.5])
# One cache line of float32. LLVM splits it into the vectors that the processor has.
_LANES = 16


def _toom_cook() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """B' (6, 6), A (6, 4) and G (6, 3)."""
    others = [polyfromroots(np.delete(_POINTS, i)) for i in range(len(_POINTS))]
    b = np.vstack([np.pad(others, ((0, 0), (0, 1))), polyfromroots(_POINTS)])
    a, g = (
        np.vstack([np.vander(_POINTS, n, increasing=True), np.eye(n)[-1]]) for n in (TILE, TAPS)
    )
    g[:-1] /= np.array([polyval(*pair) for pair in zip(_POINTS, others, strict=True)])[:, None]
    return b, a, g


def _product_with(matrix: np.ndarray) -> Any:
    """In a kernel, `product(source, target)` sets `target = matrix @ source`.

    Both are 2-D, with contiguous rows. This is written in LLVM's terms because its vectoriser
    gives up on a loop over twelve rows that might overlap.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, target = (
            context.make_array(*pair)(context, builder, value)
            for *pair, value in zip(signature.args, arguments, strict=True)
        )
        width = builder.extract_value(source.shape, 1)
        whole = builder.and_(width, width.type(-_LANES))

        def pointer(array: Any, row: int, column: Any, vector: Any) -> Any:
            offset = builder.mul(builder.extract_value(array.strides, 0), column.type(row))
            start = builder.gep(array.data, [column])
            return cgutils.pointer_add(builder, start, offset, vector.as_pointer())

        for first, last, lanes in ((width.type(0), whole, _LANES), (whole, width, 1)):
            vector = ir.VectorType(ir.FloatType(), lanes)
            with cgutils.for_range_slice(builder, first, last, width.type(lanes)) as (column, _):
                rows = [
                    builder.load(pointer(source, row, column, vector), align=4, typ=vector)
                    for row in range(matrix.shape[1])
                ]
                for row, factors in enumerate(matrix.tolist()):
                    total, *terms = (
                        builder.fmul(vector([factor] * lanes), values, flags=["contract"])
                        for factor, values in zip(factors, rows, strict=True)
                        if factor
                    )
                    for term in terms:
                        total = builder.fadd(total, term, flags=["contract"])
                    builder.store(total, pointer(target, row, column, vector), align=4)

    return intrinsic(lambda context, source, target: (types.void(source, target), generate))


_B, _A, _G = _toom_cook()
_from_patch, _from_tile, _from_filter = map(_product_with, (_B, _A, _G))
_to_tile, _to_filter = map(_product_with, (_A.T, _G.T))


@kernel(inline="always")
def _spread(source: np.ndarray, target: np.ndarray) -> None:
    if len(source) == PATCH:
        _from_patch(source, target)
    elif len(source) == TILE:
        _from_tile(source, target)
    else:
        _from_filter(source, target)


@kernel(inline="always")
def _gather(source: np.ndarray, target: np.ndarray) -> None:
    if len(target) == TILE:
        _to_tile(source, target)
    else:
        _to_filter(source, target)


@kernel(parallel=True)
def transform(
    maps: np.ndarray, corners: np.ndarray, side: int, planes: np.ndarray, threads: int
) -> None:
    """Fill `planes` (6, 6, T, C) from squares of `maps` (N, H, W * C), which is 0 outside.

    `corners` (T, 3) holds each square's image, top and left. Its `side` says whether it is a
    patch, a tile or a filter, and a patch starts one pixel earlier.
    """
    channels = planes.shape[3]
    height, width = maps.shape[1], maps.shape[2] // channels
    margin = 1 if side == PATCH else 0
    for thread in numba.prange(threads):
        padded = np.empty((side, side * channels), np.float32)
        half = np.empty((PATCH, side, channels), np.float32)
        half_rows = half.reshape(PATCH, -1)
        for square in range(
            thread * len(corners) // threads, (thread + 1) * len(corners) // threads
        ):
            image = corners[square, 0]
            top, left = corners[square, 1] - margin, corners[square, 2] - margin
            if 0 <= top <= height - side and 0 <= left <= width - side:
                columns = slice(left * channels, (left + side) * channels)
                _spread(maps[image, top : top + side, columns], half_rows)
            else:
                padded[:] = 0
                for y in range(max(top, 0), min(top + side, height)):
                    row = maps[image, y, max(left, 0) * channels : (left + side) * channels]
                    into = padded[y - top, max(-left, 0) * channels :]
                    for i in range(len(row)):
                        into[i] = row[i]
                _spread(padded, half_rows)
            for i in range(PATCH):
                _spread(half[i], planes[i, :, square])


@kernel(parallel=True)
def transform_back(
    planes: np.ndarray,
    corners: np.ndarray,
    side: int,
    maps: np.ndarray,
    bias: np.ndarray,
    residual: np.ndarray,
    floor: np.float32,
    threads: int,
) -> None:
    """Write tiles or filters into `maps`, as `max(square + bias + residual, floor)`.

    `bias` is repeated for a row of the square. `residual` is empty or shaped like `maps`.
    """
    channels = planes.shape[3]
    for thread in numba.prange(threads):
        half = np.empty((PATCH, side, channels), np.float32)
        half_rows = half.reshape(PATCH, -1)
        whole = np.empty((side, side * channels), np.float32)
        for square in range(
            thread * len(corners) // threads, (thread + 1) * len(corners) // threads
        ):
            image, top, left = corners[square, 0], corners[square, 1], corners[square, 2]
            for i in range(PATCH):
                _gather(planes[i, :, square], half[i])
            _gather(half_rows, whole)
            start, stop = left * channels, (left + side) * channels
            for y in range(top, min(top + side, maps.shape[1])):
                row, into = whole[y - top], maps[image, y, start:stop]
                if residual.size:
                    added = residual[image, y, start:stop]
                    for i in range(len(added)):
                        row[i] += added[i]
                for i in range(len(into)):
                    value = row[i] + bias[i]
                    into[i] = floor if value < floor else value


@kernel()
def patches_with_values(maps: np.ndarray, corners: np.ndarray, channels: int) -> np.ndarray:
    """Whether each tile's patch of `maps` holds anything but 0."""
    found = np.zeros(len(corners), np.bool_)
    for tile in range(len(corners)):
        image, top, left = corners[tile, 0], corners[tile, 1] - 1, corners[tile, 2] - 1
        for y in range(max(top, 0), min(top + PATCH, maps.shape[1])):
            row = maps[image, y, max(left, 0) * channels : (left + PATCH) * channels]
            nonzero = False
            for i in range(len(row)):
                nonzero |= row[i] != 0
            if nonzero:
                found[tile] = True
                break
    return found
