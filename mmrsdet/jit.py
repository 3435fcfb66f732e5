"""The decorator of every Numba kernel."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(**options: Any) -> Callable[[Callable], Any]:
    """`numba.njit`, kept on disk where a folder can be written, and else compiled for each run."""

    def compile_lazily(function: Callable) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:
            # Compiling waits for the first call, so only the search for a cache can have failed.
            return numba.njit(**options)(function)

    return compile_lazily
