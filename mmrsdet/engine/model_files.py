"""A model as users name it, with no config beside it.

It is a checkpoint, a run's folder, an exported file or folder, or `hf://OWNER/NAME`.
"""

import os
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.runner.checkpoint import CheckpointLoader

import mmrsdet
from mmrsdet.engine.resuming import checkpoints_in
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.runtime import hub
from mmrsdet.runtime.folder import DESCRIPTION, WEIGHTS
from mmrsdet.runtime.onnx_model import OnnxModel, is_onnx
from mmrsdet.settings.tree import datasets_of, type_name
from mmrsdet.settings.trusted import stored_config

_CONFIG_SUFFIXES = ("", ".py", ".json", ".yaml", ".yml")
_PARTS = ("model", "train_dataloader", "test_dataloader")
# What the datasets of a fine-tuning keep of the model's own.
_KEPT = ("pipeline", "bands", "oriented")


def names_a_model(name: str) -> bool:
    """Whether a command's only argument is a model, and not a config."""
    is_file = Path(name).suffix.lower() not in _CONFIG_SUFFIXES
    return is_file or os.path.isdir(name) or name.startswith(hub.PREFIX)


def is_model_to_tune(name: str) -> bool:
    """A shipped config's name stays one, even beside a work folder that is named after it."""
    is_shipped = name in (file.stem for file in Path(mmrsdet.CONFIGS).glob("*/*.py"))
    is_there = os.path.exists(os.path.expanduser(name)) or name.startswith(hub.PREFIX)
    return is_there and names_a_model(name) and not is_shipped


def find_checkpoint(model: StrPath) -> str:
    """The file of its weights. Of a run's folder, that is its best checkpoint, or else its last."""
    if not os.path.isdir(model := hub.local_file(model)):
        return model
    best = sorted(Path(model).glob("best_*.pth"), key=os.path.getmtime, reverse=True)
    if not (found := best or checkpoints_in(model) or [*Path(model).glob(WEIGHTS)]):
        raise InputError(
            f"{model} holds no checkpoint; give a run's work folder, an exported folder, or a .pth "
            "or .onnx file"
        )
    return str(found[0])


def config_of(checkpoint: StrPath, with_training: bool = False) -> Config:
    """The model and test data that the checkpoint was trained with. Nothing in it is run."""
    source = os.fspath(checkpoint)
    parts = [part for part in _PARTS if with_training or part != "train_dataloader"]
    if is_onnx(source):
        description = OnnxModel(source, "cpu").description
        stored = stored_config({"meta": description.as_meta(description.seen)}, source, parts)
        stored["model"] = onnx_settings(source)
    else:
        stored = stored_config(CheckpointLoader.load_checkpoint(source, "cpu"), source, parts)
    if "model" not in stored or not stored.get("test_dataloader"):
        raise InputError(f"{source} does not say how to test its model; give its config too")
    settings = Config.fromfile(mmrsdet.CONFIGS + "_base_/runtime.py").to_dict() | stored
    settings |= {"test_evaluator": {"type": "GIoUMetric"}, "test_cfg": {"type": "TestLoop"}}
    # The text names the files that were read. The name serves in messages and for the work folder.
    text = str(Path(source).with_name(DESCRIPTION)) if source.endswith(".safetensors") else " "
    return Config(settings, cfg_text=text, filename=source)


def onnx_settings(file: StrPath) -> dict[str, Any]:
    """A config's `model`, for an ONNX file. It has no setting that can be changed."""
    return {"type": "OnnxDetector", "file": os.fspath(file)}


def fine_tuning_config(model: StrPath) -> Config:
    """The model's network and pipelines, on a user's own data and the recipe's schedule."""
    if is_onnx(model):
        raise InputError(f"{model} only predicts; train from a checkpoint or an exported folder")
    own = config_of(checkpoint := find_checkpoint(model), with_training=True)
    settings: dict[str, Any] = {}
    for base in ("datasets/own", "schedules/adamw_recipe"):
        settings |= Config.fromfile(f"{mmrsdet.CONFIGS}_base_/{base}.py").to_dict()
    for name in ("train_dataloader", "test_dataloader"):
        dataset = next(iter(datasets_of(own.get(name))), {})
        # Under a wrapper with a pipeline of its own, such as Mosaic's, the dataset's only loads.
        if "PackDetInputs" not in map(type_name, dataset.get("pipeline") or ()):
            raise InputError(
                f"{model} does not say how to train it; give a config, with --cfg-options "
                f"load_from={model}"
            )
        settings[name]["dataset"] |= {key: dataset[key] for key in _KEPT if key in dataset}
    batch = own.train_dataloader.get("batch_size", 1)
    settings["train_dataloader"]["batch_size"] = batch
    settings["auto_scale_lr"]["base_batch_size"] = batch
    settings |= {"model": own.model, "load_from": checkpoint}
    return Config(settings, cfg_text=own.text, filename=checkpoint)
