"""glibc unmaps each large array as it is freed, so every step faults the same pages in again."""

import ctypes
import os
import platform

# From malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# Above this a tensor is among the largest.
_LARGE_BYTES = 20 << 20


def keep_freed_memory() -> None:
    """Have this whole process keep what it frees for the next tensor. Call it before using torch.

    The largest tensors still go back to the system. Their sizes follow the image's, so their holes
    would fit no later one, and the heap would outgrow the work. They get huge pages instead, which
    take a fraction of the time to fault in.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
    if os.path.exists("/sys/kernel/mm/transparent_hugepage"):
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
