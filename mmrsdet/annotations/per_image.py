"""Datasets with one label file an image, paired by the file name without its suffix."""

import os
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from mmrsdet.annotations.arrays import Id, Truth, shape_columns
from mmrsdet.annotations.findings import Fault, Finding
from mmrsdet.annotations.folders import prefix_of
from mmrsdet.annotations.names import Classes, plain
from mmrsdet.annotations.outlines import Outline, extent, of_corners, untangled
from mmrsdet.annotations.source import Partition, Source
from mmrsdet.annotations.splits import part_named_in
from mmrsdet.errors import InputError
from mmrsdet.geometry import Shapes, Upright


class Labels(NamedTuple):
    """One label file as written. `corners` holds x1, y1, x2, y2 of each box in turn."""

    classes: tuple[str, ...] = ()
    corners: tuple[float, ...] = ()
    difficult: tuple[bool, ...] = ()
    size: tuple[int, int] = (0, 0)
    # x and y of each box's four corners in turn. Empty where the file has only upright boxes.
    outlines: tuple[float, ...] = ()
    # Whether any was drawn as an oriented box, and not as a polygon.
    has_oriented_boxes: bool = False

    @classmethod
    def of_outlines(
        cls,
        classes: Sequence[str],
        outlines: Sequence[Outline],
        difficult: Sequence[bool],
        size: tuple[int, int] = (0, 0),
    ) -> "Labels":
        corners = tuple(chain.from_iterable(map(extent, outlines)))
        flat = tuple(chain.from_iterable(outlines))
        return cls(tuple(classes), corners, tuple(difficult), size, flat, bool(flat))

    def with_outlines(self, by_object: Mapping[int, Outline], drawn_so: bool) -> "Labels":
        """The other objects keep their upright boxes."""
        outlines = (
            by_object.get(at) or of_corners(*self.corners[4 * at : 4 * at + 4])
            for at in range(len(self.classes) if by_object else 0)
        )
        flat = tuple(chain.from_iterable(outlines))
        return self._replace(outlines=flat, has_oriented_boxes=drawn_so)


class PerImageSource(Source):
    """A format whose labels are read as `Labels`, an image at a time."""

    _has_broken_labels = False

    def parse(self, file: str) -> Labels:
        """Read a label file, raising InputError for a broken line or a class that is not given.

        Formats whose files each hold many images fill `_parsed` in `scan` instead.
        """
        raise NotImplementedError

    @abstractmethod
    def expected_image(self, name: str) -> str:
        """Where a missing image belongs."""

    @classmethod
    def is_something_else(cls, file: Path) -> bool:
        """Whether a file among the labels is evidently not one, such as metadata or a note."""
        return not cls.claims(file)

    def pass_over_other_files(self) -> None:
        """For the end of `scan`. A file that is named after an image is read, whatever it holds."""
        for name in self.label_files.keys() - self.image_files.keys():
            if self.is_something_else(Path(self.label_files[name])):
                self.other_files.add(self.label_files.pop(name))

    def partition_by_folders(self) -> Partition | None:
        return self.partition_by({n: self.part_by_folders(n) for n in self.label_files}, "folders")

    def part_by_folders(self, name: str) -> str | None:
        """The part that the folders of an image and its labels name, below the dataset's own."""
        paths = (file := self.label_files[name]), self.image_files.get(name, file)
        below = (os.path.dirname(path.removeprefix(self.prefix)) for path in paths)
        return part_named_in(" ".join(below))

    @cached_property
    def prefix(self) -> str:
        """What the paths in `folder` start with, once `scan` has found that."""
        return prefix_of(self.folder)

    def image_number(self, name: str) -> int | None:
        # Longer numbers do not survive JSON readers that use doubles.
        return int(name) if name.isdecimal() and len(name) <= 15 else None

    @cached_property
    def image_ids(self) -> Mapping[str, Id]:
        """Integers, which every COCO tool accepts, if each name has its own; else the names."""
        numbers = {name: self.image_number(name) for name in self.label_files}
        if len(set(numbers.values()) - {None}) == len(numbers):
            return cast(dict[str, int], numbers)
        return {name: name for name in numbers}

    @cached_property
    def classes(self) -> Classes:
        """The given classes, or else those of all splits together, in alphabetical order."""
        if self.given_classes.names:
            return self.given_classes
        written = {name for image in self.label_files for name in self.labels(image).classes}
        if not written and not self._has_broken_labels:
            raise InputError(f"the label files in {self.root} hold no object; check the folder")
        return Classes.found(sorted(written, key=lambda name: (plain(name), name)))

    @cached_property
    def _parsed(self) -> dict[str, Labels]:
        return {}

    def labels(self, name: str) -> Labels:
        labels = self._parsed.get(name)
        if labels is None:
            file = self.label_files[name]
            labels = self._parsed[name] = self.parse(file) if file else Labels()
        return labels

    def tolerate_broken_labels(self) -> list[Finding]:
        findings: list[Finding] = []
        for name, file in self.label_files.items():
            try:
                self.labels(name)
            except (InputError, OSError) as error:
                self._parsed[name] = Labels()
                detail = str(error).removeprefix(file).lstrip(",: ")
                findings.append(Finding(Fault.BROKEN_LABELS, file, detail))
        self._has_broken_labels = bool(findings)
        return findings

    @cached_property
    def has_oriented_boxes(self) -> bool:
        return any(labels.has_oriented_boxes for labels in self._readable_labels())

    def _readable_labels(self) -> Iterator[Labels]:
        """A broken file is for the split that holds it to refuse."""
        for name in self.label_files:
            with suppress(InputError, OSError):
                yield self.labels(name)

    def _shapes(self, files: Sequence[Labels], oriented: bool) -> Shapes:
        corners = np.fromiter(chain.from_iterable(file.corners for file in files), np.float64)
        upright = Upright.from_corners(corners.reshape(-1, 4))
        if not oriented:
            return upright
        if len(upright) and not any(f.outlines for f in chain(files, self._readable_labels())):
            raise self.nothing_oriented()
        outlines = upright.outlines.reshape(-1, 8)
        given = np.array([bool(file.outlines) for file in files for _ in file.classes], bool)
        written = np.fromiter(chain.from_iterable(file.outlines for file in files), np.float64)
        outlines[given] = written.reshape(-1, 8)
        return untangled(outlines)

    def as_written(self, names: Sequence[str]) -> Truth:
        return self._truth_of(names, self.oriented)

    def _truth_of(self, names: Sequence[str], oriented: bool) -> Truth:
        files = [self.labels(name) for name in names]
        classes, _, difficult, sizes, *_ = zip(*files, strict=True) if files else ((),) * 4
        class_names = list(chain.from_iterable(classes))
        label_of = {name: self.classes[name] for name in set(class_names)}
        shapes = self._shapes(files, oriented)
        paths = (
            name
            if name in self.blocks
            else self.relative(self.image_files.get(name) or self.expected_image(name))
            for name in names
        )
        return Truth(
            image=np.repeat(np.arange(len(names), dtype=np.int32), list(map(len, classes))),
            label=np.fromiter(map(label_of.__getitem__, class_names), np.int32),
            **shape_columns(shapes),
            area=shapes.area,
            crowd=np.zeros(len(shapes), bool),
            ignore=np.fromiter(chain.from_iterable(difficult), bool),
            classes=list(self.classes.names),
            category_ids=list(range(1, len(self.classes.names) + 1)),
            image_ids=[self.image_ids[name] for name in names],
            image_files=list(paths),
            image_sizes=np.array(sizes, np.int32).reshape(-1, 2),
        )
