"""Train and test from a config."""

from pathlib import Path
from typing import Any

from mmdet.registry import DATASETS
from mmengine.config import Config
from mmengine.registry import init_default_scope

import mmrsdet.plugin  # noqa: F401
from mmrsdet.compat.device import mmengine_on
from mmrsdet.engine.classes import match_classes
from mmrsdet.engine.config import giou_metrics_of, read_config, skip_pretrained_weights, work_dir_of
from mmrsdet.engine.devices import choose_device, feed
from mmrsdet.engine.hooks import PretrainedBackboneHook, add_guards
from mmrsdet.engine.leakage import refuse_training_images
from mmrsdet.engine.length import set_length
from mmrsdet.engine.loading import trained_detector
from mmrsdet.engine.mistakes import check_validation, config_mistakes
from mmrsdet.engine.other_detectors import refuse_missing_masks
from mmrsdet.engine.outputs import protect_inputs
from mmrsdet.engine.resuming import ResumeHook, checkpoints_in, choose_start, only_run_in
from mmrsdet.engine.run_pictures import RunPicturesHook
from mmrsdet.engine.runner import build_runner
from mmrsdet.engine.terminal import unlogged
from mmrsdet.engine.validation import ThresholdsHook, add_validation, pace_validation
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.imagery.identity import Seen
from mmrsdet.runtime.record import UNKNOWN_ROOT
from mmrsdet.settings.bands import fit_band_count
from mmrsdet.settings.box_kind import fit_box_kind
from mmrsdet.settings.fitting import fit_class_count
from mmrsdet.settings.tree import datasets_of


def train(
    config: Config,
    device: str | None = None,
    epochs: int | None = None,
    minutes: float | None = None,
) -> Path | None:
    """Train, and return the last checkpoint. `config.resume` continues an earlier run."""
    config, chosen = _for_one_run(config, device)
    adds_validation = add_validation(config)
    check_validation(config)
    with config_mistakes(config), mmengine_on(chosen):
        dataset = build_dataset(config, "train_dataloader")
        refuse_missing_masks(config, dataset)
        fit_class_count(config, dataset.metainfo["classes"], "the dataset")
        fit_band_count(config, dataset.metainfo)
        set_length(config, len(dataset), epochs, minutes)
        if adds_validation:
            pace_validation(config)
        with only_run_in(config):
            choose_start(config)
            runner = _training_runner(config)
            runner.train()
    # The runner's own note is of the old folder if a finished run was moved and then resumed.
    last = runner.message_hub.get_info("last_ckpt")
    if last and Path(last).exists():
        return Path(last)
    return next(iter(checkpoints_in(config.work_dir)), None)


def _training_runner(config: Config) -> Any:
    if config.get("load_from"):
        skip_pretrained_weights(config)
    runner = build_runner(config)
    for hook in (ResumeHook(), RunPicturesHook(), ThresholdsHook()):
        runner.register_hook(hook)
    start = config.model.get("backbone", {}).get("init_cfg")
    if isinstance(start, dict) and start.get("type") == "Pretrained":
        backbone = getattr(runner.model, "module", runner.model).backbone
        runner.register_hook(PretrainedBackboneHook(backbone, start["checkpoint"]))
    return runner


def test(
    config: Config,
    checkpoint: StrPath | None,
    allow_fit_images: bool = False,
    device: str | None = None,
) -> dict[str, float]:
    """The metrics of `checkpoint` on the config's test dataset."""
    config, chosen = _for_one_run(config, device)
    metrics = giou_metrics_of(config)
    if allow_fit_images := allow_fit_images or any(m.get("allow_fit_images") for m in metrics):
        for metric in metrics:
            metric["allow_fit_images"] = True
    with config_mistakes(config), mmengine_on(chosen):
        dataset = build_dataset(config, "test_dataloader")
        protect_inputs(config, checkpoint, dataset)
        classes = list(dataset.metainfo["classes"])
        model = trained_detector(config, checkpoint)
        match_classes(config, model.dataset_meta.get("classes", classes), classes)
        if not allow_fit_images:
            refuse_training_images(dataset, getattr(model, "training_images", Seen()))
        config.merge_from_dict({"load_from": None, "resume": False})
        return build_runner(config, model).test()


def build_dataset(config: Config, dataloader: str) -> Any:
    """Reading the labels first reports missing data before any download or log."""
    if not config.get(dataloader):
        raise InputError(f"{config.filename} has no {dataloader}; add one")
    if any(each.get("data_root") == UNKNOWN_ROOT for each in datasets_of(config[dataloader])):
        raise InputError("an exported model does not say where its data is; give --data-root")
    init_default_scope(config.get("default_scope", "mmdet"))
    with unlogged():
        return DATASETS.build(config[dataloader].dataset)


def _for_one_run(config: Config, device: str | None) -> tuple[Config, Any]:
    """A copy of the config, so that nothing decided here reaches the caller's next run."""
    config, chosen = read_config(config), choose_device(device)
    if chosen.index is not None and config.get("launcher", "none") != "none":
        raise InputError(f"each process takes a device of its own; give --device {chosen.type}")
    config.work_dir = str(work_dir_of(config))
    feed(config, chosen)
    fit_box_kind(config)
    add_guards(config)
    return config, chosen
