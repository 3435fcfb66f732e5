"""Mistakes in a config or in the options that change it, each as one message."""

import difflib
import inspect
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from mmengine.config import Config
from mmengine.runner import Runner

from mmrsdet.errors import InputError
from mmrsdet.settings.tree import own_imports, sections

# What a run reads from the top level of a config. Other names there are variables of its file.
_READ = {
    *inspect.signature(Runner).parameters,
    *("runner_type", "model_wrapper_cfg", "sync_bn", "find_unused_parameters", "compile"),
    *("activation_checkpointing", "efficient_conv_bn_eval", "num_classes", "gpu_num_workers"),
    "validate",
}
_VALIDATION = ("val_dataloader", "val_evaluator", "val_cfg")
_VALIDATION_TIMES = ("val_interval", "val_begin", "dynamic_intervals")


@contextmanager
def config_mistakes(config: Config) -> Iterator[None]:
    """A misspelt type or argument is the config's fault. Other errors keep their traceback."""
    try:
        yield
    except (KeyError, TypeError) as error:
        calls = [frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)]
        builds = calls[-1] == "__init__" or calls[-1].startswith("build_")
        if not (builds and error.args):
            raise
        raise InputError(f"{config.filename}: {error.args[0]}; check the spelling") from error


def refuse_idle_options(config: Config, keys: Iterable[str]) -> None:
    """mmengine takes any key, and ignores the ones that nothing reads."""
    # A user's own hook may read anything.
    for key in () if own_imports(config) else keys:
        if (name := key.partition(".")[0]) not in _READ:
            close = difflib.get_close_matches(name, _READ, n=1, cutoff=0.8)
            remedy = "give the whole path of the setting, such as train_dataloader.batch_size"
            remedy = "use --data-root" if name == "data_root" else remedy
            raise InputError(
                f"{key} would have no effect, as a run does not read {name}; "
                + (f"did you mean {close[0]}?" if close else remedy)
            )


def check_validation(config: Config) -> None:
    """Refuse settings that wait for a validation that never comes. None takes one away."""
    loop = config.get("train_cfg") or {}
    for key in _VALIDATION_TIMES:
        if key in loop and loop[key] is None:
            del loop[key]
    lacking = [name for name in _VALIDATION if config.get(name) is None]
    hooks = list(sections([config.get("default_hooks"), config.get("custom_hooks")]))
    waiting = [
        *(name for name in _VALIDATION if name not in lacking),
        *(f"train_cfg.{key}" for key in _VALIDATION_TIMES if key in loop),
        *(key for hook in hooks for key in ("save_best", "monitor") if hook.get(key)),
    ]
    if lacking and waiting:
        raise InputError(
            f"{waiting[0]} would have no effect, as {config.filename} has no {' or '.join(lacking)}"
            f"; pass --validate, or set {waiting[0]} to None"
        )
