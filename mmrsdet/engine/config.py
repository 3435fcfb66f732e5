"""Read a config, and make the changes that a command's options ask for."""

import copy
import difflib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mmengine.config import Config

import mmrsdet
from mmrsdet.compat.shipped_bases import FOLDERS
from mmrsdet.engine.mistakes import refuse_idle_options
from mmrsdet.engine.other_detectors import adopt_data
from mmrsdet.engine.own_modules import import_own_modules
from mmrsdet.engine.schedules import length_of, stretch_schedule
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.settings.tree import DATALOADERS, datasets_of, own_imports, sections, type_name

SHIPPED_CONFIGS = Path(mmrsdet.CONFIGS)
_NAME_INPUTS = ("model", *DATALOADERS, "val_evaluator", "test_evaluator")


def read_config(source: StrPath | Config, options: dict[str, Any] | None = None) -> Config:
    """`source` is a file, a shipped config's name, `mmdet::PATH`, or a Config, which is copied."""
    config = copy.deepcopy(source) if isinstance(source, Config) else _read_file(_locate(source))
    if options:
        _apply_options(config, options)
    if "model" not in config:
        raise InputError(f"{config.filename} defines no model; give a whole config, not a base")
    adopt_data(config)
    return config


def _read_file(path: Path) -> Config:
    try:
        config = Config.fromfile(path, import_custom_modules=False)
    except FileNotFoundError as error:
        raise InputError(
            f"the config {path} needs a file that is missing ({error.filename or error}); a path "
            "in _base_ starts from the config's folder, or with mmdet:: or mmrsdet::"
        ) from error
    except Exception as error:
        raise InputError(f"cannot read the config {path}: {error!r}; correct it") from error
    import_own_modules(config, _files_read(config))
    return config


def _apply_options(config: Config, options: dict[str, Any]) -> None:
    refuse_idle_options(config, options)
    before = length_of(config)
    try:
        config.merge_from_dict(options)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"--cfg-options do not fit the config: {error}") from error
    after = length_of(config)
    keeps_schedule = not any(key.startswith("param_scheduler") for key in options)
    if isinstance(after, int) and before not in (None, after) and keeps_schedule:
        stretch_schedule(config, after / before)  # type: ignore[operator]
    if any(key.endswith("dataloader.num_workers") for key in options):
        config.pop("gpu_num_workers", None)
    if options.get("num_classes", "auto") not in ("auto", None):
        raise InputError("num_classes takes only `auto`, which sizes the heads for the data")


def _locate(source: StrPath) -> Path:
    package, _, inside = os.fspath(source).partition("::")
    path = FOLDERS[package] / inside if package in FOLDERS else Path(source)
    if path.is_file():
        return path
    shipped = {file.name: file for file in SHIPPED_CONFIGS.glob("[!_]*/*.py")}
    name = path.name.removesuffix(".py") + ".py"
    if len(path.parts) == 1 and name in shipped:
        return shipped[name].resolve()
    names = {*shipped, *(file.name for file in path.parent.glob("*.py"))}
    close = difflib.get_close_matches(name, names, n=1)
    remedy = f"did you mean {close[0]}?" if close else "check the path"
    raise InputError(f"there is no config at {path}; {remedy}")


def _files_read(config: Config) -> list[str]:
    """The config's own file, and then its bases."""
    # mmengine's text of a config begins each file with a line that names it.
    return list(filter(os.path.isfile, [config.filename or "", *config.text.splitlines()[::-1]]))


def config_files(config: Config) -> set[str]:
    """The config's own file, its bases and modules, and each file that its inputs name."""
    names = _files_read(config)
    names += (getattr(sys.modules.get(name), "__file__", "") for name in own_imports(config))
    for section in sections([config.get(part) for part in _NAME_INPUTS]):
        for key, value in section.items():
            if isinstance(value, str) and key not in ("outfile", "out_file_path"):
                names += value, os.path.join(section.get("data_root") or "", value)
    return set(filter(os.path.isfile, filter(None, names)))


def giou_metrics_of(config: Config) -> list[dict]:
    return [s for s in sections(config.get("test_evaluator")) if type_name(s) == "GIoUMetric"]


def work_dir_of(config: Config) -> Path:
    return Path(config.get("work_dir") or Path("work_dirs", Path(config.filename or "run").stem))


def set_on_datasets(config: Config, **settings: Any) -> None:
    for name in DATALOADERS:
        for dataset in datasets_of(config.get(name)):
            dataset.update(settings)


def set_data_root(config: Config, root: StrPath) -> None:
    for name in DATALOADERS:
        roots = {dataset.get("data_root") for dataset in datasets_of(config.get(name))}
        if len(roots) > 1:
            raise InputError(
                f"{name} joins datasets from {len(roots)} folders, and --data-root would put one "
                "in the place of all; give each its data_root in the config"
            )
    adopt_data(config, str(root))
    set_on_datasets(config, data_root=str(root))


def force_fp32(config: Config) -> None:
    for section in sections(config.model):
        # `MultiViewDetector` hands its settings on to the `detector` that it names.
        is_fast = "FastDetector" in (type_name(section), section.get("detector"))
        if is_fast or type_name(section) == "EnsembleDetector":
            section["precision"] = "fp32"


def skip_pretrained_weights(config: Config) -> None:
    """A checkpoint is about to replace them, so nothing needs downloading."""
    for section in _pretrained_parts(config):
        section["init_cfg"] = None


def starting_weights(config: Config) -> list[str]:
    """The files or addresses of the weights that training begins with."""
    if config.get("load_from"):
        return [config.load_from]
    return [part["init_cfg"].get("checkpoint", "") for part in _pretrained_parts(config)]


def _pretrained_parts(config: Config) -> Iterator[dict]:
    for section in sections(config.get("model", {})):
        if isinstance(start := section.get("init_cfg"), dict) and start.get("type") == "Pretrained":
            yield section
