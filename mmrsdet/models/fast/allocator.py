"""glibc unmaps each large tensor as it is freed, so every step faults the same pages in again."""

import ctypes
import platform
from functools import cache

from torch import Tensor, nn

# From malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
_DEFAULT_MMAP_MAX = 65536
_LARGE_BYTES = 16 << 20


@cache
def _glibc() -> ctypes.CDLL | None:
    if platform.libc_ver()[0] != "glibc":
        return None
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
    return libc


class MemoryReuse:
    """A forward pre-hook that has the process keep freed memory for the next tensor.

    Inference on images of changing size gives large tensors back as usual: their holes would fit
    no later one, and the heap would outgrow the work.
    """

    last_shape: tuple[int, ...] | None = None

    def __call__(self, module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if inputs and isinstance(inputs[0], Tensor) and inputs[0].is_cpu and (libc := _glibc()):
            keep = module.training or inputs[0].shape == self.last_shape
            libc.mallopt(_M_MMAP_MAX, 0 if keep else _DEFAULT_MMAP_MAX)
            self.last_shape = inputs[0].shape
