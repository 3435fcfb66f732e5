"""Train and test from a config."""

import os
from pathlib import Path
from typing import Any

import torch
from mmdet.registry import DATASETS, RUNNERS
from mmengine.config import Config
from mmengine.registry import init_default_scope
from mmengine.runner import Runner

import mmrsdet.plugin  # noqa: F401
from mmrsdet.annotations.names import plain
from mmrsdet.engine.building import config_mistakes
from mmrsdet.engine.config import fit_class_count, skip_pretrained_weights, work_dir_of
from mmrsdet.engine.inference import load_detector
from mmrsdet.engine.leakage import refuse_training_images
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath


def train(config: Config) -> Path | None:
    """Train, and return the last checkpoint. `config.resume` continues an earlier run."""
    config.work_dir = str(work_dir_of(config))
    _protect_earlier_run(config)
    with config_mistakes(config):
        classes = build_dataset(config, "train_dataloader").metainfo["classes"]
        fit_class_count(config, classes, "the dataset")
        if config.get("load_from"):
            skip_pretrained_weights(config)
        runner = _runner(config)
        runner.train()
    # The runner's own note is of the old folder if a finished run was moved and then resumed.
    last = runner.message_hub.get_info("last_ckpt")
    return Path(last) if last and Path(last).exists() else _newest_checkpoint(config)


def test(
    config: Config, checkpoint: StrPath | None, allow_fit_images: bool = False
) -> dict[str, float]:
    """The metrics of `checkpoint` on the config's test dataset."""
    config.work_dir = str(work_dir_of(config))
    with config_mistakes(config):
        dataset = build_dataset(config, "test_dataloader")
        classes = list(dataset.metainfo["classes"])
        model = load_detector(config, checkpoint, "cpu")
        trained = model.dataset_meta.get("classes", classes)
        if list(map(plain, trained)) != list(map(plain, classes)):
            raise InputError(
                f"the model was trained on the classes {list(trained)}, but the dataset has "
                f"{classes}; test on data with the same classes, in the same order"
            )
        if not allow_fit_images:
            refuse_training_images(dataset, getattr(model, "training_images", []))
        config.merge_from_dict({"load_from": None, "resume": False})
        return _runner(config, model).test()


def _newest_checkpoint(config: Config) -> Path | None:
    # mmengine's last_checkpoint file is written in place and holds an absolute path.
    numbered = [p for p in Path(config.work_dir).glob("*_*.pth") if p.stem.split("_")[1].isdigit()]
    return max(numbered, key=lambda path: int(path.stem.split("_")[1]), default=None)


def _protect_earlier_run(config: Config) -> None:
    """Resume from the newest checkpoint, and never write a fresh run over an old one."""
    newest = _newest_checkpoint(config)
    if newest and not config.get("resume"):
        raise InputError(
            f"{config.work_dir} holds the checkpoints of an earlier run; pass --resume to "
            "continue it, or choose another --work-dir"
        )
    if config.get("resume") == "auto" or (config.get("resume") and not config.get("load_from")):
        config.resume = bool(newest)
        config.load_from = str(newest) if newest else config.get("load_from")


def build_dataset(config: Config, dataloader: str) -> Any:
    """Reading the labels first reports missing data before any download or log."""
    if not config.get(dataloader):
        raise InputError(f"{config.filename} has no {dataloader}; add one")
    init_default_scope(config.get("default_scope", "mmdet"))
    return DATASETS.build(config[dataloader].dataset)


def _runner(config: Config, model: Any = None) -> Runner:
    if config.get("launcher", "none") == "pytorch" and "RANK" not in os.environ:
        raise InputError("--launcher pytorch needs torchrun; use tools/dist_train.sh")
    kind = RUNNERS.get(config.get("runner_type", "Runner"))
    if model is None:
        return kind.from_cfg(config)

    class WithModel(kind):  # type: ignore[valid-type, misc]
        def build_model(self, _: Any) -> torch.nn.Module:
            return model

    return WithModel.from_cfg(config)
