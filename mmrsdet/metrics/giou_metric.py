"""The metric of the MLFF paper: COCO's AP, matched by IoU and by GIoU."""

import logging
import os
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
from mmrsdet.annotations.matching_classes import labels_in
from mmrsdet.annotations.select import select_images, stamp
from mmrsdet.datasets.parts import input_files, leaves
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, refuse_overwriting
from mmrsdet.metrics.error_report import protect_dataset, report_errors
from mmrsdet.metrics.truth import (
    categories_of,
    instances_of_sample,
    known_classes,
    long_id,
    truth_of_dataset,
    truth_of_records,
)
from mmrsdet.models.instances import to_detections
from mmrsdet.scoring.fit_images import refuse_fit_images
from mmrsdet.scoring.report import describe
from mmrsdet.scoring.scores import score
from mmrsdet.scoring.thresholds import best_thresholds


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
        errors: A folder for the analysis of the model's errors.
        allow_fit_images: Score an ensemble on images that it was fitted on.
        model_classes: The name of each of the model's labels; by default, the dataset's classes.
        label_shift: How far the labels lie from their objects, in x and y. The detections are
            moved as far before they are scored and written. See `UndoLabelShift`.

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
        errors: StrPath | None = None,
        allow_fit_images: bool = False,
        model_classes: Sequence[str] | None = None,
        label_shift: tuple[float, float] = (0, 0),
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
        refuse_overwriting([self.outfile], [ann_file])
        self.errors = errors
        self.model_classes = model_classes
        self.label_shift = label_shift
        self.max_dets = max_dets
        self.classwise = classwise
        self.allow_fit_images = allow_fit_images
        self.format_only = format_only
        # After scoring: for each of the model's labels, the score with the best F1.
        self.score_thresholds: list[float] | None = None
        self._dataset: Any = None
        self._file_truth: Truth | None = None
        if ann_file is not None:
            with get_local_path(ann_file, backend_args) as local_path:
                truth = read_truth(local_path)
            self._file_truth = replace(truth, split=truth.split or Path(ann_file).name)

    def use_dataset(self, dataset: Any) -> None:
        """The loop calls this, through `compat.loop_datasets`."""
        if self.outfile and os.path.exists(self.outfile):
            refuse_overwriting([self.outfile], input_files(dataset))
        if self.errors:
            protect_dataset(dataset, self.errors, self.outfile)
        self._dataset = dataset
        unlabelled = all(getattr(leaf, "is_unlabelled", False) for leaf in leaves(dataset))
        if unlabelled and self._file_truth is None:
            if not self.outfile:
                raise InputError(
                    "These test images come without labels, so nothing can be scored. Write files "
                    "for DOTA's server with --out task1.zip, or score with --split val."
                )
            self.format_only = True

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            if "img_id" not in sample:
                raise InputError("GIoUMetric needs `img_id` among PackDetInputs' meta_keys.")
            record = {
                "img_id": sample["img_id"],
                "img_path": sample.get("img_path"),
                "fitted_on": sample.get("fitted_on"),
                "detections": to_detections(sample["pred_instances"]),
            }
            if self._file_truth is None and self._dataset is None:
                record["instances"] = instances_of_sample(sample)
            # One record an image, so that mmengine can drop the padding of the last ranks.
            self.results.append(record)

    def compute_metrics(self, results: list[dict[str, Any]]) -> dict[str, float]:
        records = list({long_id(record): record for record in results}.values())
        truth, positions = self._truth_of(records)
        labels = self._dataset_labels(truth)
        model_labels = self._model_labels(truth, labels)
        detections = _detections(records, positions, model_labels)
        if any(self.label_shift):
            detections = detections.with_shapes(detections.shapes.shifted(*self.label_shift))
        if self.outfile:
            write_results(self.outfile, detections, truth)
            print_log(f"Wrote {len(detections):,} detections to {self.outfile}", "current")
        if self.format_only:
            return {}
        # Classes that the dataset leaves out cannot be found, and are not held against the model.
        truth = truth.select(np.isin(truth.label, labels))
        if not self.allow_fit_images:
            refuse_fit_images(truth, detections)
        scores = score(truth, detections, self.max_dets)
        print_log(f"\n{describe(scores)}", "current")
        if self.errors:
            seen = dict(zip(positions, records, strict=True))
            report_errors(truth, detections, self.max_dets, seen, self._dataset, self.errors)
        thresholds = best_thresholds(truth, detections)
        self.score_thresholds = thresholds and [thresholds[label] for label in model_labels]
        metrics = scores.metrics
        if self.classwise:
            for key, values in scores.by_class.items():
                if key.endswith(("/mAP", "/AP50", "/AP75")):
                    metrics |= {f"{key}/{truth.classes[c]}": float(values[c]) for c in labels}
        return metrics

    def _truth_of(self, records: list[dict[str, Any]]) -> tuple[Truth, list[int]]:
        """The truth of the images that were seen, and each record's position in it."""
        if self._file_truth is not None:
            truth = self._file_truth
        elif self._dataset is not None:
            truth = truth_of_dataset(self._dataset)
        else:
            ids: list[Id] = [record["img_id"] for record in records]
            ids = ids if len(set(ids)) == len(ids) else list(map(long_id, records))
            truth = truth_of_records(records, ids, known_classes(self.dataset_meta))
        known = {id_: position for position, id_ in enumerate(truth.image_ids)}
        positions = [known.get(r["img_id"], known.get(long_id(r), -1)) for r in records]
        if -1 in positions:
            absent = records[positions.index(-1)]["img_id"]
            raise InputError(
                f"GIoUMetric's ann_file has no image {absent!r}. Give it the dataset's own file, "
                "or leave it out."
                if self._file_truth is not None
                else f"GIoUMetric cannot tell which image {absent!r} is. Where datasets reuse ids, "
                "it needs `img_path` among PackDetInputs' meta_keys."
            )
        if len(set(positions)) < len(positions):
            raise InputError(
                "GIoUMetric's ann_file cannot serve datasets that reuse image ids. Leave it out."
            )
        seen, renumbered = np.unique(np.array(positions, int), return_inverse=True)
        if len(seen) < len(known):
            part = f"{len(seen)} of {len(known)} images"
            print_log(f"The loop saw {part}; only those are scored.", "current", logging.WARNING)
            truth = select_images(truth, seen.tolist())
            truth = stamp(truth, f"{truth.split} ({part})")
        return truth, renumbered.tolist()

    def _dataset_labels(self, truth: Truth) -> list[int]:
        """The truth's label for each of the dataset's."""
        meta = self.dataset_meta or {}
        if self._file_truth is None or (isinstance(meta, dict) and not meta.get("classes")):
            return list(range(len(truth.classes)))
        first = None if self._dataset is None else leaves(self._dataset)[0]
        ids, names = categories_of(first, known_classes(meta))
        return labels_in(truth, names, "GIoUMetric's ann_file", ids).tolist()

    def _model_labels(self, truth: Truth, dataset_labels: list[int]) -> list[int]:
        # A model that trained on such a dataset numbers its classes as the dataset does.
        if not self.model_classes or list(self.model_classes) == known_classes(self.dataset_meta):
            return dataset_labels
        return labels_in(truth, self.model_classes, "the dataset").tolist()


def _detections(
    records: list[dict[str, Any]], positions: list[int], labels: list[int]
) -> Detections:
    parts = [record["detections"] for record in records]
    found = Detections.join(parts)
    if found.label.max(initial=-1) >= len(labels):
        raise InputError(
            f"The model predicts label {found.label.max()}, but the dataset has {len(labels)} "
            "classes. Set the model's num_classes to match."
        )
    check_numbers(found.xywh, found.score, "score", "The model's detection")
    marks = zip(positions, (record["fitted_on"] for record in records), strict=True)
    return replace(
        found,
        image=np.repeat(np.array(positions, np.int32), list(map(len, parts))),
        label=np.array(labels, np.int32)[found.label],
        fitted_on={position: mark for position, mark in marks if mark is not None},
    )
