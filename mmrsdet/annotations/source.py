"""A dataset on disk with one label file an image: what its formats share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import ClassVar, NamedTuple, cast

import numpy as np

from mmrsdet.annotations.arrays import Id, Truth
from mmrsdet.annotations.findings import Fault, Finding
from mmrsdet.annotations.images import identical_images
from mmrsdet.annotations.names import Classes
from mmrsdet.annotations.repair import repair
from mmrsdet.annotations.select import stamp
from mmrsdet.annotations.splits import SPLITS, protocol_shares, read_list
from mmrsdet.annotations.stratify import stratify
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath


class Labels(NamedTuple):
    """One label file as written. `corners` holds x1, y1, x2, y2 of each box in turn."""

    classes: Sequence[str] = ()
    corners: Sequence[float] = ()
    difficult: Sequence[bool] = ()
    size: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class Reading:
    """Repaired labels, the path of each image (None if missing), and what was wrong."""

    truth: Truth
    image_paths: list[str | None]
    findings: list[Finding]

    def checked(self) -> "Reading":
        for finding in self.findings:
            if finding.fault is Fault.BROKEN_IMAGE:
                raise InputError(str(finding))
        return self


class Source(ABC):
    """Subclasses find their files in `scan` and read one in `parse`.

    An image's name is its file name without the suffix. `classes` renames or reorders the
    dataset's own; a label outside them is an error.
    """

    CLASSES: ClassVar[tuple[str, ...]] = ()
    ALIASES: ClassVar[Mapping[str, str]] = {}
    DEFAULT_PROTOCOL: ClassVar[str] = "20-20-60"

    def __init__(
        self, root: StrPath, protocol: str | None = None, classes: Sequence[str] | None = None
    ) -> None:
        self.root = Path(root).expanduser()
        self.protocol = protocol or self.DEFAULT_PROTOCOL
        self.shares = protocol_shares(self.protocol)
        self._class_names = classes or self.CLASSES
        # None stands for an image that is known to hold no object.
        self.label_files: dict[str, str | None] = {}
        self.image_files: dict[str, str] = {}
        self._parsed: dict[str, Labels] = {}
        self.scan()

    @abstractmethod
    def scan(self) -> None:
        """Fill `label_files` and `image_files`, by image name."""

    @abstractmethod
    def parse(self, file: str) -> Labels:
        """Read a label file, raising InputError for a broken line or an unknown class."""

    @abstractmethod
    def expected_image(self, name: str) -> str:
        """Where a missing image belongs."""

    @cached_property
    def classes(self) -> Classes:
        return Classes(self._class_names, self.ALIASES)

    @cached_property
    def image_ids(self) -> Mapping[str, Id]:
        """Integers, which every COCO tool accepts, if each name has its own; else the names."""
        numbers = {name: self.image_number(name) for name in self.label_files}
        if len(set(numbers.values()) - {None}) == len(numbers):
            return cast(dict[str, int], numbers)
        return {name: name for name in numbers}

    def image_number(self, name: str) -> int | None:
        # Longer numbers do not survive JSON readers that use doubles.
        return int(name) if name.isdecimal() and len(name) <= 15 else None

    @cached_property
    def duplicates(self) -> list[list[str]]:
        """Groups of labelled images with the same bytes."""
        files = self.image_files
        return identical_images({name: files[name] for name in self.label_files if name in files})

    @cached_property
    def parts(self) -> dict[str, list[str]]:
        """The names in train, val and test."""
        return self.stratified(sorted(self.label_files))

    def stratified(self, names: Sequence[str]) -> dict[str, list[str]]:
        labels = {name: [self.classes[c] for c in self.labels(name).classes] for name in names}
        together = [[name for name in group if name in labels] for group in self.duplicates]
        return stratify(labels, [group for group in together if group], self.shares)

    def labels(self, name: str) -> Labels:
        if name not in self._parsed:
            file = self.label_files[name]
            self._parsed[name] = Labels() if file is None else self.parse(file)
        return self._parsed[name]

    def named_split(self, split: str) -> tuple[list[str], str]:
        """The names in one of `SPLITS` but "all", and the split's title."""
        parts = ("train", "val") if split == "trainval" else (split,)
        return [name for part in parts for name in self.parts[part]], f"{self.protocol}/{split}"

    def list_folders(self) -> list[Path]:
        """Where a list given by a relative path is looked for."""
        return [Path(), self.root]

    def split_names(self, split: StrPath) -> tuple[list[str], str]:
        """The names in a split, which is one of `SPLITS` or a list file, and its title."""
        split = os.fspath(split)
        if split == "all":
            return list(self.label_files), split
        if split in SPLITS:
            return self.named_split(split)
        for folder in self.list_folders():
            for file in (folder / Path(split).expanduser(), folder / f"{split}.txt"):
                if file.is_file():
                    return read_list(file, {*self.label_files, *self.image_files}), file.name
        raise InputError(
            f"no split {split!r}; give one of {', '.join(SPLITS)}, or a text file of image names"
        )

    def read(self, split: StrPath = "all") -> Reading:
        """The repaired labels of a split, in the order of the images' names."""
        names, title = self.split_names(split)
        reading = self.read_names(names, title).checked()
        if not reading.image_paths:
            raise InputError(
                f"the split {title} of {self.root} holds no labelled image; "
                "check that the dataset is whole, or choose another split"
            )
        return reading

    def read_names(self, names: Sequence[str], title: str) -> Reading:
        labelled = sorted({name for name in names if name in self.label_files})
        image_paths = [self.image_files.get(name) for name in labelled]
        label_files = [self.label_files[name] or "" for name in labelled]
        truth, findings = repair(self._as_written(labelled), label_files, image_paths)
        findings += (
            Finding(Fault.NO_LABELS, file)
            for name, file in self.image_files.items()
            if name not in self.label_files
        )
        findings += (
            Finding(Fault.ABSENT, name)
            for name in names
            if name not in self.label_files and name not in self.image_files
        )
        return Reading(stamp(truth, title), image_paths, findings)

    def _as_written(self, names: Sequence[str]) -> Truth:
        files = [self.labels(name) for name in names]
        class_names = list(chain.from_iterable(labels.classes for labels in files))
        label_of = {name: self.classes[name] for name in set(class_names)}
        corners = np.fromiter(chain.from_iterable(labels.corners for labels in files), np.float64)
        xywh = corners.reshape(-1, 4)
        xywh[:, 2:] -= xywh[:, :2]
        counts = [len(labels.classes) for labels in files]
        # Every path was built from the root, so cutting it off leaves the relative path.
        root_length = len(str(self.root / "x")) - 1
        paths = (self.image_files.get(name) or self.expected_image(name) for name in names)
        return Truth(
            image=np.repeat(np.arange(len(names), dtype=np.int32), counts),
            label=np.fromiter(map(label_of.__getitem__, class_names), np.int32),
            xywh=xywh,
            area=xywh[:, 2] * xywh[:, 3],
            crowd=np.zeros(len(xywh), bool),
            ignore=np.fromiter(chain.from_iterable(labels.difficult for labels in files), bool),
            classes=list(self.classes.names),
            category_ids=list(range(1, len(self.classes.names) + 1)),
            image_ids=[self.image_ids[name] for name in names],
            image_files=[path[root_length:].replace(os.sep, "/") for path in paths],
            image_sizes=np.array([labels.size for labels in files], np.int32).reshape(-1, 2),
        )
