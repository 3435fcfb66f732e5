"""Validate during training, and keep what that tells in the checkpoints."""

import copy
import os
from typing import Any

from mmengine.config import Config
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmrsdet.compat.checkpoints import load_from_disk, write_checkpoint
from mmrsdet.engine.schedules import length_of
from mmrsdet.errors import InputError
from mmrsdet.settings.tree import datasets_of, sections

BEST_BY = "iou/mAP"
THRESHOLDS = "score_thresholds"
VALIDATIONS = 5


def add_validation(config: Config) -> bool:
    """If the config asks for it and has none: on the val part, read as the test part is.

    Training then keeps to the train part. Returns whether it was added.
    """
    if not config.get("validate") or config.get("val_dataloader"):
        return False
    config.val_dataloader = copy.deepcopy(config.get("test_dataloader"))
    hold_out_val(config, "val_dataloader", "give it a val_dataloader, val_evaluator and val_cfg")
    metrics = sections(config.get("test_evaluator"))
    shift = {key: each[key] for each in metrics for key in each.keys() & {"label_shift"}}
    given = config.get("val_evaluator") or {}
    if isinstance(given, dict) and "type" not in given:
        config.val_evaluator = {"type": "GIoUMetric", **shift, **given}
    config.val_cfg = config.get("val_cfg") or {"type": "ValLoop"}
    if saving := (config.get("default_hooks") or {}).get("checkpoint"):
        saving.setdefault("save_best", BEST_BY)
    return True


def hold_out_val(config: Config, dataloader: str, remedy: str) -> None:
    """Train on the train part alone, and make `dataloader` read the val part."""
    trained, scored = datasets_of(config.get("train_dataloader")), datasets_of(config[dataloader])
    if not scored or not {dataset.get("split") for dataset in trained} <= {"train", "trainval"}:
        raise InputError(
            f"{config.filename} does not train on the split train or trainval of one of mmrsdet's "
            f"datasets, so it is not known which images are free to validate on; {remedy}"
        )
    for dataset in trained:
        dataset["split"] = "train"
    for dataset in scored:
        dataset["split"] = "val"


def pace_validation(config: Config) -> None:
    """Once the run's length is settled."""
    config.train_cfg.setdefault("val_interval", max(1, (length_of(config) or 0) // VALIDATIONS))


class ThresholdsHook(Hook):
    """Weights that were validated carry each class's best score threshold."""

    def __init__(self) -> None:
        self.step: int | None = None
        self.thresholds: list[float] | None = None

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        found = (getattr(each, THRESHOLDS, None) for each in runner.val_evaluator.metrics)
        thresholds = next((each for each in found if each is not None), None)
        if thresholds is None:
            return
        self.step, self.thresholds = runner.iter, list(map(float, thresholds))
        # An epoch's checkpoint is written before its validation.
        last = runner.message_hub.get_info("last_ckpt")
        if last and os.path.isfile(last):
            checkpoint = load_from_disk(last)
            if self._add_to(checkpoint):
                write_checkpoint(checkpoint, last)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self._add_to(checkpoint)

    def _add_to(self, checkpoint: dict) -> bool:
        meta = checkpoint["meta"]
        if fits := meta["iter"] == self.step and isinstance(meta.get("dataset_meta"), dict):
            meta["dataset_meta"] = meta["dataset_meta"] | {THRESHOLDS: self.thresholds}
        return fits
