"""mmdet's records of images, as a `Truth`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Id, Truth
from mmrsdet.errors import InputError


def to_xywh(corners: Any) -> NDArray[np.float64]:
    boxes = np.array(corners, np.float64).reshape(-1, 4)
    boxes[:, 2:] -= boxes[:, :2]
    return boxes


def category_ids_of(dataset: Any) -> list[Id] | None:
    """The COCO category of each label, where the dataset, or the one that it wraps, says."""
    if hasattr(dataset, "datasets"):
        return category_ids_of(dataset.datasets[0])
    if hasattr(dataset, "dataset"):
        return category_ids_of(dataset.dataset)
    return getattr(dataset, "cat_ids", None)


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
    xywh = to_xywh([instance["bbox"] for instance in instances])
    return Truth(
        image=np.repeat(np.arange(len(records), dtype=np.int32), list(map(len, per_image))),
        label=np.array([instance["bbox_label"] for instance in instances], np.int32),
        xywh=xywh,
        area=xywh[:, 2] * xywh[:, 3],
        crowd=np.array([instance.get("ignore_flag", 0) for instance in instances], bool),
        ignore=np.zeros(len(instances), bool),
        classes=list(classes),
        category_ids=list(category_ids or range(len(classes))),
        image_ids=image_ids,
        image_files=[record.get("img_path") or "" for record in records],
        image_sizes=np.zeros((len(records), 2), np.int32),
    )
