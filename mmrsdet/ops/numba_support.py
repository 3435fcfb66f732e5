"""What the CPU kernels share: zero-copy views of tensors, bfloat16 and torch's thread count."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from numba import types
from numba.extending import intrinsic, overload
from torch import Tensor
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from mmrsdet.jit import kernel
from mmrsdet.ops.dispatch import is_recording

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
VECTOR_MATH = {"contract", "reassoc"}
# One cache line of float32, so that two threads never write to the same one.
CHANNEL_BLOCK = 16
# By Numba's kind of threads. Its OpenMP threads are torch's own. Any others are a second pool,
# which competes with torch's for the cores, and so is woken for much larger jobs only.
_ELEMENTS_PER_THREAD = {"omp": 1 << 16, "tbb": 1 << 20, "workqueue": 1 << 22}


def is_watched() -> bool:
    """Whether a tracer, a compiler or a FLOP counter is following torch's operators.

    It would not see or understand a kernel that bypasses the dispatcher, so those step aside.
    """
    return torch.compiler.is_compiling() or is_recording() or is_in_torch_dispatch_mode()


def as_array(tensor: Tensor) -> np.ndarray:
    """View a CPU tensor. NumPy has no bfloat16, so that comes as its bits: see `load`."""
    tensor = tensor.detach()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def kernel_input(tensor: Tensor) -> Tensor:
    """The kernels read every float type but float16."""
    return tensor.float() if tensor.dtype == torch.float16 else tensor


def sum_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


def use_threads(elements: int) -> int:
    """Give the next kernel torch's thread count, or one thread if it has little to do."""
    available = torch.get_num_threads()
    useful = 1 + elements // _ELEMENTS_PER_THREAD[_start_threads()]
    threads = min(available, numba.config.NUMBA_NUM_THREADS, useful)  # type: ignore[attr-defined]
    numba.set_num_threads(threads)
    return threads


@cache
def _start_threads() -> str:
    available = torch.get_num_threads()
    numba.get_num_threads()
    # Starting Numba's pool resets the OpenMP thread count, which torch may share.
    if torch.get_num_threads() != available:
        torch.set_num_threads(available)
    return numba.threading_layer()


@kernel()
def channel_share(channels: int, share: np.int64, shares: int) -> tuple[int, int]:
    """The channels of one thread. Scattering by channel needs no locks and is repeatable."""
    width = -(-channels // (shares * CHANNEL_BLOCK)) * CHANNEL_BLOCK
    start = int(share) * width
    return min(start, channels), min(start + width, channels)


@intrinsic
def _same_bits(typing_context: Any, value: Any) -> Any:
    result = types.float32 if value == types.uint32 else types.uint32

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(value), generate


def load(value: Any) -> Any:
    """In a kernel: an element of an `as_array` view, as a number."""


def stored(value: Any, array: np.ndarray) -> Any:
    """In a kernel: a number, as an element of the `as_array` view `array`."""


@overload(load, strict=False)
def _load(value: Any) -> Callable:
    if value == types.uint16:
        return lambda value: _same_bits(np.uint32(np.uint32(value) << np.uint32(16)))  # type: ignore[call-arg]
    return lambda value: value


@overload(stored, strict=False)
def _stored(value: Any, array: Any) -> Callable:
    def nearest_bfloat16(value: Any, array: Any) -> Any:
        bits = _same_bits(np.float32(value))  # type: ignore[call-arg, var-annotated]
        to_even = np.uint32(0x7FFF) + ((bits >> np.uint32(16)) & np.uint32(1))
        return np.uint16(np.uint32(bits + to_even) >> np.uint32(16))

    return nearest_bfloat16 if array.dtype == types.uint16 else lambda value, array: value
