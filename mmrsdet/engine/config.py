"""Read a config, and make the changes that a command's options ask for."""

import copy
import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config

import mmrsdet
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.models.fast.precision import has_bfloat16

SHIPPED_CONFIGS = Path(mmrsdet.CONFIGS)
DATALOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")


def read_config(source: StrPath | Config, options: dict[str, Any] | None = None) -> Config:
    """`source` is a file, the name of a shipped config, or a Config, which is copied."""
    if isinstance(source, Config):
        config = copy.deepcopy(source)
    else:
        path = _locate(Path(source))
        try:
            config = Config.fromfile(path)
        except Exception as error:
            raise InputError(f"cannot read the config {path}: {error!r}; correct it") from error
    try:
        config.merge_from_dict(options or {})
    except (KeyError, TypeError) as error:
        raise InputError(f"--cfg-options do not fit the config: {error}") from error
    if "model" not in config:
        raise InputError(f"{config.filename} defines no model; give a whole config, not a base")
    return config


def _locate(path: Path) -> Path:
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


def sections(value: Any) -> Iterator[dict]:
    """Every dictionary within `value`, outermost first."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from sections(item)


def datasets_of(dataloader: dict | None) -> list[dict]:
    """The datasets that read files, under any RepeatDataset or ConcatDataset."""
    found, waiting = [], [dataloader["dataset"]] if dataloader else []
    while waiting:
        dataset = waiting.pop(0)
        inner = [dataset["dataset"]] if "dataset" in dataset else dataset.get("datasets")
        if inner:
            waiting += inner
        else:
            found.append(dataset)
    return found


def giou_metrics_of(config: Config) -> list[dict]:
    return [s for s in sections(config.get("test_evaluator")) if s.get("type") == "GIoUMetric"]


def work_dir_of(config: Config) -> Path:
    return Path(config.get("work_dir") or Path("work_dirs", Path(config.filename or "run").stem))


def set_data_root(config: Config, root: StrPath) -> None:
    for name in DATALOADERS:
        for dataset in datasets_of(config.get(name)):
            dataset["data_root"] = str(root)


def force_fp32(config: Config) -> None:
    for section in sections(config.model):
        if section.get("type") in ("FastDetector", "EnsembleDetector"):
            section["precision"] = "fp32"


def allow_float16(config: Config) -> None:
    """Add mmengine's mixed precision on a GPU, unless the fast path runs in bfloat16 there."""
    if not torch.cuda.is_available():
        return
    if config.model.type != "FastDetector" or not has_bfloat16(torch.device("cuda")):
        config.optim_wrapper.update(type="AmpOptimWrapper", loss_scale="dynamic")


def fit_class_count(config: Config, classes: list[str], source: str) -> None:
    """Fill in the class count if the config says `num_classes = "auto"`, or else check it."""
    automatic = config.get("num_classes") == "auto"
    heads = {key: part for key, part in config.model.items() if key != "rpn_head"}
    for section in sections(heads):
        if "num_classes" not in section or "Semantic" in str(section.get("type")):
            continue
        if automatic:
            section["num_classes"] = len(classes)
        elif section["num_classes"] != len(classes):
            raise InputError(
                f"{section.get('type')} has num_classes={section['num_classes']}, but {source} "
                f'has {len(classes)} classes; correct it, or put num_classes = "auto" at the top '
                "level of the config"
            )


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
