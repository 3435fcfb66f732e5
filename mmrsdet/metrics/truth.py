"""mmdet's datasets and records of images, as a `Truth`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.fileio import get_local_path

from mmrsdet.annotations.arrays import Id, Truth, shape_columns
from mmrsdet.annotations.coco import read_category_names
from mmrsdet.annotations.matching_classes import UNKNOWN, find_labels
from mmrsdet.annotations.select import join, select_images, stamp
from mmrsdet.datasets import parts
from mmrsdet.errors import InputError
from mmrsdet.models.instances import to_shapes


def categories_of(dataset: Any, classes: Sequence[str]) -> tuple[list[Id] | None, list[str]]:
    """The COCO category of each label, where the dataset says, and its name.

    CocoDataset numbers its classes in the order of their file, whatever `classes` says.
    """
    ids = getattr(dataset, "cat_ids", None)
    if not ids:
        return None, list(classes)
    # The dataset drops its index once it has loaded.
    with get_local_path(dataset.ann_file, dataset.backend_args) as path:
        names = read_category_names(path)
    return list(ids), [names[id_] for id_ in ids]


def truth_of_dataset(dataset: Any) -> Truth:
    """With the classes of the first part first. Where parts reuse ids, each is `long_id`."""
    leaves = parts.leaves(dataset)
    truths = list(map(_truth_of_part, leaves))
    ids = [id_ for truth in truths for id_ in truth.image_ids]
    whole = truths[0]
    if len(truths) > 1:
        whole = stamp(join(_with_shared_classes(truths)), " + ".join(str(t.split) for t in truths))
    if len(set(ids)) == len(ids):
        return whole
    long_ids: list[Id] = []
    for part, truth in zip(leaves, truths, strict=True):
        records = list(parts.records(part))
        if hasattr(part, "truth"):
            # A subset of ours keeps its truth in the order of the whole.
            by_id = {record["img_id"]: record for record in records}
            records = [by_id[id_] for id_ in truth.image_ids]
        long_ids += map(long_id, records)
    once = sorted({id_: position for position, id_ in enumerate(long_ids)}.values())
    return select_images(replace(whole, image_ids=long_ids, pictures={}), once)


def long_id(record: Mapping[str, Any]) -> str:
    return f"{record['img_id']}:{record.get('img_path')}"


def _truth_of_part(dataset: Any) -> Truth:
    if isinstance(truth := getattr(dataset, "truth", None), Truth):
        return truth
    category_ids, classes = categories_of(dataset, known_classes(dataset.metainfo))
    records = list(parts.records(dataset))
    truth = truth_of_records(records, [r["img_id"] for r in records], classes, category_ids)
    return replace(truth, split=Path(getattr(dataset, "ann_file", None) or "").name or None)


def _with_shared_classes(truths: list[Truth]) -> list[Truth]:
    shared, labels = truths[0], []
    for truth in truths:
        found = find_labels(shared, truth.classes)
        new = [name for name, at in zip(truth.classes, found, strict=True) if at == UNKNOWN]
        free = [
            n for n in range(1, len(shared.classes) + len(new) + 1) if n not in shared.category_ids
        ]
        shared = replace(
            shared,
            classes=shared.classes + new,
            category_ids=shared.category_ids + free[: len(new)],
        )
        labels.append(np.array(find_labels(shared, truth.classes), np.int32)[truth.label])
    return [
        replace(truth, label=label, classes=shared.classes, category_ids=shared.category_ids)
        for truth, label in zip(truths, labels, strict=True)
    ]


def known_classes(metainfo: Any) -> list[str]:
    """mmdet's ConcatDataset gives a list of `metainfo` if its parts differ in anything."""
    first = metainfo[0] if isinstance(metainfo, list) else metainfo or {}
    if first.get("classes") is None:
        raise InputError("GIoUMetric needs class names: put `classes` in the metainfo.")
    return list(first["classes"])


def instances_of_sample(sample: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A packed sample's labels, in the form of a dataset's `instances`."""
    if "instances" in sample:
        return sample["instances"]
    if "bboxes" not in sample.get("gt_instances", {}):
        raise InputError(
            "GIoUMetric has no truth. Run it in a validation or test loop, give it `ann_file`, or "
            "put `instances` or `gt_instances` in each sample."
        )
    instances = []
    for ignored, key in enumerate(("gt_instances", "ignored_instances")):
        part = sample.get(key, {})
        if "bboxes" in part:
            boxes = torch.as_tensor(getattr(part["bboxes"], "tensor", part["bboxes"]))
            instances += [
                {"bbox": box, "bbox_label": label, "ignore_flag": ignored}
                for box, label in zip(boxes.tolist(), part["labels"].tolist(), strict=True)
            ]
    return instances


def truth_of_records(
    records: Sequence[Mapping[str, Any]],
    image_ids: list[Id],
    classes: Sequence[str],
    category_ids: Sequence[Id] | None = None,
) -> Truth:
    """`records` are as `get_data_info` gives them. Categories default to the labels, from 0."""
    per_image = [record.get("instances", ()) for record in records]
    instances = [instance for of_image in per_image for instance in of_image]
    shapes = to_shapes([instance["bbox"] for instance in instances])
    return Truth(
        image=np.repeat(np.arange(len(records), dtype=np.int32), list(map(len, per_image))),
        label=np.array([instance["bbox_label"] for instance in instances], np.int32),
        **shape_columns(shapes),
        area=shapes.area,
        crowd=np.array([instance.get("ignore_flag", 0) for instance in instances], bool),
        ignore=np.zeros(len(instances), bool),
        classes=list(classes),
        category_ids=list(category_ids or range(len(classes))),
        image_ids=image_ids,
        image_files=[record.get("img_path") or "" for record in records],
        image_sizes=np.zeros((len(records), 2), np.int32),
    )
