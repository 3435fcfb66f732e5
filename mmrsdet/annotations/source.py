"""A labelled dataset on disk, whatever its format: its images, its splits and their reading."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import ClassVar

import numpy as np

from mmrsdet.annotations.arrays import Truth
from mmrsdet.annotations.blocks import Block, Bounds
from mmrsdet.annotations.findings import Fault, Finding
from mmrsdet.annotations.folders import all_files, existing_folder, prefix_of
from mmrsdet.annotations.names import Classes, plain
from mmrsdet.annotations.repair import repair
from mmrsdet.annotations.select import first_boxes, stamp
from mmrsdet.annotations.splits import SPLITS, protocol_shares, read_list
from mmrsdet.annotations.stratify import PARTS, stratify
from mmrsdet.annotations.twins import Twins
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.imagery.identity.cache import side_files

# The parts that are scored after a model has learnt from, or been chosen on, each split.
_HELD_OUT = {"train": ("test", "val"), "val": ("test",), "trainval": ("test",)}
_KEEP = "pass --keep-twins (in a config, keep_twins=True)"


class OnlyUprightLabels(InputError):
    """Oriented boxes were asked for, and the dataset has nothing to make them from."""


@dataclass(frozen=True)
class Reading:
    """One split of a dataset, as `Source.read` gives it. Its lists have one entry an image."""

    #: The repaired labels, with each image's boxes together.
    truth: Truth
    #: What the dataset and its lists call each image.
    names: list[str]
    #: Each image's file, or None where it is missing.
    image_paths: list[str | None]
    #: All that was repaired, left out or could not be read.
    findings: list[Finding]
    #: The part of its scene that each image is, or None for an image that is its whole file.
    blocks: list[Block | None]
    #: Whether these are test images whose labels are withheld, and not images of nothing.
    is_unlabelled: bool = False

    @property
    def regions(self) -> list[Bounds | None]:
        """Each block's x1, y1, x2, y2 in its scene."""
        return [block.bounds if block else None for block in self.blocks]


@dataclass(frozen=True)
class Partition:
    """The image names in train, val and test, and where that division comes from."""

    parts: Mapping[str, Sequence[str]]
    title: str = "supplied"
    # Whether val is ours, and the data's own train is therefore trainval.
    val_is_held_out: bool = False

    def name_of(self, split: str) -> str:
        """What logs, records and reports call one of the parts."""
        changes = {"train": "train without val", "val": "val taken from train"}
        return f"{self.title}/{changes.get(split, split) if self.val_is_held_out else split}"


class Source(ABC):
    """A dataset on disk, from which `read` gives the labels of a split.

    Each label format is a subclass, and takes the arguments below. A subclass finds its files in
    `scan` and turns them into arrays in `as_written`.

    Args:
        root: The dataset's folder, or one up to three levels above it.
        protocol: The percentages of train, val and test, where the data has no split of its own.
        classes: Replaces the dataset's classes and their order. Any other class is an error.
        keep_twins: Do not look for the same picture in different parts. A computed split then
            keeps only identical files together, and training leaves nothing out.
        hold_out_val: Where the data's own split has no val, take a tenth of train for it.
        oriented: Give oriented boxes, and the smallest rectangle around each polygon. Otherwise
            every object gives the upright box around it.
    """

    # Of the label files.
    SUFFIX: ClassVar[str | tuple[str, ...]]
    CLASSES: ClassVar[tuple[str, ...]] = ()
    ALIASES: ClassVar[Mapping[str, str]] = {}
    DEFAULT_PROTOCOL: ClassVar[str] = "60-20-20"

    def __init__(
        self,
        root: StrPath,
        protocol: str | None = None,
        classes: Sequence[str] | None = None,
        *,
        keep_twins: bool = False,
        hold_out_val: bool = False,
        oriented: bool = False,
    ) -> None:
        self.root = existing_folder(root)
        self._root_prefix = prefix_of(self.root)
        self.protocol = protocol or self.DEFAULT_PROTOCOL
        self.shares = protocol_shares(self.protocol)
        self.given_classes = Classes(classes or self.CLASSES, self.ALIASES)
        self.keep_twins = keep_twins
        self.hold_out_val = hold_out_val
        self.oriented = oriented
        # The dataset's own folder, which `scan` may find below the root.
        self.folder = self.root
        # Both by image name. An image that is known to hold no object has the label file "".
        self.label_files: dict[str, str] = {}
        self.image_files: dict[str, str] = {}
        # Test images whose labels are withheld. They too have the label file "".
        self.unlabelled: set[str] = set()
        # The images that are only a block of their file.
        self.blocks: dict[str, Block] = {}
        # Lists, class names and whatever else has been read or passed over.
        self.other_files: set[str] = set()
        # What `scan` has to say. Every reading repeats it.
        self.notes: list[Finding] = []
        self.scan()
        if protocol and self._own_partition:
            raise InputError(
                f"{self.folder} has a split of its own into train, val or test, so the protocol "
                f"{protocol} cannot take effect; leave out --protocol, or in a config set "
                "protocol=None"
            )

    @classmethod
    @abstractmethod
    def claims(cls, file: Path) -> bool:
        """Whether a file with the right suffix holds labels of this format, sound or not."""

    @abstractmethod
    def scan(self) -> None:
        """Fill `label_files` and `image_files`."""

    @abstractmethod
    def as_written(self, names: Sequence[str]) -> Truth:
        """The unrepaired labels of these images, in this order, grouped by image."""

    @property
    @abstractmethod
    def has_oriented_boxes(self) -> bool:
        """Whether the labels were drawn as oriented boxes, which polygons were not."""

    def relative(self, path: StrPath) -> str:
        """From the root, with forward slashes. A path from elsewhere stays whole."""
        text = os.fspath(path)
        return (
            "."
            if text == str(self.root)
            else text.removeprefix(self._root_prefix).replace(os.sep, "/")
        )

    def add_unlabelled_neighbours(self, images: Iterable[Path]) -> None:
        """For the end of `scan`: unused images in the folders of used ones are to be reported."""
        used = set(self.image_files.values())
        folders = set(map(os.path.dirname, used))
        for path in map(str, images):
            if path not in used and os.path.dirname(path) in folders:
                self.image_files[self.relative(path)] = path

    def nothing_oriented(self) -> OnlyUprightLabels:
        return OnlyUprightLabels(
            f"the labels in {self.folder} are all upright boxes, from which no angle can be "
            "learnt; give oriented boxes or polygons, or leave out --oriented (in a config, set "
            "oriented=False)"
        )

    def tolerate_broken_labels(self) -> list[Finding]:
        """List every label file that is an error and count it as empty. For audits only."""
        return []

    def input_files(self) -> set[str]:
        """The files that make up the dataset, which no output may replace."""
        # Reading the data's own split adds its lists to `other_files`.
        with suppress(InputError):
            _ = self._own_partition
        folders = self.list_folders()[1:]
        lists = (file for folder in folders for file in folder.glob("*.[tT][xX][tT]"))
        beside = chain.from_iterable(side_files(self.image_files.values()).values())
        paired = (*self.label_files.values(), *self.image_files.values())
        return {*paired, *beside, *map(str, lists), *self.other_files} - {""}

    def list_files(self, split: StrPath) -> set[str]:
        """The user's own list, if `split` is one."""
        return set() if split in SPLITS else {str(self._list_file(os.fspath(split)))}

    def files_nearby(self) -> Iterator[Path]:
        """All that may belong to the dataset, whether or not it is read."""
        return all_files(self.folder)

    def list_folders(self) -> list[Path]:
        """Where a list given by a relative path is looked for."""
        return [Path(), self.root]

    @cached_property
    def twins(self) -> Twins:
        files = {name: file for name, file in self.image_files.items() if name in self.label_files}
        return Twins(files, {n: b.bounds for n, b in self.blocks.items()}, not self.keep_twins)

    @cached_property
    def partition(self) -> Partition:
        own = self._own_partition
        if own and self.hold_out_val and not own.parts["val"]:
            names = sorted(self.label_files.keys() & own.parts["train"])
            # Of two tenths, the first to be filled serves where there are too few images for both.
            dealt = self.stratified(names, (80, 10, 10))
            held = dealt["val"] or dealt["test"]
            train = sorted(set(own.parts["train"]).difference(held))
            parts = {**own.parts, "train": train, "val": held}
            return replace(own, parts=parts, val_is_held_out=True)
        return own or self.protocol_partition()

    @cached_property
    def _own_partition(self) -> Partition | None:
        return self.own_partition()

    def _partition_for(self, split: str) -> Partition:
        """Holding out val looks at every image, and leaves test as it is."""
        return (self._own_partition if split == "test" else None) or self.partition

    def own_partition(self) -> Partition | None:
        """The split that comes with the data, if any."""
        return None

    def partition_by(self, part_of: Mapping[str, str | None], means: str) -> Partition | None:
        """A split if the images name at least two parts. Each must then name one."""
        parts = {part: [name for name in part_of if part_of[name] == part] for part in PARTS}
        if sum(map(bool, parts.values())) < 2:
            return None
        for name in (name for name, part in part_of.items() if part is None):
            raise InputError(
                f"{self.folder} is split by {means}, but {self.image_files.get(name, name)} and "
                f"its labels, {self.label_files[name]}, are not in one of train, val and test; "
                "move them into one"
            )
        return Partition(parts)

    def together(self) -> list[list[str]]:
        """The groups of images that a computed split must not divide."""
        return self.twins.together()

    def stratified(self, names: Sequence[str], shares: Sequence[int] = ()) -> dict[str, list[str]]:
        truth = self.as_written(names)
        first, label = first_boxes(truth), truth.label.tolist()
        # By name, so that the order of the classes does not change the split.
        rank = np.argsort(np.argsort(list(map(plain, truth.classes)))).tolist()
        labels = {
            name: [rank[each] for each in label[first[index] : first[index + 1]]]
            for index, name in enumerate(names)
        }
        together = [[name for name in group if name in labels] for group in self.together()]
        return stratify(labels, [group for group in together if group], shares or self.shares)

    def protocol_partition(self) -> Partition:
        # Without its image a duplicate goes unseen, and the split may differ from the full one.
        whole = self.label_files.keys() <= self.image_files.keys()
        title = self.protocol if whole else f"{self.protocol} with images missing"
        return Partition(self.stratified(sorted(self.label_files)), title)

    def members(self, split: str) -> tuple[list[str], list[Finding]]:
        """The images of train, val, trainval or test, and the pictures that it shares.

        Those that a later part holds too are left out, so that the later part stays as it is.
        """
        parts = self._partition_for(split).parts
        own = ("train", "val") if split == "trainval" else (split,)
        names = list(dict.fromkeys(name for part in own for name in parts[part]))
        leaks: list[Finding] = []
        for later in _HELD_OUT.get(split, ()):
            twins = self.twins.across(self.label_files.keys() & names, parts[later])
            # Data with only two parts often gives its second as both val and test.
            is_same_part = split == "val" and len(twins) == len(self.label_files.keys() & names)
            outcome = f"in {split} and {later}"
            if not self.keep_twins and not is_same_part:
                names = [name for name in names if name not in twins]
                outcome += f"; left out of {split}"
            pairs = (" = ".join(dict.fromkeys(pair)) for pair in twins.items())
            leaks += (Finding(Fault.LEAK, pair, outcome) for pair in pairs)
        return names, leaks

    def read(self, split: StrPath = "all") -> Reading:
        """Read and repair the labels of a split, with the images in the order of their names.

        `split` is train, val, trainval, test or all, or the path of a text file of image names.
        """
        split = os.fspath(split)
        leaks: list[Finding] = []
        if split == "all":
            reading = self.read_names(self.label_files.keys() - self.unlabelled, split)
        elif split in SPLITS:
            names, leaks = self.members(split)
            reading = self.read_names(names, self._partition_for(split).name_of(split))
        else:
            file = self._list_file(split)
            reading = self.read_names(self.listed_in(file), file.name)
        for finding in reading.findings:
            if finding.fault is Fault.BROKEN_IMAGE:
                raise InputError(str(finding))
        if not reading.names:
            raise InputError(
                f"the split {reading.truth.split} of {self.root} holds no labelled image; "
                + self._why_empty(split, leaks)
            )
        reading.findings.extend(leaks)
        return reading

    def _why_empty(self, split: str, leaks: Sequence[Finding]) -> str:
        if leaks:
            return f"each is in a later part too, as {leaks[0].file}. Split it anew, or {_KEEP}"
        computed = split in PARTS and not self._own_partition and not self.keep_twins
        if computed and (group := max(self.twins.groups, key=len, default=None)):
            return (
                f"{len(group):,} images, such as {group[0]} and {group[1]}, are the same picture "
                f"and stay in one part. Add other images, or {_KEEP}"
            )
        if split == "val" and self._own_partition and not self.hold_out_val:
            return "to take one from train, pass --hold-out-val (in a config, hold_out_val=True)"
        return "check that the dataset is whole, or choose another split"

    def read_names(self, names: Iterable[str], title: str) -> Reading:
        """Like `read`, but an unreadable image is a finding and not an error."""
        names = sorted(dict.fromkeys(names))
        labelled = [name for name in names if name in self.label_files]
        image_paths = [self.image_files.get(name) for name in labelled]
        label_files = [self.label_files[name] for name in labelled]
        blocks = [self.blocks.get(name) for name in labelled]
        truth, findings = repair(self.as_written(labelled), label_files, image_paths, blocks)
        findings += (
            Finding(Fault.NO_LABELS, file)
            for name, file in self.image_files.items()
            if name not in self.label_files
        )
        findings += self.notes + self.absent(names)
        is_unlabelled = bool(labelled) and self.unlabelled.issuperset(labelled)
        return Reading(stamp(truth, title), labelled, image_paths, findings, blocks, is_unlabelled)

    def absent(self, names: Iterable[str]) -> list[Finding]:
        return [
            Finding(Fault.ABSENT, name)
            for name in names
            if name not in self.label_files and name not in self.image_files
        ]

    def listed_in(self, file: Path, allow_absent: bool = False) -> list[str]:
        self.other_files.add(str(file))
        return read_list(file, {*self.label_files, *self.image_files}, allow_absent)

    def parts_listed_in(
        self, lists: Mapping[str, Path], allow_absent: bool = False
    ) -> dict[str, list[str]]:
        """By `split_lists`. The list of trainval may stand in for that of train or of val."""
        train, val, test, trainval = (
            self.listed_in(lists[split], allow_absent) if split in lists else []
            for split in (*PARTS, "trainval")
        )
        placed = {*train, *val}
        (val if train else train).extend(name for name in trainval if name not in placed)
        return {"train": train, "val": val, "test": test}

    def _list_file(self, split: str) -> Path:
        for folder in self.list_folders():
            for file in (folder / Path(split).expanduser(), folder / f"{split}.txt"):
                if file.is_file():
                    return file
        raise InputError(
            f"no split {split!r}; give one of {', '.join(SPLITS)}, or a text file of image names"
        )
