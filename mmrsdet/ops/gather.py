"""Weighted sums of table rows on the CPU, differentiable in the table and in the weights."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from mmrsdet.jit import kernel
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


def weighted_gather(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """`(table[rows] * weights[..., None]).sum(1)` for `rows` and `weights` of shape (bags, 4)."""
    weights = weights.to(sum_dtype(table.dtype)).contiguous()
    gathered = _Gather.apply(kernel_input(table).contiguous(), rows.contiguous(), weights)
    return gathered.to(table.dtype)


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(table, rows, weights)
        bags = table.new_empty(len(rows), table.shape[1])
        use_threads(bags.numel())
        _gather(*map(as_array, (table, rows, weights, bags)))
        return bags

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor]:
        table, rows, weights = ctx.saved_tensors
        gradient = gradient.contiguous()
        table_gradient = torch.zeros_like(table, dtype=weights.dtype)
        weight_gradient = torch.empty_like(weights)
        threads = use_threads(gradient.numel())
        _scatter(threads, *map(as_array, (table_gradient, rows, weights, gradient)))
        _row_products(*map(as_array, (table, rows, weight_gradient, gradient)))
        return table_gradient.to(table.dtype), None, weight_gradient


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
