"""Import large libraries sooner, in a program of our own."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from mmrsdet.errors import InputError


@contextmanager
def without_collection() -> Iterator[None]:
    """Collecting among a library's objects as it loads, and at exit, frees next to nothing."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def import_plugin() -> None:
    # Freezing again would keep an earlier command's garbage for good.
    if "mmrsdet.plugin" in sys.modules:
        return
    with without_collection():
        try:
            import mmrsdet.plugin  # noqa: F401
        except (ImportError, AssertionError) as error:
            # mmdet asserts mmcv's version.
            raise InputError(
                f"MMDetection does not import ({error}); `mmrsdet doctor` names the remedy"
            ) from error
