"""The transforms of Winograd's convolution, on channels-last maps.

A square tile of the output is A'[(G g G') * (B' d B)]A, for a 3 x 3 filter g and the patch d of
the input under the tile, which is two pixels wider (Lavin and Gray, 2016). Every transform is
M X M' for a small constant M, taken as two products whose rows are whole runs of channels.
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

TAPS = 3
# For tiles of 4 and of 6 pixels: where the polynomials are evaluated, beside infinity. The
# results' relative errors are 1e-6 and 4e-6, where a direct sum's is 6e-7.
_POINTS = (0, 0.625, -0.625, 1.5, -1.5), (0, 0.5, -0.5, 1, -1, 2, -2)
# One cache line of float32. LLVM splits it into the vectors that the processor has.
_LANES = 16


def _toom_cook(points: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """B', A and G, which have a row for each point and a last one for infinity."""
    others = [polyfromroots(np.delete(points, i)) for i in range(len(points))]
    b = np.vstack([np.pad(others, ((0, 0), (0, 1))), polyfromroots(points)])
    a, g = (
        np.vstack([np.vander(points, columns, increasing=True), np.eye(columns)[-1]])
        for columns in (len(points) - 1, TAPS)
    )
    g[:-1] /= np.array([polyval(*pair) for pair in zip(points, others, strict=True)])[:, None]
    return b, a, g


def _emit_product(builder: Any, matrix: np.ndarray, source: Any, target: Any) -> None:
    """`target = matrix @ source`, unrolled, in whole vectors of columns and then one by one."""

    def pointer(array: Any, row: int, column: Any, vector: Any) -> Any:
        offset = builder.mul(builder.extract_value(array.strides, 0), column.type(row))
        start = builder.gep(array.data, [column])
        return cgutils.pointer_add(builder, start, offset, vector.as_pointer())

    width = builder.extract_value(source.shape, 1)
    whole = builder.and_(width, width.type(-_LANES))
    for first, last, lanes in ((width.type(0), whole, _LANES), (whole, width, 1)):
        vector = ir.VectorType(ir.FloatType(), lanes)
        with cgutils.for_range_slice(builder, first, last, width.type(lanes)) as (column, _):
            rows = [
                builder.load(pointer(source, row, column, vector), align=4)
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


def _product_with(matrices: list[np.ndarray]) -> Any:
    """In a kernel, `product(source, target)` multiplies by the one of `matrices` whose shape fits.

    Both are 2-D, with contiguous rows. This is written in LLVM's terms because its vectoriser
    gives up on a loop over a dozen rows that might overlap.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, target = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        heights = [builder.extract_value(array.shape, 0) for array in (target, source)]
        for matrix in matrices:
            fits = (
                builder.icmp_signed("==", height, height.type(size))
                for height, size in zip(heights, matrix.shape, strict=True)
            )
            with builder.if_then(builder.and_(*fits)):
                _emit_product(builder, matrix, source, target)

    return intrinsic(lambda context, source, target: (types.void(source, target), generate))


_MATRICES = [_toom_cook(points) for points in _POINTS]
_spread = _product_with([matrix for each in _MATRICES for matrix in each])
_gather = _product_with([matrix.T for _, *a_and_g in _MATRICES for matrix in a_and_g])


@kernel(parallel=True)
def transform(
    maps: np.ndarray, corners: np.ndarray, side: int, planes: np.ndarray, threads: int
) -> None:
    """Fill `planes` (patch, patch, T, C) from squares of `maps` (N, H, W * C), which is 0 outside.

    `corners` (T, 3) holds each square's image, top and left. Its `side` says whether it is a
    patch, a tile or a filter, and a patch starts one pixel earlier.
    """
    patch, _, squares, channels = planes.shape
    height, width = maps.shape[1], maps.shape[2] // channels
    margin = 1 if side == patch else 0
    for thread in numba.prange(threads):
        padded = np.empty((side, side * channels), np.float32)
        half = np.empty((patch, side, channels), np.float32)
        half_rows = half.reshape(patch, -1)
        for square in range(thread * squares // threads, (thread + 1) * squares // threads):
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
            for i in range(patch):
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
    patch, _, squares, channels = planes.shape
    for thread in numba.prange(threads):
        half = np.empty((patch, side, channels), np.float32)
        half_rows = half.reshape(patch, -1)
        whole = np.empty((side, side * channels), np.float32)
        for square in range(thread * squares // threads, (thread + 1) * squares // threads):
            image, top, left = corners[square, 0], corners[square, 1], corners[square, 2]
            for i in range(patch):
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
def patches_with_values(
    maps: np.ndarray, corners: np.ndarray, patch: int, channels: int
) -> np.ndarray:
    """Whether each tile's patch of `maps` holds anything but 0."""
    found = np.zeros(len(corners), np.bool_)
    for tile in range(len(corners)):
        image, top, left = corners[tile, 0], corners[tile, 1] - 1, corners[tile, 2] - 1
        for y in range(max(top, 0), min(top + patch, maps.shape[1])):
            row = maps[image, y, max(left, 0) * channels : (left + patch) * channels]
            nonzero = False
            for i in range(len(row)):
                nonzero |= row[i] != 0
            if nonzero:
                found[tile] = True
                break
    return found
