"""The base of every dataset here: mmdet's interface over flat arrays."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from mmengine.logging import print_log

from mmrsdet.annotations.arrays import Truth
from mmrsdet.annotations.findings import summarise
from mmrsdet.annotations.select import first_boxes, select_images, stamp
from mmrsdet.annotations.source import Source
from mmrsdet.annotations.splits import SPLITS
from mmrsdet.datasets.loading import ImageDataset
from mmrsdet.datasets.pipelines import use_oriented_boxes
from mmrsdet.datasets.windows import DRAWN
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.geometry import Oriented, Quadrilaterals
from mmrsdet.geometry.shapes import Floats
from mmrsdet.imagery.identity import Seen, label_digest


@dataclass
class _Instances:
    """mmdet's list of an image's boxes, which can be counted without being made."""

    truth: Truth
    # The `bbox` of each of the truth's rows.
    boxes: Floats
    rows: slice

    def __len__(self) -> int:
        return self.rows.stop - self.rows.start

    def __iter__(self) -> Iterator[dict[str, Any]]:
        truth, rows = self.truth, self.rows
        ignored = (truth.ignore[rows] | truth.crowd[rows]).tolist()
        boxes = zip(self.boxes[rows].tolist(), truth.label[rows].tolist(), ignored, strict=True)
        for row, (box, label, ignore) in enumerate(boxes, rows.start):
            instance = {"bbox": box, "bbox_label": label, "ignore_flag": int(ignore)}
            if isinstance(truth.oriented, Quadrilaterals):
                instance[DRAWN] = truth.oriented.numbers[row].tolist()
            yield instance


class TruthDataset(ImageDataset):
    """A split of `SOURCE`. Samples are built on demand from its arrays.

    After loading, `metainfo` holds `classes`, `split`, `fingerprint` and the median `image_size`.
    Images that are missing from disk are left out, and `split` then says how many remain.

    Args:
        data_root: The dataset as unpacked, or a folder above it.
        split: train, val, trainval, test or all, or the path of a text file of image names.
        protocol: The percentages of train, val and test, where the data has no split of its own.
        keep_twins: Do not look for the same picture in different parts of the split.
        oriented: Whether boxes keep their angles. If so, `LoadAnnotations` gives `OrientedBoxes`.
    """

    SOURCE: ClassVar[type[Source]]

    def __init__(
        self,
        data_root: StrPath,
        split: StrPath,
        protocol: str | None = None,
        keep_twins: bool = False,
        oriented: bool | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs.get("ann_file"):
            raise InputError(
                f"{type(self).__name__} finds its labels in data_root and takes no ann_file; "
                "choose the images with split"
            )
        self.split = split
        self.protocol = protocol
        self.keep_twins = keep_twins
        self.oriented = oriented
        # Serialising saves workers from copying per-box objects, and flat arrays have none.
        kwargs["serialize_data"] = False
        super().__init__(data_root=os.fspath(data_root), **kwargs)

    def source_options(self) -> dict[str, Any]:
        classes = self._metainfo.get("classes")
        options = {"protocol": self.protocol, "classes": classes, "keep_twins": self.keep_twins}
        return options if self.oriented is None else options | {"oriented": self.oriented}

    def open_source(self, **changes: Any) -> Source:
        return self.SOURCE(self.data_root, **self.source_options() | changes)

    def input_files(self) -> set[str]:
        """The files that make up the dataset, in any part, which no output may replace."""
        source = self.open_source()
        return source.input_files() | source.list_files(self.split)

    def learnt_before_redrawing(self, seen: Seen) -> set[str]:
        """The images of this dataset that were among a model's, in the split with twins kept.

        A checkpoint of version 1 does not know its images that have no box, but its others tell
        which part it learnt from.
        """
        if self.keep_twins or self.split not in SPLITS or self.split == "all":
            return set()
        source, learnt = self.open_source(keep_twins=True), set[str | None]()
        for part in ("train", "val"):
            reading = source.read_names(source.partition.parts[part], part)
            corners = reading.truth.corners.tolist()
            boxes = (corners[start:end] for start, end in pairwise(first_boxes(reading.truth)))
            labelled = zip(reading.image_paths, boxes, strict=True)
            digests = {label_digest(file, each) for file, each in labelled if file and each}
            if digests and digests <= seen.label_digests:
                learnt.update(reading.image_paths)
        # What the split held then as well is no effect of the redrawing.
        before = map(source.image_files.get, source.members(str(self.split))[0])
        own = {self._image_paths[sample["position"]] for sample in self.data_list}
        return {file for file in (own & learnt).difference(before) if file}

    @property
    def truth(self) -> Truth:
        """The labels of exactly the images that this dataset yields."""
        self.full_init()
        return self._truth

    def full_init(self) -> None:
        if not self._fully_initialized:
            super().full_init()
            self._update_truth()

    def get_subset_(self, indices: Sequence[int] | int) -> None:
        super().get_subset_(indices)
        self._update_truth()

    def get_subset(self, indices: Sequence[int] | int) -> "TruthDataset":
        subset = super().get_subset(indices)
        subset._update_truth()
        return subset

    def load_data_list(self) -> list[dict[str, Any]]:
        reading = self.open_source().read(self.split)
        self._whole = truth = reading.truth
        self.is_unlabelled = reading.is_unlabelled
        self._metainfo["classes"] = tuple(truth.classes)
        for paragraph in summarise(reading.findings, examples=3):
            print_log(f"{truth.split}: {paragraph}", "current", logging.WARNING)
        self._image_paths, self._blocks = reading.image_paths, reading.blocks
        present = [position for position, path in enumerate(reading.image_paths) if path]
        if not present:
            raise InputError(
                f"none of the {len(truth.image_ids):,} images of the split {truth.split} is in "
                f"{self.data_root} (the first is {truth.image_files[0]}); unpack them there"
            )
        median = np.median(truth.image_sizes[present], axis=0)
        self._metainfo["image_size"] = tuple(median.astype(int).tolist())
        self._first_box = first_boxes(truth)
        self._boxes = truth.corners
        if truth.oriented is not None:
            self._boxes = Oriented.around(truth.oriented.outlines).numbers
            self.has_oriented_boxes = True
            use_oriented_boxes(self.pipeline)
        return [{"position": position} for position in present]

    def filter_data(self) -> list[dict[str, Any]]:
        """Apply `filter_empty_gt` and `min_size` of `filter_cfg`, as mmdet's datasets do."""
        if self.test_mode or not self.filter_cfg:
            return self.data_list
        truth = self._whole
        keep = truth.image_sizes.min(axis=1) >= self.filter_cfg.get("min_size", 0)
        if self.filter_cfg.get("filter_empty_gt"):
            keep &= np.diff(self._first_box) > 0
        return [sample for sample in self.data_list if keep[sample["position"]]]

    def image_record(self, index: int) -> dict[str, Any]:
        sample = super().image_record(index)
        record = self._outline(sample.pop("position"))
        if self.return_classes:
            sample.update(text=self._metainfo["classes"], custom_entities=True)
        return sample | record | {"instances": list(record["instances"])}

    def image_outlines(self) -> Iterator[dict[str, Any]]:
        self.full_init()
        return (self._outline(sample["position"]) for sample in self.data_list)

    def _outline(self, position: int) -> dict[str, Any]:
        truth, block = self._whole, self._blocks[position]
        width, height = truth.image_sizes[position].tolist()
        rows = slice(*self._first_box[position : position + 2])
        return {
            "img_id": truth.image_ids[position],
            "img_path": self._image_paths[position],
            "width": width,
            "height": height,
            "instances": _Instances(truth, self._boxes, rows),
        } | ({"region": block.bounds, "labelled": block.labelled} if block else {})

    def _update_truth(self) -> None:
        truth = self._whole
        positions = sorted({sample["position"] for sample in self.data_list})
        if len(positions) < len(truth.image_ids):
            title = f"{truth.split} ({len(positions)} of {len(truth.image_ids)} images)"
            truth = stamp(select_images(truth, positions), title)
        self._truth = truth
        self._metainfo.update(split=truth.split, fingerprint=truth.fingerprint)
