"""Give any config another length."""

import math

from mmengine.config import Config

from mmrsdet.engine.schedules import stretch_schedule
from mmrsdet.errors import InputError
from mmrsdet.settings.tree import type_name

_EPOCH_LOOPS = ("", "EpochBasedTrainLoop", "TimedTrainLoop")


def set_length(config: Config, samples: int, epochs: int | None, minutes: float | None) -> None:
    """`samples` is the size of the training set."""
    if epochs is None and minutes is None:
        return
    loop = config.get("train_cfg") or {}
    if "max_iters" in loop:
        _count_epochs(config, math.ceil(samples / config.train_dataloader.get("batch_size", 1)))
    if "max_epochs" not in loop or type_name(loop) not in _EPOCH_LOOPS:
        raise InputError(f"{config.filename} has a loop of its own; set its length in train_cfg")
    loop.pop("by_epoch", None)
    loop.pop("minutes", None)
    loop["type"] = "TimedTrainLoop" if minutes else "EpochBasedTrainLoop"
    if minutes:
        loop["minutes"] = minutes
    if epochs:
        stretch_schedule(config, epochs / loop["max_epochs"])
        loop["max_epochs"] = epochs


def _count_epochs(config: Config, epoch_length: int) -> None:
    """Turn a config that counts steps into one that counts epochs."""
    loop = config.train_cfg
    steps = loop.pop("max_iters")
    epochs = math.ceil(steps / epoch_length)
    stretch_schedule(config, epochs * epoch_length / steps)
    loop.update(type="EpochBasedTrainLoop", max_epochs=epochs)
    loop.pop("dynamic_intervals", None)
    saving = (config.get("default_hooks") or {}).get("checkpoint") or {}
    for section, key in ((loop, "val_interval"), (loop, "val_begin"), (saving, "interval")):
        if section.get(key):
            section[key] = math.ceil(section[key] / epoch_length)
    saving["by_epoch"] = True
    config.merge_from_dict({"log_processor.by_epoch": True})
    config.train_dataloader.sampler = {"type": "DefaultSampler", "shuffle": True}
