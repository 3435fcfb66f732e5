"""An ensemble, fitted or set by hand, and its file."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import PureWindowsPath

import msgspec

from mmrsdet.annotations.arrays import Detections, Id, Truth, refuse_mixed_kinds
from mmrsdet.ensemble.calibrated import CalibratedRule
from mmrsdet.ensemble.clusters import IOU_THRESHOLD, check_iou_threshold, find_clusters
from mmrsdet.ensemble.weighted_mean import LONE_THRESHOLD, PaperRule
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, read_limited, write_atomically

# Version 1 knew the images of its fit only by id and name. Version 2 had no offsets or context.
FORMAT_VERSION = 3
# Half a million images.
MAX_MIB = 256

Rule = PaperRule | CalibratedRule


class Category(msgspec.Struct, frozen=True):
    id: Id
    name: str


class FitImage(msgspec.Struct, frozen=True, omit_defaults=True):
    id: Id
    file_name: str
    # As in `Truth.pictures`, where the truth had it.
    picture: str = ""


class _Header(msgspec.Struct):
    format_version: int


class Ensemble(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A rule for fusing several models' boxes, with the classes and images of its fit.

    It comes from `fit_ensemble`, from a file, or from weights set by hand.
    """

    format_version: int = FORMAT_VERSION
    rule: Rule
    iou_threshold: float = IOU_THRESHOLD
    categories: list[Category] = []
    fit_images: list[FitImage] = []

    def __post_init__(self) -> None:
        check_iou_threshold(self.iou_threshold)

    @classmethod
    def from_weights(
        cls,
        weights: Mapping[str, float],
        iou_threshold: float = IOU_THRESHOLD,
        lone_threshold: float = LONE_THRESHOLD,
    ) -> "Ensemble":
        """The paper's rule with weights set by hand."""
        rule = PaperRule({name: float(weight) for name, weight in weights.items()}, lone_threshold)
        return cls(rule=rule, iou_threshold=iou_threshold)

    @classmethod
    def load(cls, path: StrPath) -> "Ensemble":
        """Read a file that `save` or `mmrsdet ensemble fit` wrote, in this release or before."""
        text = read_limited(path, MAX_MIB)
        try:
            content = json.loads(text, parse_constant=str)
            version = msgspec.convert(content, _Header).format_version
            if version <= FORMAT_VERSION:
                return msgspec.convert(content, cls)
        except (ValueError, msgspec.ValidationError, RecursionError) as error:
            raise InputError(
                f"{path} is not an ensemble file: {error}. `mmrsdet ensemble fit` writes one."
            ) from None
        raise InputError(
            f"{path} has format version {version}, but this mmrsdet reads up to {FORMAT_VERSION}. "
            "Upgrade mmrsdet."
        )

    def save(self, path: StrPath) -> None:
        """Write the ensemble as JSON."""
        write_atomically(path, msgspec.json.format(msgspec.json.encode(self)) + b"\n")

    def check_models(self, names: Iterable[str]) -> None:
        expected, given = self.rule.weights.keys(), set(names)
        if expected != given:
            faults = [f"{name!r} is missing" for name in sorted(expected - given)]
            faults += [f"{name!r} is not one of them" for name in sorted(given - expected)]
            raise InputError(
                f"the ensemble's models are {sorted(expected)}, but {' and '.join(faults)}. "
                "Give each model under its name in the ensemble."
            )

    def fuse(self, detections: Mapping[str, Detections]) -> Detections:
        """Fuse any number of images. The models must number images and classes alike."""
        self.check_models(detections)
        refuse_mixed_kinds(detections)
        clusters = find_clusters(detections, self.iou_threshold)
        # A member's marks pass on: it may have trained on these images, or be an ensemble itself.
        marks = clusters.boxes
        fused = self.rule.fuse(clusters)
        return replace(fused, fitted_on=marks.fitted_on, fit_pictures=marks.fit_pictures)

    def marked(self, fused: Detections, images: Truth) -> Detections:
        """With the marks by which scoring knows the images of the fit."""
        files = [image.file_name for image in self.fit_images if image.file_name]
        by_name = {PureWindowsPath(file).stem: file for file in files}
        # The ids of Task1 files are names.
        by_id = by_name | {str(image.id): image.file_name for image in self.fit_images}
        marks = (
            by_name.get(PureWindowsPath(file).stem) if file and by_name else by_id.get(str(id_))
            for id_, file in zip(images.image_ids, images.image_files, strict=True)
        )
        fitted_on = {at: mark for at, mark in enumerate(marks) if mark is not None}
        pictures = (*fused.fit_pictures, *(i.picture for i in self.fit_images if i.picture))
        return replace(
            fused,
            fitted_on={**fused.fitted_on, **fitted_on},
            fit_pictures=tuple(dict.fromkeys(pictures)),
        )
