"""A user's own folder of images and COCO JSON."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from mmrsdet.annotations.arrays import Id, Truth
from mmrsdet.annotations.coco import read_truth
from mmrsdet.annotations.coco_files import (
    WHOLE,
    AnnotationFiles,
    files_found,
    files_given,
    is_coco_truth,
)
from mmrsdet.annotations.findings import Fault, Finding
from mmrsdet.annotations.folders import (
    SEARCH_DEPTH,
    all_files,
    by_name,
    images_among,
    is_our_output,
)
from mmrsdet.annotations.masks import rectangles_of_polygons
from mmrsdet.annotations.names import Classes
from mmrsdet.annotations.select import join, select_images
from mmrsdet.annotations.source import Partition, Source
from mmrsdet.annotations.splits import part_named_in
from mmrsdet.annotations.stratify import PARTS
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.geometry import Quadrilaterals


class COCO(Source):
    """A folder of images with labels in COCO JSON.

    The classes are the files' categories, matched by name.

    `annotations` is one JSON file, which `protocol` divides, or a mapping from train, val and
    test to a file or a list of files; paths are relative to the root. By default the files are
    found by their names.
    """

    SUFFIX = ".json"

    def __init__(
        self,
        root: StrPath,
        protocol: str | None = None,
        classes: Sequence[str] | None = None,
        annotations: AnnotationFiles | None = None,
        **options: Any,
    ) -> None:
        self._annotations = annotations
        super().__init__(root, protocol, classes, **options)

    @classmethod
    def claims(cls, file: Path) -> bool:
        return is_coco_truth(file)

    def scan(self) -> None:
        listing = list(all_files(self.root, SEARCH_DEPTH))
        labels = [f for f in listing if f.suffix.lower() == self.SUFFIX and is_coco_truth(f)]
        images = images_among(listing)
        self._images_by_name = by_name(images)
        if self._annotations:
            self._json_of_part = files_given(self.root, self._annotations)
        else:
            self._json_of_part = files_found(self.root, labels)
        part_of = {file: part for part, files in self._json_of_part.items() for file in files}
        self._truths = {file: read_truth(file, as_written=True) for file in part_of}
        self._is_drawn_oriented = any(each.oriented is not None for each in self._truths.values())
        self._choose_shapes()
        self._place: dict[str, tuple[Path, int]] = {}
        for file, part in reversed(part_of.items()):
            self._add_images(file, part)
        self.add_unlabelled_neighbours(images)
        read = set(map(os.path.realpath, part_of))
        spare = [f for f in labels if os.path.realpath(f) not in read and not is_our_output(f)]
        self.other_files.update(map(str, (*part_of, *spare)))
        remedy = "to use it, give it a part with --annotations (in a config, annotations=)"
        self.notes += (Finding(Fault.UNUSED, str(file), remedy) for file in spare)

    def _choose_shapes(self) -> None:
        if not self.oriented:
            self._truths = {f: replace(truth, oriented=None) for f, truth in self._truths.items()}
            return
        rectangles = {file: rectangles_of_polygons(file) for file in self._truths}
        if not (self._is_drawn_oriented or any(rectangles.values())):
            raise self.nothing_oriented()
        for file, truth in self._truths.items():
            # A box that CVAT has turned has its angle already.
            turned = set(np.flatnonzero(truth.shapes.angle).tolist())
            made = {row: each for row, each in rectangles[file].items() if row not in turned}
            shapes = truth.oriented
            if shapes is None or made:
                corners = truth.shapes.outlines.reshape(-1, 8)
                corners[list(made)] = np.reshape(list(made.values()), (-1, 8))
                shapes = Quadrilaterals(corners)
            self._truths[file] = replace(truth.with_shapes(shapes), area=shapes.area)

    def _add_images(self, file: Path, part: str) -> None:
        truth = self._truths[file]
        written = [PurePosixPath(name.replace("\\", "/")) for name in truth.image_files]
        namesakes = Counter(path.name for path in written)
        for position, file_name in enumerate(written):
            if not file_name.name:
                raise InputError(f"{file}: image {truth.image_ids[position]!r} needs a file_name")
            path = self._find_image(file_name, file, part, namesakes[file_name.name] == 1)
            name = self.relative(path) if path else f"{file_name} in {self.relative(file)}"
            if name in self._place:
                raise InputError(
                    f"{name} is listed in {self._place[name][0]} and again in {file}; list each "
                    "image once, or add the missing one of the same name"
                )
            self._place[name] = file, position
            self.label_files[name] = str(file)
            if path:
                self.image_files[name] = str(path)

    def _find_image(
        self, file_name: PurePosixPath, file: Path, part: str, unique: bool
    ) -> Path | None:
        """Labelling tools write paths from any folder, or those of another machine."""
        for path in (file.parent / file_name, self.root / file_name):
            if os.path.isfile(path):
                return path
        candidates = self._images_by_name.get(file_name.name, [])
        tail = file_name.parts
        exact = [path for path in candidates if path.parts[-len(tail) :] == tail]
        candidates = exact or (candidates if unique else [])
        in_part = [path for path in candidates if part_named_in(self.relative(path.parent)) == part]
        candidates = in_part or candidates
        if len(candidates) > 1 and len({path.read_bytes() for path in candidates}) > 1:
            raise InputError(
                f"{file}: {file_name} could be {candidates[0]} or {candidates[1]}; "
                f"write its file_name as a path from {self.root}"
            )
        return candidates[0] if candidates else None

    @cached_property
    def classes(self) -> Classes:
        if self.given_classes.names:
            return self.given_classes
        return Classes.found(name for truth in self._truths.values() for name in truth.classes)

    @property
    def has_oriented_boxes(self) -> bool:
        return self._is_drawn_oriented

    def own_partition(self) -> Partition | None:
        if WHOLE in self._json_of_part:
            return None
        files = self._json_of_part
        places = self._place.items()
        return Partition(
            {part: [n for n, (file, _) in places if file in files.get(part, ())] for part in PARTS}
        )

    def as_written(self, names: Sequence[str]) -> Truth:
        """With the files' own ids, so that results can be scored against them.

        Where files that are read together reuse image ids, the images' paths replace them.
        """
        members = defaultdict(list)
        for name in names:
            members[self._place[name][0]].append(name)
        pieces = [
            select_images(self._relabelled(file), [self._place[name][1] for name in members[file]])
            for file in members or list(self._truths)[:1]
        ]
        position = {
            name: i for i, name in enumerate(n for group in members.values() for n in group)
        }
        truth = select_images(join(pieces), [position[name] for name in names])
        distinct = len(set(truth.image_ids)) == len(names)
        files = zip(names, truth.image_files, strict=True)
        return replace(
            truth,
            # Those of an export may be of files that have since been replaced.
            pictures={},
            image_ids=truth.image_ids if distinct else list(names),
            image_files=[name if name in self.image_files else file for name, file in files],
        )

    def _relabelled(self, file: Path) -> Truth:
        truth, classes = self._truths[file], self.classes
        used = set(truth.label.tolist())
        labels = np.zeros(len(truth.classes), np.int32)
        ids: dict[int, Id] = {}
        for old, (name, category_id) in enumerate(
            zip(truth.classes, truth.category_ids, strict=True)
        ):
            if name in classes:
                labels[old] = classes[name]
                if old in used or classes[name] not in ids:
                    ids[classes[name]] = category_id
            elif old in used:
                raise InputError(f"{file}, category {category_id!r}: {classes.unknown(name)}")
        spare = (number for number in count(1) if number not in truth.category_ids)
        return replace(
            truth,
            label=labels[truth.label],
            classes=list(classes.names),
            category_ids=[ids[i] if i in ids else next(spare) for i in range(len(classes.names))],
        )
