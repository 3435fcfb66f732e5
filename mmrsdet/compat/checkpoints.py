"""mmengine pickles objects that torch's weights-only loader refuses, and writes files in place.

Here checkpoints are written whole, as plain values and tensors, and read without running any
code that they hold.
"""

import os
import pickle
import tarfile
from collections.abc import Mapping
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import mmengine.runner.checkpoint
import mmengine.runner.runner
import numpy as np
import safetensors.torch
import torch
from mmengine.config import ConfigDict
from mmengine.fileio import LocalBackend, get_file_backend
from mmengine.runner import Runner
from mmengine.runner.checkpoint import CheckpointLoader, save_checkpoint

from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, atomic_path
from mmrsdet.runtime import folder, hub

FORMAT_VERSION = 2
_ARRAY_KINDS = "?bhilqBHILQefdU"


class _Discarded:
    """Takes the place of mmengine's log history, and of the `getattr` calls inside it."""

    def __init__(self, *ignored: Any) -> None: ...

    def __setstate__(self, ignored: Any) -> None: ...


def _stand_in(name: str) -> tuple[type, str]:
    # torch allows an object under one name only.
    return type("Discarded", (_Discarded,), {}), name


def _harmless_globals() -> list[Any]:
    """What an ordinary MMDetection checkpoint refers to, besides tensors."""
    rebuild_array, rebuild_scalar = np.empty(0).__reduce__()[0], np.float64().__reduce__()[0]
    return [
        _stand_in("mmengine.logging.history_buffer.HistoryBuffer"),
        _stand_in("builtins.getattr"),
        np.ndarray,
        np.dtype,
        *{type(np.dtype(kind)) for kind in _ARRAY_KINDS},
        *(
            (rebuild, f"numpy.{core}.multiarray.{rebuild.__name__}")  # type: ignore[union-attr]
            for core in ("core", "_core")
            for rebuild in (rebuild_array, rebuild_scalar)
        ),
    ]


def load_from_disk(filename: StrPath, map_location: Any = "cpu") -> dict[str, Any]:
    """Read a torch or safetensors file, or an exported folder."""
    path = os.path.expanduser(filename)
    if os.path.isfile(exported := os.path.join(path, folder.WEIGHTS)):
        path = exported
    if not os.path.isfile(path):
        raise InputError(f"there is no checkpoint at {path}; check the path")
    if path.lower().endswith(".onnx"):
        raise InputError(f"{path} only predicts; give a checkpoint or an exported folder")
    exported_meta = folder.meta_of(path) if path.endswith(".safetensors") else None
    with torch.serialization.safe_globals(_harmless_globals()):
        try:
            if path.endswith(".safetensors"):
                weights = safetensors.torch.load_file(path)
                return {"state_dict": weights, "meta": exported_meta} if exported_meta else weights
            checkpoint = torch.load(path, map_location=map_location, weights_only=True)
        except (PermissionError, MemoryError):
            raise
        except Exception as error:
            raise InputError(_why_unreadable(path, map_location, error)) from error
    if not isinstance(checkpoint, dict) or not all(
        isinstance(checkpoint.get(part) or {}, dict) for part in ("meta", "state_dict")
    ):
        raise InputError(f"{path} holds no state_dict; save the model's state_dict in it")
    meta = checkpoint.get("meta") or {}
    if meta.get("mmrsdet_format", FORMAT_VERSION) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer mmrsdet; upgrade to read it")
    _drop_log_history(checkpoint)
    return checkpoint


def _why_unreadable(path: str, map_location: Any, error: Exception) -> str:
    if map_location != "cpu":
        # This raises if the fault is the file's.
        load_from_disk(path)
        return f"{path} is whole, but cannot be put on {map_location} ({error}); try --device cpu"
    with suppress(Exception):
        if code := torch.serialization.get_unsafe_globals_in_checkpoint(path):
            return (
                f"{path} would run code ({min(code)}) to load. Ask its author for a file that "
                "holds only the state_dict"
            )
    # torch cannot list what a file of its older formats refers to.
    with open(path, "rb") as file:
        is_old = file.read(1) == pickle.PROTO and isinstance(error, pickle.UnpicklingError)
    if is_old or tarfile.is_tarfile(path):
        return (
            f"{path} is in one of torch's old formats, and would run code to load; use a newer "
            "copy of these weights"
        )
    return f"{path} is cut short or is not a checkpoint; fetch it again"


def load_from_hub(name: str, map_location: Any = "cpu") -> dict[str, Any]:
    """Read `hf://OWNER/MODEL` from the Hugging Face hub, or from its cache."""
    remedy = (
        "For a backbone, fetch its model.safetensors and pass --cfg-options "
        "model.backbone.init_cfg.checkpoint=FILE; for a whole model, fetch and give its folder"
    )
    return load_from_disk(hub.download(name, remedy))


def load_from_url(
    url: str, model_dir: str | None = None, map_location: Any = "cpu", progress: bool = True
) -> dict[str, Any]:
    """torch's `load_url`, with its cache, but read as a local file is."""
    path = Path(
        model_dir or Path(torch.hub.get_dir(), "checkpoints"), Path(urlparse(url).path).name
    )
    if path.is_file():
        return load_from_disk(path, map_location)
    try:
        # Only a file that loads enters the cache, so that a broken download is fetched again.
        with atomic_path(path) as partial:
            torch.hub.download_url_to_file(url, str(partial), progress=progress)
            return load_from_disk(partial, map_location)
    except InputError as error:
        raise InputError(str(error).replace(str(partial), url)) from error
    except OSError as error:
        raise InputError(f"cannot download {url} ({error}); fetch it and give the file") from error


def write_checkpoint(checkpoint: dict[str, Any], filename: str, **backend: Any) -> None:
    _drop_log_history(checkpoint)
    checkpoint["meta"]["mmrsdet_format"] = FORMAT_VERSION
    # A state_dict is plain already, and carries its layers' versions as an attribute.
    checkpoint = {
        key: value if key.endswith("state_dict") else _plain(value)
        for key, value in checkpoint.items()
    }
    if any(backend.values()) or not isinstance(get_file_backend(filename), LocalBackend):
        save_checkpoint(checkpoint, filename, **backend)
        return
    try:
        with atomic_path(filename) as partial, partial.open("wb") as file:
            torch.save(checkpoint, file)
    except (OSError, RuntimeError) as error:
        # torch hides a failed write behind its own failure to close the archive.
        cause = error if isinstance(error, OSError) else error.__context__
        if not isinstance(cause, OSError):
            raise
        raise InputError(
            f"cannot write {filename} ({cause.strerror}). The checkpoint before it is whole: make "
            "room, then run again with --resume"
        ) from error


def _drop_log_history(checkpoint: dict[str, Any]) -> None:
    """The history only smooths the figures in the log, which keeps its own copy."""
    if isinstance(hub := checkpoint.get("message_hub"), dict) and "resumed_keys" in hub:
        resumed = {key: on for key, on in hub["resumed_keys"].items() if key in hub["runtime_info"]}
        hub.update(log_scalars={}, resumed_keys=resumed)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        # Schedulers rely on the type of their Counter.
        kind = dict if isinstance(value, ConfigDict) else type(value)
        return kind({key: _plain(item) for key, item in value.items()})  # type: ignore[call-arg]
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return value


def repair() -> None:
    load_into_run = Runner.load_checkpoint

    @wraps(load_into_run)
    def load_checkpoint(*args: Any, **kwargs: Any) -> dict[str, Any]:
        checkpoint = load_into_run(*args, **kwargs)
        # `resume` would execute this text, which only MMDetection 2 wrote.
        (checkpoint.get("meta") or {}).pop("config", None)
        return checkpoint

    Runner.load_checkpoint = load_checkpoint  # type: ignore[method-assign]
    CheckpointLoader.register_scheme("", load_from_disk, force=True)
    CheckpointLoader.register_scheme(hub.PREFIX, load_from_hub, force=True)
    mmengine.runner.checkpoint.load_url = load_from_url
    mmengine.runner.runner.save_checkpoint = write_checkpoint
