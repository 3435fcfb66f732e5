"""Measure a folder of data, and write the config that `mmrsdet train` then follows."""

import itertools
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.registry import DATASETS
from mmengine.registry import init_default_scope

from mmrsdet.automatic.choices import CPU, GPU, MANY_IMAGES, Choices, choose, sides_of
from mmrsdet.engine.resuming import refuse_earlier_run
from mmrsdet.engine.terminal import unlogged
from mmrsdet.files import write_atomically

CHECKPOINTS = 10
_TEMPLATE = """\
# Chosen by `mmrsdet train --data-root`. Edit it as you like, and train with `mmrsdet train FILE`.
_base_ = [
    "mmrsdet::_base_/models/{c.base}.py",
    "mmrsdet::_base_/datasets/own.py",
    "mmrsdet::_base_/schedules/{c.schedule}.py",
]

data = dict({data})
scale = {c.scale}  # Every image is resized by this factor.
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="RandomScale", factor=scale),
    dict(type="RandomObjectCrop", size={c.crop}, anywhere=0.15{rotate}),
    dict(type="RandomQuarterTurn"),
    dict(type="PackDetInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale_factor=scale),
    dict(type="PackDetInputs"),
]
train_dataloader = dict(batch_size={batch}, dataset=dict(**data, pipeline=train_pipeline))
test_dataloader = dict(dataset=dict(**data, pipeline=test_pipeline))

model = _base_.model
model.rpn_head.anchor_generator.update(scales=[{c.anchor_scale:g}], ratios={c.anchor_ratios})
model.train_cfg.rcnn = [
    dict(stage, sampler=dict(stage.sampler, num={c.rois})) for stage in model.train_cfg.rcnn
]
model.test_cfg.rpn.update(nms_pre={most}, max_per_img={c.proposals})
model.test_cfg.rcnn.max_per_img = {most}
model.test_cfg.views = 1  # 4 is more accurate, and takes four times as long to test and detect.

train_cfg = dict({length})
auto_scale_lr = dict(base_batch_size={batch})
default_hooks = dict(checkpoint=dict(interval={interval}))
"""
_HARD_IMAGES = """
# Images that the network gets wrong are drawn more often.
train_dataloader.update(sampler=dict(type="HardImageSampler"))
default_hooks.update(hard_images=dict(type="HardImageHook"))
"""


def config_for(
    data: dict[str, Any],
    work_dir: Path,
    on_gpu: bool,
    epochs: int | None = None,
    minutes: float | None = None,
    resume: bool = False,
) -> Path:
    """`data` holds the dataset's arguments. A resumed run keeps the config that it began with."""
    names = (work_dir / f"chosen{f'_{n}' if n > 1 else ''}.py" for n in itertools.count(1))
    earlier = list(itertools.takewhile(Path.exists, names))
    if resume and earlier:
        return earlier[-1]
    refuse_earlier_run(work_dir)
    data = data | {"data_root": os.path.abspath(os.path.expanduser(data["data_root"]))}
    dataset = _training_set(data)
    if "oriented" not in data and dataset.open_source().has_oriented_boxes:
        data["oriented"] = True
        dataset = _training_set(data)
    choices = choose((truth := dataset.truth), GPU if on_gpu else CPU)
    if choices.window:
        data["window"] = choices.window, choices.window
    batch = choices.hardware.batch
    images = len(_training_set(data) if choices.window else truth.image_ids)
    epoch_length = math.ceil(images / batch)
    epochs = epochs or math.ceil(choices.steps / epoch_length)
    timed = f'type="TimedTrainLoop", minutes={minutes:g}, ' if minutes else ""
    text = _TEMPLATE.format(
        c=choices,
        data=", ".join(f"{key}={_as_source(value)}" for key, value in data.items()),
        rotate=", rotate=0.5" if choices.oriented else "",
        batch=batch,
        most=max(1000, choices.proposals),
        length=f"{timed}max_epochs={epochs}",
        interval=math.ceil(epochs / CHECKPOINTS),
    )
    text += _HARD_IMAGES * (images >= MANY_IMAGES)
    # An earlier file may have been edited, so it is never replaced.
    if earlier and earlier[-1].read_bytes() == text.encode():
        path = earlier[-1]
    else:
        path = work_dir / f"chosen{f'_{len(earlier) + 1}' if earlier else ''}.py"
        write_atomically(path, text)
    in_steps = f"{epochs:,} epoch{'s' * (epochs != 1)} of {epoch_length:,} steps"
    length = f"{minutes:g} minute{'s' * (minutes != 1)}" if minutes else in_steps
    print(*_describe(truth, choices, length), f"Config:   {path}", sep="\n", flush=True)
    return path


def _as_source(value: Any) -> str:
    # mmengine replaces {{...}} in a config's text, even within a string.
    return ascii(value).replace("{", "\\x7b")


def _training_set(data: dict[str, Any]) -> Any:
    init_default_scope("mmdet")
    with unlogged():
        return DATASETS.build({"type": "FolderDataset", "split": "train", **data})


def _describe(truth: Any, choices: Choices, length: str) -> list[str]:
    names = ", ".join(truth.classes[:6]) + (", ..." if len(truth.classes) > 6 else "")
    side = np.median(np.sqrt(sides_of(truth).prod(axis=1)))
    windows = f"; read in windows of {choices.window} pixels" if choices.window else ""
    detector = "Oriented R-CNN in three stages" if choices.oriented else "Cascade R-CNN"
    return [
        f"Data:     {len(truth):,} objects in {len(truth.image_ids):,} images ({truth.split})",
        f"Classes:  {len(truth.classes)} ({names})",
        f"Images:   resized by {choices.scale}, which takes the median object from {side:.0f} to "
        f"{side * choices.scale:.0f} pixels; crops of {choices.crop}{windows}",
        f"Network:  {detector} with MLFF and IGIoU, on {choices.hardware.network}; anchors from "
        f"{4 * choices.anchor_scale:.0f} pixels in {len(choices.anchor_ratios)} shapes",
        f"Schedule: {length}, in batches of {choices.hardware.batch}",
    ]
