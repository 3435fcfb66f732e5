"""Given weights alone, mmengine's inferencers execute the config that the checkpoint holds.

Here it is read as plain values, and refused if building from it could run anything else.
"""

import ast
import inspect
import re
from typing import Any

from mmengine.config import ConfigDict
from mmengine.infer import BaseInferencer
from mmengine.runner.checkpoint import CheckpointLoader
from mmengine.utils import get_object_from_string

from mmrsdet.errors import InputError

_FOR_INFERENCE = ("model", "default_scope", "test_dataloader", "test_pipeline", "visualizer")
# Registries import a dotted name and call it, and mmcv passes NMS's `type` to eval.
_NAMES_A_CLASS = re.compile("(.*_)?type|architecture|constructor")
_REGISTERED = re.compile(r"(mm[a-z]+\.)?[\w-]*")
_OWN_MODULE = re.compile(r"(mm[a-z]+|torch\.nn)(\.\w+)+")
# mmdet passes this setting of its trackers to eval.
_EVALUATED = "warp_mode"


def stored_config(checkpoint: dict[str, Any], source: str) -> ConfigDict:
    """The part of the checkpoint's config that inference needs."""
    in_hub = checkpoint.get("message_hub", {}).get("runtime_info", {}).get("cfg")
    text = in_hub or checkpoint.get("meta", {}).get("cfg")
    if not isinstance(text, str):
        raise InputError(f"{source} holds no config; give the config file too")
    try:
        settings = dict(map(_assignment, ast.parse(text).body))
        needed = {key: settings[key] for key in _FOR_INFERENCE if key in settings}
        _check(needed)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError) as error:
        raise InputError(
            f"the config in {source} would run code ({str(error)[:100]}); give a config file that "
            "you trust as well as the weights"
        ) from error
    # Back ends write files and call servers.
    needed.get("visualizer", {}).update(vis_backends=None, save_dir=None)
    return ConfigDict(needed)


def _assignment(statement: ast.stmt) -> tuple[str, Any]:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            return name, _value(value)
    raise ValueError(ast.unparse(statement))


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(id="dict"), args=[] | [_] as mappings, keywords=keywords):
            return dict(*map(_value, mappings), **{str(k.arg): _value(k.value) for k in keywords})
        case ast.Dict(keys=keys, values=values) if None not in keys:
            return dict(zip(map(_value, filter(None, keys)), map(_value, values), strict=True))
        case ast.List(elts=items):
            return list(map(_value, items))
        case ast.Tuple(elts=items):
            return tuple(map(_value, items))
        case ast.Name(id="inf" | "nan" as name):
            return float(name)
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise ValueError(ast.unparse(node)) from None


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


def repair() -> None:
    initialise = BaseInferencer._init_model

    def init_model(self: Any, cfg: ConfigDict, weights: Any, *args: Any, **kwargs: Any) -> Any:
        if not cfg and weights is not None:
            cfg.update(stored_config(CheckpointLoader.load_checkpoint(weights, "cpu"), weights))
            if "model" not in cfg:
                raise InputError(f"the config in {weights} has no model; give the config file too")
        return initialise(self, cfg, weights, *args, **kwargs)

    BaseInferencer._init_model = init_model  # type: ignore[method-assign, assignment]
