"""Weighted sums of table rows, differentiable in the table and in the weights."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from mmrsdet.jit import kernel
from mmrsdet.ops.dispatch import Operator, cpu_operator
from mmrsdet.ops.numba_support import (
    VECTOR_MATH,
    as_array,
    channel_share,
    kernel_input,
    load,
    stored,
    sum_dtype,
    use_threads,
)


@Operator
def weighted_gather(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """For `rows` and `weights` of shape (bags, 4). The sums are float32 or wider."""
    return (table[rows] * weights[..., None].to(sum_dtype(table.dtype))).sum(1).to(table.dtype)


def _for_kernels(table: Tensor, rows: Tensor, weights: Tensor) -> list[Tensor]:
    converted = kernel_input(table), rows, weights.to(sum_dtype(table.dtype))
    return [tensor.contiguous() for tensor in converted]


@weighted_gather.kernel("cpu")
def _gather_on_cpu(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    inputs = _for_kernels(table, rows, weights)
    bags = inputs[0].new_empty(len(rows), table.shape[1])
    use_threads(bags.numel())
    _gather(*map(as_array, (*inputs, bags)))
    return bags.to(table.dtype)


@cpu_operator
def _weighted_gather_backward(
    gradient: Tensor, table: Tensor, rows: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    dtypes = table.dtype, weights.dtype
    table, rows, weights = _for_kernels(table, rows, weights)
    gradient = kernel_input(gradient).contiguous()
    for_table, for_weights = weights.new_zeros(table.shape), torch.empty_like(weights)
    threads = use_threads(gradient.numel())
    _scatter(threads, *map(as_array, (for_table, rows, weights, gradient)))
    _row_products(*map(as_array, (table, rows, for_weights, gradient)))
    return for_table.to(dtypes[0]), for_weights.to(dtypes[1])


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor]:
    for_table, for_weights = _weighted_gather_backward(gradient, *ctx.saved_tensors)
    return for_table, None, for_weights


weighted_gather.gradient(_backward, lambda ctx, inputs, output: ctx.save_for_backward(*inputs))
weighted_gather.fake(lambda table, rows, weights: table.new_empty(rows.shape[0], table.shape[1]))
weighted_gather.flops(lambda table, rows, weights, out_shape: 2 * rows.numel() * table[1])
_weighted_gather_backward.fake(
    lambda _, table, rows, weights: (table.new_empty(table.shape), weights.new_empty(weights.shape))
)
_weighted_gather_backward.flops(lambda _, table, rows, *rest, **more: 4 * rows.numel() * table[1])


@kernel(parallel=True, fastmath=VECTOR_MATH)
def _gather(table: np.ndarray, rows: np.ndarray, weights: np.ndarray, bags: np.ndarray) -> None:
    for bag in numba.prange(len(rows)):
        a, b = table[rows[bag, 0]], table[rows[bag, 1]]
        c, d = table[rows[bag, 2]], table[rows[bag, 3]]
        wa, wb, wc, wd = weights[bag]
        total = bags[bag]
        for i in range(len(total)):
            value = wa * load(a[i]) + wb * load(b[i]) + wc * load(c[i]) + wd * load(d[i])
            total[i] = stored(value, bags)


@kernel(parallel=True, fastmath=VECTOR_MATH)
def _scatter(
    threads: int, table: np.ndarray, rows: np.ndarray, weights: np.ndarray, bags: np.ndarray
) -> None:
    for thread in numba.prange(threads):
        start, stop = channel_share(table.shape[1], np.int64(thread), threads)
        for bag in range(len(rows)):
            source = bags[bag, start:stop]
            for tap in range(4):
                weight, target = weights[bag, tap], table[rows[bag, tap], start:stop]
                for i in range(len(source)):
                    target[i] += weight * load(source[i])


@kernel(parallel=True, fastmath=VECTOR_MATH)
def _row_products(
    table: np.ndarray, rows: np.ndarray, products: np.ndarray, bags: np.ndarray
) -> None:
    for bag in numba.prange(len(rows)):
        source = bags[bag]
        for tap in range(4):
            row = table[rows[bag, tap]]
            total = products.dtype.type(0)
            for i in range(len(source)):
                total += load(row[i]) * load(source[i])
            products[bag, tap] = total
