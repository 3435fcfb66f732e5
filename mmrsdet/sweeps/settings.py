"""The settings of a run that can change its result."""

import hashlib
import json
from typing import Any

from mmrsdet.engine.hooks import GUARDS
from mmrsdet.settings.tree import DATALOADERS, datasets_of, type_name

# Places, logs and the use of the machine. Workers change the draws only as another seed would.
_ASIDE = (
    *("work_dir", "data_root", "launcher", "env_cfg", "resume", "gpu_num_workers"),
    *("log_level", "log_processor", "visualizer", "vis_backends", "module_folders"),
)
_ASIDE_IN_LOADERS = ("num_workers", "persistent_workers", "pin_memory", "prefetch_factor")
_ASIDE_IN_HOOKS = ("logger", "timer", "visualization")
_ASIDE_IN_SAVING = ("interval", "max_keep_ckpts")


def settings_that_matter(config: dict[str, Any]) -> dict[str, Any]:
    """As JSON's types, without the seed, which all runs of a row have their own of."""
    settings = json.loads(json.dumps(config, default=repr))
    _drop(settings, _ASIDE)
    _drop(settings.get("randomness"), ["seed"])
    for loader in map(settings.get, DATALOADERS):
        _drop(loader, _ASIDE_IN_LOADERS)
        for dataset in datasets_of(loader):
            _drop(dataset, ["data_root"])
    hooks = settings.get("default_hooks") or {}
    _drop(hooks, _ASIDE_IN_HOOKS)
    _drop(hooks.get("checkpoint"), _ASIDE_IN_SAVING)
    own_hooks = settings.get("custom_hooks") or []
    settings["custom_hooks"] = [hook for hook in own_hooks if type_name(hook) not in GUARDS]
    return settings


def _drop(section: dict | None, keys: Any) -> None:
    for key in keys if section else ():
        section.pop(key, None)  # type: ignore[union-attr]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
