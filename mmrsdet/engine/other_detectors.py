"""Point one of mmdet's configs for COCO at a user's data. The model and the pipelines stay."""

import os
from collections.abc import Iterator
from typing import Any

import torch
from mmdet.registry import DATASETS
from mmengine.config import Config

from mmrsdet.annotations.coco import read_category_names
from mmrsdet.datasets.parts import records
from mmrsdet.engine.validation import BEST_BY
from mmrsdet.errors import InputError
from mmrsdet.settings.tree import DATALOADERS, datasets_of, own_imports, sections, type_name

_COCO_ROOT = os.path.normpath("data/coco")
_COCO_LABELS = ("annotations/instances_train2017.json", "annotations/instances_val2017.json")
# Each of mmdet's wrappers, by a setting that only it has.
_WRAPPERS = {
    "pipeline": "MultiImageMixDataset",
    "times": "RepeatDataset",
    "oversample_thr": "ClassBalancedDataset",
}
_OF_ONE_PART = ("split", "pipeline", "test_mode", "filter_cfg", "indices")


def adopt_data(config: Config, root: str | None = None) -> None:
    """Replace COCO wherever the user has named other data, and else change nothing.

    They name it by `root`, by `data_root` at the top level or on a dataset, or by giving a
    dataset one of our types.
    """
    parts = [
        (name.removesuffix("_dataloader"), dataset)
        for name in DATALOADERS
        for dataset in datasets_of(config.get(name))
    ]
    datasets = [dataset for _, dataset in parts]
    if not parts or any(dataset.get("ann_file") not in _COCO_LABELS for dataset in datasets):
        return
    config.setdefault("num_classes", "auto")
    for name in DATALOADERS:
        _restore_wrapper((config.get(name) or {}).get("dataset") or {})
    ours = next(filter(_is_ours, datasets), None)
    named = (root, *(dataset.get("data_root") for dataset in datasets), config.get("data_root"))
    if not (chosen := root or next(filter(_is_own_root, named), None)) and not ours:
        return
    for dataset in datasets:
        if chosen and (root or not _is_own_root(dataset.get("data_root"))):
            dataset["data_root"] = chosen
    if not ours and any(os.path.isfile(_labels_of(dataset)) for dataset in datasets):
        _keep_mmdets_dataset(config, datasets)
        return
    # What was said of one part holds for the parts of which nothing was said.
    shared = {key: value for key, value in (ours or datasets[0]).items() if key not in _OF_ONE_PART}
    for part, dataset in parts:
        if not _is_ours(dataset):
            dataset.update(shared | dict(dataset), type=shared["type"] if ours else "FolderDataset")
        dataset.setdefault("split", part)
        for key in ("ann_file", "data_prefix"):
            dataset.pop(key, None)
    _score_with_our_metric(config)
    _suit_one_machine(config)


def _is_own_root(root: str | None) -> bool:
    return root is not None and os.path.normpath(root) != _COCO_ROOT


def _labels_of(dataset: dict) -> str:
    return os.path.join(dataset.get("data_root") or "", dataset["ann_file"])


def _is_ours(dataset: dict) -> bool:
    return getattr(DATASETS.get(type_name(dataset)), "__module__", "").startswith("mmrsdet.")


def _restore_wrapper(outer: dict) -> None:
    """Settings that were meant for the dataset land on its wrapper, where mmdet has one."""
    marks = [key for key in _WRAPPERS if key in outer]
    if "dataset" not in outer or not marks:
        return
    if not _is_ours(outer):
        meant = [key for key in ("data_root", "metainfo") if key in outer]
    else:
        meant = [key for key in outer if key not in (*marks, "dataset", "_scope_")]
    outer["dataset"].update({key: outer.pop(key) for key in meant})
    outer.setdefault("type", _WRAPPERS[marks[0]])


def _coco_metrics(config: Config) -> Iterator[dict]:
    for metric in sections([config.get("val_evaluator"), config.get("test_evaluator")]):
        if str(metric.get("ann_file")).endswith(_COCO_LABELS):
            yield metric


def _keep_mmdets_dataset(config: Config, datasets: list[dict]) -> None:
    """The data has COCO's own layout, so mmdet's dataset and metric read it, masks and all."""
    # The last is the smaller file.
    *_, labels = filter(os.path.isfile, map(_labels_of, datasets))
    named = next(filter(None, (dataset.get("metainfo") for dataset in datasets)), None)
    metainfo = named or {"classes": tuple(read_category_names(labels).values())}
    for dataset in datasets:
        dataset["metainfo"] = metainfo
    for metric in _coco_metrics(config):
        metric["ann_file"] = _labels_of(datasets[-1])


def _score_with_our_metric(config: Config) -> None:
    for metric in _coco_metrics(config):
        for key in ("ann_file", "metric", "proposal_nums"):
            metric.pop(key, None)
        metric["type"] = "GIoUMetric"
    splits = {dataset.get("split") for dataset in datasets_of(config.get("train_dataloader"))}
    if config.get("validate", True) and not splits & {"trainval", "val", "all"}:
        if config.get("val_dataloader") and (saving := config.default_hooks.get("checkpoint")):
            saving.setdefault("save_best", BEST_BY)
        return
    config.val_dataloader = config.val_evaluator = config.val_cfg = None
    for key in ("val_interval", "val_begin", "dynamic_intervals"):
        config.train_cfg.pop(key, None)


def _suit_one_machine(config: Config) -> None:
    """mmdet's settings are for eight GPUs."""
    imports = ["mmrsdet.plugin", *own_imports(config)]
    config.custom_imports = {**(config.get("custom_imports") or {}), "imports": imports}
    for loader in filter(None, map(config.get, DATALOADERS)):
        loader["num_workers"] = min(loader.get("num_workers", 0), os.cpu_count() or 1)
        loader["persistent_workers"] = bool(
            loader["num_workers"] and loader.get("persistent_workers")
        )
        if not torch.cuda.is_available():
            loader.pop("pin_memory", None)
    # The linear rule is SGD's, and RTMDet's config names a base batch that it was not trained at.
    is_sgd = type_name(config.optim_wrapper.get("optimizer") or {}) == "SGD"
    if is_sgd and "base_batch_size" in (config.get("auto_scale_lr") or {}):
        config.auto_scale_lr.enable = True


def refuse_missing_masks(config: Config, dataset: Any) -> None:
    """mmdet would fail in a loader's worker, or train the masks on nothing."""
    steps = sections(config.train_dataloader.get("dataset"))
    if not any("Annotations" in type_name(step) and step.get("with_mask") for step in steps):
        return
    samples = records(dataset)
    if not any(each.get("mask") for sample in samples for each in sample.get("instances", ())):
        raise InputError(
            f"{config.filename} trains a mask model, but its dataset gives only boxes; choose a "
            "model for boxes, or give mmdet's CocoDataset an ann_file that has polygons"
        )
