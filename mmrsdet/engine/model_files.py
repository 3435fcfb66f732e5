"""A model as users name it: a checkpoint or a run's folder, with no config beside it."""

import os
from pathlib import Path

from mmengine.config import Config
from mmengine.runner.checkpoint import CheckpointLoader

import mmrsdet
from mmrsdet.engine.resuming import checkpoints_in
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.settings.trusted import stored_config

_CONFIG_SUFFIXES = ("", ".py", ".json", ".yaml", ".yml")


def names_a_model(name: str) -> bool:
    """Whether a command's only argument is a model, and not a config."""
    return os.path.isdir(name) or Path(name).suffix.lower() not in _CONFIG_SUFFIXES


def find_checkpoint(model: StrPath) -> str:
    """Of a run's folder: its best checkpoint, or else its last."""
    if not os.path.isdir(model):
        return os.fspath(model)
    best = sorted(Path(model).glob("best_*.pth"), key=os.path.getmtime, reverse=True)
    if not (found := best or checkpoints_in(os.fspath(model))):
        raise InputError(f"{model} holds no checkpoint; give a run's work folder, or a .pth file")
    return str(found[0])


def config_of(checkpoint: StrPath) -> Config:
    """The model and test data that the checkpoint was trained with. Nothing in it is run."""
    source = os.fspath(checkpoint)
    stored = stored_config(CheckpointLoader.load_checkpoint(source, "cpu"), source)
    if "model" not in stored or not stored.get("test_dataloader"):
        raise InputError(f"{source} does not say how to test its model; give its config too")
    settings = Config.fromfile(mmrsdet.CONFIGS + "_base_/runtime.py").to_dict()
    settings |= {key: stored[key] for key in ("model", "test_dataloader")}
    settings |= {"test_evaluator": {"type": "GIoUMetric"}, "test_cfg": {"type": "TestLoop"}}
    # In messages, and as the name of the default work folder.
    return Config(settings, cfg_text=" ", filename=source)
