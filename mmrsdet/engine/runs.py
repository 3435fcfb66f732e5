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
from mmrsdet.engine.config import fit_class_count, skip_pretrained_weights, work_dir_of
from mmrsdet.engine.hooks import PretrainedBackboneHook
from mmrsdet.engine.inference import load_detector
from mmrsdet.engine.leakage import refuse_training_images
from mmrsdet.engine.mistakes import config_mistakes
from mmrsdet.engine.resuming import ResumeHook, checkpoints_in, choose_start
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath

# A variable that each launcher sets, and how to start it.
_LAUNCHERS = {
    "pytorch": ("RANK", "torchrun; use tools/dist_train.sh"),
    "slurm": ("SLURM_PROCID", "srun; use tools/slurm_train.sh"),
    "mpi": ("OMPI_COMM_WORLD_RANK", "Open MPI's mpirun"),
}


def train(config: Config) -> Path | None:
    """Train, and return the last checkpoint. `config.resume` continues an earlier run."""
    config.work_dir = str(work_dir_of(config))
    choose_start(config)
    with config_mistakes(config):
        classes = build_dataset(config, "train_dataloader").metainfo["classes"]
        fit_class_count(config, classes, "the dataset")
        if config.get("load_from"):
            skip_pretrained_weights(config)
        runner = _runner(config)
        runner.register_hook(ResumeHook())
        start = config.model.get("backbone", {}).get("init_cfg")
        if isinstance(start, dict) and start.get("type") == "Pretrained":
            backbone = getattr(runner.model, "module", runner.model).backbone
            runner.register_hook(PretrainedBackboneHook(backbone, start["checkpoint"]))
        runner.train()
    # The runner's own note is of the old folder if a finished run was moved and then resumed.
    last = runner.message_hub.get_info("last_ckpt")
    if last and Path(last).exists():
        return Path(last)
    return next(iter(checkpoints_in(config.work_dir)), None)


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


def build_dataset(config: Config, dataloader: str) -> Any:
    """Reading the labels first reports missing data before any download or log."""
    if not config.get(dataloader):
        raise InputError(f"{config.filename} has no {dataloader}; add one")
    init_default_scope(config.get("default_scope", "mmdet"))
    return DATASETS.build(config[dataloader].dataset)


def _runner(config: Config, model: Any = None) -> Runner:
    launcher = config.get("launcher", "none")
    if launcher in _LAUNCHERS and _LAUNCHERS[launcher][0] not in os.environ:
        raise InputError(f"--launcher {launcher} must be started by {_LAUNCHERS[launcher][1]}")
    kind = RUNNERS.get(config.get("runner_type", "Runner"))
    if model is None:
        return kind.from_cfg(config)

    class WithModel(kind):  # type: ignore[valid-type, misc]
        def build_model(self, _: Any) -> torch.nn.Module:
            return model

    return WithModel.from_cfg(config)
