"""Choices for a whole process, which our commands make and the library leaves to its callers."""

import gc
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from mmrsdet.cli.allocator import keep_freed_memory
from mmrsdet.errors import InputError

# How long an idle thread spins before it sleeps, for GNU's OpenMP, for LLVM's and Intel's, and for
# NumPy's BLAS. By default they spin for so long that, on shared cores, they starve each other.
_SPINNING = {"GOMP_SPINCOUNT": "1500", "KMP_BLOCKTIME": "1", "OPENBLAS_THREAD_TIMEOUT": "18"}
# Deprecations and remarks within mmdet and mmengine, about which users can do nothing.
_IDLE_WARNINGS = (
    ".* instance named of .* has been created",
    "pkg_resources is deprecated",
    "`broadcast_buffers` is deprecated",
    "torch.meshgrid: in an upcoming release",
    r"`torch\.(cuda\.amp|jit)\.",
    "Setting `?(OMP|MKL)_NUM_THREADS",
    "Warning: The (bbox|polygon) is out of bounds",
)


def share_the_cores() -> None:
    """The libraries read these as they load, so this comes before any of them is imported."""
    if "OMP_WAIT_POLICY" not in os.environ:
        for name, value in _SPINNING.items():
            os.environ.setdefault(name, value)
    # Numba then shares torch's threads, where a pool of its own would fight them for the cores.
    os.environ.setdefault("NUMBA_THREADING_LAYER_PRIORITY", "omp tbb workqueue")


def hide_idle_warnings() -> None:
    for message in _IDLE_WARNINGS:
        warnings.filterwarnings("ignore", message)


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
    """Begin a command that builds a network or reads a config."""
    if not find_spec("torch"):
        raise InputError(
            "this needs torch, which is not installed; without it, only ONNX models run. To add "
            "it, run `pip install '.[lite,mim]'` in mmrsdet's folder"
        )
    share_the_cores()
    hide_idle_warnings()
    keep_freed_memory()
    # Freezing again would keep an earlier command's garbage for good.
    if "mmrsdet.plugin" not in sys.modules:
        with without_collection():
            try:
                import mmrsdet.plugin  # noqa: F401
            except (ImportError, AssertionError) as error:
                # mmdet asserts mmcv's version.
                raise InputError(
                    f"MMDetection does not import ({error}); `mmrsdet doctor` names the remedy"
                ) from error
    from mmrsdet.compat.log_noise import shorten_the_log
    from mmrsdet.compat.unreadable_images import name_unreadable_images

    shorten_the_log()
    name_unreadable_images()


def forbid_tf32() -> None:
    """By default, recent GPUs round the inputs of a float32 convolution to 10 bits."""
    import torch

    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
