"""Check an installation. Nothing is imported at the top, as any of it may be broken."""

import platform
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import mmrsdet

LITE = "pip uninstall mmcv mmcv-lite && pip install mmcv-lite==2.1.0"
# In the order of their dependencies, so that the first failure is the cause of the rest.
_REMEDIES = {
    "numpy": "pip install --force-reinstall numpy",
    "numba": "pip install --upgrade numba",
    "torch": "pip install --force-reinstall torch torchvision",
    "torchvision": "the two must match: pip install --force-reinstall torch torchvision",
    "cv2": "without libGL: pip install --force-reinstall --no-deps opencv-python-headless",
    "pkg_resources": "pip install 'setuptools>=77,<82'",
    "mmengine": "pip install 'mmengine>=0.10.7,<1'",
    "mmcv": LITE,
    "mmdet": f"pip install mmdet==3.3.0; it needs an mmcv below 2.3: {LITE}",
    "mmrsdet.plugin": f"a compiled mmcv must be built for this torch; or use none: {LITE}",
}
_WITHOUT_TORCH = {name: _REMEDIES[name] for name in ("numpy", "numba", "cv2")}


class Finding(NamedTuple):
    subject: str
    detail: str
    remedy: str | None = None


def examine() -> Iterator[Finding]:
    yield Finding("mmrsdet", mmrsdet.__version__)
    yield Finding("Python", f"{platform.python_version()} on {platform.platform()}")
    is_light = _is_light()
    for name, remedy in (_WITHOUT_TORCH if is_light else _REMEDIES).items():
        finding = _attempt(name, remedy, _import, name)
        yield finding
        if finding.remedy:
            return
    if is_light or find_spec("onnxruntime"):
        yield _attempt("onnxruntime", "pip install --force-reinstall onnxruntime", _onnx_runtime)
    else:
        yield Finding("onnxruntime", "not installed (optional)")
    if is_light:
        yield Finding("torch", "left out, so models must be ONNX files")
    else:
        yield from _operators()
        yield _mim()


def _is_light() -> bool:
    """Whether this is the installation from the folder `without-torch`."""
    versions = (each.version for each in metadata.distributions(name="mmrsdet"))
    return not find_spec("torch") and any(version.endswith("+notorch") for version in versions)


def _onnx_runtime() -> str:
    from mmrsdet.runtime.onnx_model import import_runtime

    return str(import_runtime().__version__)


def _attempt(subject: str, remedy: str, check: Callable[..., str], *arguments: Any) -> Finding:
    try:
        return Finding(subject, check(*arguments))
    except Exception as error:
        return Finding(subject, f"{type(error).__name__}: {error}".splitlines()[0], remedy)


def _import(name: str) -> str:
    if name == "mmdet":
        # Beside mmcv 2.2 it imports only as the plugin imports it. The plugin's own check follows.
        with suppress(Exception):
            import_module("mmrsdet.compat")
    return getattr(import_module(name), "__version__", "imports")


def _operators() -> Iterator[Finding]:
    import torch

    from mmrsdet.compat import operator_checks, operators
    from mmrsdet.models.fast.precision import has_bfloat16

    supplied = operators.are_supplied()
    yield Finding("operator back end", "mmrsdet (no compiler)" if supplied else "compiled mmcv")
    remedy = _REMEDIES["torchvision"] if supplied else _REMEDIES["mmrsdet.plugin"]
    for device in map(torch.device, ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]):
        yield Finding(f"precision on {device}", "bf16" if has_bfloat16(device) else "fp32")
        for name, check in operator_checks.CHECKS.items():
            yield _attempt(f"{name} on {device}", remedy, check, device)


def _mim() -> Finding:
    if not find_spec("mim"):
        return Finding("mim", "not installed (optional)")
    from mim.utils import get_installed_path, is_installed

    is_fork = any(metadata.distributions(name="onedl-mim"))
    version = metadata.version("onedl-mim" if is_fork else "openmim")
    root = Path(get_installed_path("mmrsdet")) if is_installed("mmrsdet") else None
    if root and any((home / "tools/train.py").is_file() for home in (root / ".mim", root)):
        return Finding("mim", version)
    remedy = "for an editable install, run `python tools/show_to_mim.py` in the checkout"
    if is_fork:
        remedy = (
            "the fork looks in the wrong folder: pip uninstall onedl-mim && pip install openmim"
        )
    return Finding("mim", f"{version} cannot find mmrsdet's tools", remedy)
