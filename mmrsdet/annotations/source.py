"""A labelled dataset on disk, whatever its format: its images, its splits and their reading."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import ClassVar

import numpy as np

from mmrsdet.annotations.arrays import Truth
from mmrsdet.annotations.findings import Fault, Finding
from mmrsdet.annotations.images import identical_images
from mmrsdet.annotations.names import Classes, plain
from mmrsdet.annotations.repair import repair
from mmrsdet.annotations.select import first_boxes, stamp
from mmrsdet.annotations.splits import SPLITS, protocol_shares, read_list
from mmrsdet.annotations.stratify import stratify
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath


@dataclass(frozen=True)
class Reading:
    """Repaired labels, grouped by image; each image's name and path; and what was wrong."""

    truth: Truth
    names: list[str]
    # None where the image is missing.
    image_paths: list[str | None]
    findings: list[Finding]


@dataclass(frozen=True)
class Partition:
    """The image names in train, val and test, and where that division comes from."""

    title: str
    parts: Mapping[str, Sequence[str]]


class Source(ABC):
    """Subclasses find their files in `scan` and turn them into arrays in `as_written`.

    Args:
        root: The dataset's folder, or one up to three levels above it.
        protocol: The percentages of train, val and test, where the data has no split of its own.
        classes: Replaces the dataset's classes and their order. Any other class is an error.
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
        self.given_classes = Classes(classes or self.CLASSES, self.ALIASES)
        # Both by image name. An image that is known to hold no object has the label file "".
        self.label_files: dict[str, str] = {}
        self.image_files: dict[str, str] = {}
        self.scan()

    @abstractmethod
    def scan(self) -> None:
        """Fill `label_files` and `image_files`."""

    @abstractmethod
    def as_written(self, names: Sequence[str]) -> Truth:
        """The unrepaired labels of these images, in this order, grouped by image."""

    def tolerate_broken_labels(self) -> list[Finding]:
        """List every label file that is an error and count it as empty. For audits only."""
        return []

    def input_files(self) -> set[str]:
        """The files that make up the dataset, which no output may replace."""
        return {*self.label_files.values(), *self.image_files.values()} - {""}

    def list_folders(self) -> list[Path]:
        """Where a list given by a relative path is looked for."""
        return [Path(), self.root]

    @cached_property
    def duplicates(self) -> list[list[str]]:
        """Groups of labelled images with the same bytes."""
        files = self.image_files
        return identical_images({name: files[name] for name in self.label_files if name in files})

    @cached_property
    def partition(self) -> Partition:
        return self.own_partition() or self._computed_partition()

    def own_partition(self) -> Partition | None:
        """The split that comes with the data, if any."""
        return None

    def stratified(self, names: Sequence[str]) -> dict[str, list[str]]:
        truth = self.as_written(names)
        first, label = first_boxes(truth), truth.label.tolist()
        # By name, so that the order of the classes does not change the split.
        rank = np.argsort(np.argsort(list(map(plain, truth.classes)))).tolist()
        labels = {
            name: [rank[each] for each in label[first[index] : first[index + 1]]]
            for index, name in enumerate(names)
        }
        together = [[name for name in group if name in labels] for group in self.duplicates]
        return stratify(labels, [group for group in together if group], self.shares)

    def _computed_partition(self) -> Partition:
        # Without its image a duplicate goes unseen, and the split may differ from the full one.
        whole = self.label_files.keys() <= self.image_files.keys()
        title = self.protocol if whole else f"{self.protocol} with images missing"
        return Partition(title, self.stratified(sorted(self.label_files)))

    def leaks(self, duplicates: Sequence[Sequence[str]] = ()) -> list[Finding]:
        """Images that two parts hold, by name or as one of `duplicates`."""
        findings: list[Finding] = []
        parts = {part: set(names) for part, names in self.partition.parts.items()}
        for (part, names), (other_part, others) in combinations(parts.items(), 2):
            shared = sorted(names & others) + [
                " = ".join(group)
                for group in duplicates
                if not names.isdisjoint(group) and not others.isdisjoint(group)
            ]
            findings += (
                Finding(Fault.LEAK, name, f"in {part} and {other_part}") for name in shared
            )
        return findings

    def read(self, split: StrPath = "all") -> Reading:
        """The repaired labels of one of `SPLITS` or of a list file, in the order of their names."""
        split = os.fspath(split)
        names, title = self._split_names(split)
        reading = self.read_names(names, title)
        for finding in reading.findings:
            if finding.fault is Fault.BROKEN_IMAGE:
                raise InputError(str(finding))
        if not reading.names:
            raise InputError(
                f"the split {title} of {self.root} holds no labelled image; "
                "check that the dataset is whole, or choose another split"
            )
        if split in SPLITS and split != "all":
            reading.findings.extend(self.leaks())
        return reading

    def read_names(self, names: Iterable[str], title: str) -> Reading:
        """Like `read`, but an unreadable image is a finding and not an error."""
        names = sorted(dict.fromkeys(names))
        labelled = [name for name in names if name in self.label_files]
        image_paths = [self.image_files.get(name) for name in labelled]
        label_files = [self.label_files[name] for name in labelled]
        truth, findings = repair(self.as_written(labelled), label_files, image_paths)
        findings += (
            Finding(Fault.NO_LABELS, file)
            for name, file in self.image_files.items()
            if name not in self.label_files
        )
        return Reading(stamp(truth, title), labelled, image_paths, findings + self.absent(names))

    def absent(self, names: Iterable[str]) -> list[Finding]:
        return [
            Finding(Fault.ABSENT, name)
            for name in names
            if name not in self.label_files and name not in self.image_files
        ]

    def _split_names(self, split: str) -> tuple[Iterable[str], str]:
        if split == "all":
            return self.label_files, split
        if split in SPLITS:
            parts = ("train", "val") if split == "trainval" else (split,)
            names = [name for part in parts for name in self.partition.parts[part]]
            return names, f"{self.partition.title}/{split}"
        for folder in self.list_folders():
            for file in (folder / Path(split).expanduser(), folder / f"{split}.txt"):
                if file.is_file():
                    return read_list(file, {*self.label_files, *self.image_files}), file.name
        raise InputError(
            f"no split {split!r}; give one of {', '.join(SPLITS)}, or a text file of image names"
        )
