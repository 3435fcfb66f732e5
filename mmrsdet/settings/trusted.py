"""The config in a checkpoint, refused if building a model from it could run anything else."""

import inspect
import re
from collections.abc import Sequence
from typing import Any

from mmengine.config import ConfigDict
from mmengine.utils import get_object_from_string

from mmrsdet.errors import InputError
from mmrsdet.settings import mmrotate
from mmrsdet.settings.stored import NOT_PLAIN, plain_settings, stored_text

_FOR_INFERENCE = ("model", "default_scope", "test_dataloader", "test_pipeline", "visualizer")
# Registries import a dotted name and call it, and mmcv passes NMS's `type` to eval.
_NAMES_A_CLASS = re.compile("(.*_)?type|architecture|constructor")
_REGISTERED = re.compile(r"(mm[a-z]+\.)?[\w-]*")
_OWN_MODULE = re.compile(r"(mm[a-z]+|torch\.nn)(\.\w+)+")
# mmdet passes this setting of its trackers to eval.
_EVALUATED = "warp_mode"


def stored_config(
    checkpoint: dict[str, Any], source: str, parts: Sequence[str] = _FOR_INFERENCE
) -> ConfigDict:
    """Parts of the checkpoint's config; by default, those that inference needs."""
    if mmrotate.settings_in(checkpoint):
        raise InputError(
            f"{source} was written by mmrotate, whose config cannot be used here; give the config "
            "oriented-rcnn_r50_dota too, or one that inherits from it"
        )
    text = stored_text(checkpoint)
    if text is None:
        raise InputError(f"{source} holds no config; give the config file too")
    try:
        settings = plain_settings(text)
        needed = {key: settings[key] for key in parts if key in settings}
        _check(needed)
    except NOT_PLAIN as error:
        raise InputError(
            f"the config in {source} would run code ({str(error)[:100]}); give a config file that "
            "you trust as well as the weights"
        ) from error
    # Back ends write files and call servers.
    needed.get("visualizer", {}).update(vis_backends=None, save_dir=None)
    return ConfigDict(needed)


def _check(value: Any, key: str = "") -> None:
    if isinstance(value, dict):
        for inner, item in value.items():
            _check(item, str(inner))
    elif isinstance(value, list | tuple):
        for item in value:
            _check(item, key)
    elif isinstance(value, str):
        unknown_class = _NAMES_A_CLASS.fullmatch(key) and not _is_own_class(value)
        # Ensembles and distillers read further configs.
        if unknown_class or key == _EVALUATED or value.endswith(".py"):
            raise ValueError(f"{key}={value!r}")


def _is_own_class(name: str) -> bool:
    if _REGISTERED.fullmatch(name):
        return True
    found = get_object_from_string(name) if _OWN_MODULE.fullmatch(name) else None
    return inspect.isclass(found) and _OWN_MODULE.fullmatch(found.__module__) is not None
