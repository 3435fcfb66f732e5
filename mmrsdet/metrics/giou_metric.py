"""The metric of the MLFF paper: COCO's AP, matched by IoU and by GIoU."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric
from mmengine.fileio import get_local_path
from mmengine.logging import print_log

from mmrsdet.annotations.arrays import Detections, Id, Truth, check_numbers
from mmrsdet.annotations.coco import read_truth, write_results
from mmrsdet.annotations.select import select_images, stamp
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.metrics.loop_link import link_loops
from mmrsdet.metrics.truth import category_ids_of, instances_of_sample, to_xywh, truth_of_records
from mmrsdet.scoring import evaluate
from mmrsdet.scoring.report import describe

link_loops()


@METRICS.register_module()
class GIoUMetric(BaseMetric):
    """`iou/mAP`, `giou/AP50` and the other keys of `mmrsdet.scoring.Scores.metrics`.

    The truth comes from `ann_file` if given, or else from the loop's dataset, so the test pipeline
    has no bearing on it. Outside a loop it comes from each sample's `instances` or `gt_instances`,
    which must be in the original image's pixels, as the predictions are.

    Args:
        ann_file: COCO truth.
        max_dets: The most detections to score for each image and class; by default, all.
        classwise: Also return `iou/mAP/CLASS` and the like.
        outfile: Where to write the detections as COCO results.
        allow_fit_images: Score an ensemble on images that it was fitted on.

    `metric`, `format_only`, `outfile_prefix` and `backend_args` are `CocoMetric`'s, so that a
    config need only change the type.
    """

    default_prefix = ""

    def __init__(
        self,
        ann_file: StrPath | None = None,
        *,
        max_dets: int | None = None,
        classwise: bool = False,
        outfile: StrPath | None = None,
        allow_fit_images: bool = False,
        metric: str | Sequence[str] = "bbox",
        format_only: bool = False,
        outfile_prefix: str | None = None,
        backend_args: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        # "gpu" gathers over the process group on any device; "cpu" needs a shared file system.
        kwargs.setdefault("collect_device", "cpu" if kwargs.get("collect_dir") else "gpu")
        super().__init__(**kwargs)
        if metric != "bbox" and list(metric) != ["bbox"]:
            raise InputError(f"GIoUMetric scores boxes only; keep a CocoMetric for {metric!r}.")
        self.outfile = outfile or (outfile_prefix and f"{outfile_prefix}.bbox.json")
        if format_only and not self.outfile:
            raise InputError("GIoUMetric with format_only writes nothing without an `outfile`.")
        self.max_dets = max_dets
        self.classwise = classwise
        self.allow_fit_images = allow_fit_images
        self.format_only = format_only
        self._dataset: Any = None
        self._file_truth: Truth | None = None
        if ann_file is not None:
            with get_local_path(ann_file, backend_args) as local_path:
                truth = read_truth(local_path)
            self._file_truth = replace(truth, split=truth.split or Path(ann_file).name)

    def use_dataset(self, dataset: Any) -> None:
        self._dataset = dataset

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            if "img_id" not in sample:
                raise InputError("GIoUMetric needs `img_id` among PackDetInputs' meta_keys.")
            predicted = sample["pred_instances"]
            boxes = getattr(predicted["bboxes"], "tensor", predicted["bboxes"])
            record = {
                "img_id": sample["img_id"],
                "img_path": sample.get("img_path"),
                "fitted_on": sample.get("fitted_on"),
                "corners": boxes.cpu().double().numpy(force=True),
                "score": predicted["scores"].cpu().double().numpy(force=True),
                "label": predicted["labels"].numpy(force=True),
            }
            if self._file_truth is None and self._dataset is None:
                record["instances"] = instances_of_sample(sample)
            # One record an image, so that mmengine can drop the padding of the last ranks.
            self.results.append(record)

    def compute_metrics(self, results: list[dict[str, Any]]) -> dict[str, float]:
        records = list({_key(record): record for record in results}.values())
        truth, positions = self._truth_of(records)
        labels = self._labels_in(truth)
        detections = _detections(records, positions, labels)
        if self.outfile:
            write_results(self.outfile, detections, truth)
            print_log(f"Wrote {len(detections):,} detections to {self.outfile}", "current")
        if self.format_only:
            return {}
        # Classes that the dataset leaves out cannot be found, and are not held against the model.
        truth = truth.select(np.isin(truth.label, labels))
        scores = evaluate(
            truth, detections, max_dets=self.max_dets, allow_fit_images=self.allow_fit_images
        )
        print_log(f"\n{describe(scores)}", "current")
        metrics = scores.metrics
        if self.classwise:
            for key, values in scores.by_class.items():
                if key.endswith(("/mAP", "/AP50", "/AP75")):
                    metrics |= {f"{key}/{truth.classes[c]}": float(values[c]) for c in labels}
        return metrics

    def _classes(self) -> Sequence[str] | None:
        return (self.dataset_meta or {}).get("classes")

    def _truth_of(self, records: list[dict[str, Any]]) -> tuple[Truth, list[int]]:
        """The truth of the images that were seen, and each record's position in it."""
        truth = self._file_truth
        if truth is None:
            truth = getattr(self._dataset, "truth", None)
        if not isinstance(truth, Truth):
            return self._truth_of_mmdet(records), list(range(len(records)))
        known = {id_: position for position, id_ in enumerate(truth.image_ids)}
        for record in records:
            if record["img_id"] not in known:
                raise InputError(
                    f"GIoUMetric's ann_file has no image {record['img_id']!r}. Give it the "
                    "dataset's own file, or leave it out."
                )
        positions = [known[record["img_id"]] for record in records]
        seen, renumbered = np.unique(np.array(positions, int), return_inverse=True)
        if len(seen) < len(known):
            part = f"{len(seen)} of {len(known)} images"
            print_log(f"The loop saw {part}; only those are scored.", "current", logging.WARNING)
            truth = select_images(truth, seen.tolist())
            truth = stamp(truth, f"{truth.split} ({part})")
        return truth, renumbered.tolist()

    def _truth_of_mmdet(self, records: list[dict[str, Any]]) -> Truth:
        classes, dataset = self._classes(), self._dataset
        if classes is None:
            raise InputError("GIoUMetric needs class names: put `classes` in the metainfo.")
        image_ids: list[Id] = [record["img_id"] for record in records]
        keys = list(map(_key, records))
        if len(set(image_ids)) < len(image_ids):  # Concatenated datasets reuse ids.
            image_ids = [f"{id_}:{path}" for id_, path in keys]
        if dataset is not None:
            infos = [dataset.get_data_info(index) for index in range(len(dataset))]
            # A pipeline may leave `img_path` out of its samples.
            by_key: dict[Any, Any] = {(info["img_id"], None): info for info in infos}
            by_key |= {_key(info): info for info in infos}
            records = [by_key[key] for key in keys]
        category_ids = category_ids_of(dataset)
        if category_ids and len(category_ids) != len(classes):
            category_ids = None
        truth = truth_of_records(records, image_ids, classes, category_ids)
        return replace(truth, split=Path(getattr(dataset, "ann_file", None) or "").name or None)

    def _labels_in(self, truth: Truth) -> list[int]:
        """The truth's label for each of the model's."""
        classes = self._classes()
        if self._file_truth is None or classes is None:
            return list(range(len(truth.classes)))
        # CocoDataset numbers its classes in the order of their file, whatever `classes` says.
        category_ids = category_ids_of(self._dataset)
        wanted = category_ids or classes
        known: Sequence[Id] = truth.category_ids if category_ids else truth.classes
        absent = [name for name in wanted if name not in known]
        if absent:
            raise InputError(
                f"GIoUMetric's ann_file lacks the dataset's categories {absent}; it has {known}."
            )
        return [known.index(name) for name in wanted]


def _key(record: dict[str, Any]) -> tuple[Id, str | None]:
    return record["img_id"], record.get("img_path")


def _detections(
    records: list[dict[str, Any]], positions: list[int], labels: list[int]
) -> Detections:
    def column(key: str, *shape: int) -> Any:
        parts = [record[key].reshape(-1, *shape) for record in records]
        return np.concatenate([np.empty((0, *shape)), *parts])

    label = column("label").astype(int)
    if label.max(initial=-1) >= len(labels):
        raise InputError(
            f"The model predicts label {label.max()}, but the dataset has {len(labels)} classes. "
            "Set the model's num_classes to match."
        )
    detections = Detections(
        image=np.repeat(np.array(positions, np.int32), [len(r["score"]) for r in records]),
        label=np.array(labels, np.int32)[label],
        xywh=to_xywh(column("corners", 4)),
        score=column("score"),
        fitted_on={
            position: record["fitted_on"]
            for position, record in zip(positions, records, strict=True)
            if record["fitted_on"] is not None
        },
    )
    check_numbers(detections.xywh, detections.score, "score", "The model's detection")
    return detections
