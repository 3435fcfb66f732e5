"""DOTA 1.0, 1.5 and 2.0, and other data in its form: a text file of quadrilaterals an image."""

import os
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

from mmrsdet.annotations import dota_text
from mmrsdet.annotations.findings import Fault, Finding
from mmrsdet.annotations.folders import images_among
from mmrsdet.annotations.names import Classes, plain
from mmrsdet.annotations.paired import PairedSource
from mmrsdet.annotations.per_image import Labels
from mmrsdet.annotations.source import Partition
from mmrsdet.annotations.splits import part_named_in
from mmrsdet.annotations.stratify import PARTS
from mmrsdet.errors import InputError

_VERSION = re.compile(r"v(1\.0|1\.5|2\.0)", re.IGNORECASE)
# The download's upright boxes, which are written as quadrilaterals too.
_UPRIGHT_FOLDER = re.compile("hbb|task2|reclabel", re.IGNORECASE)
_SCENE = re.compile(r"P[0-9]{4,5}(?![0-9])")
# What the devkit and mmrotate add to a scene's name for each of its tiles.
_TILE = re.compile(r"__[0-9.]+__[0-9]+___[0-9]+$")


class DOTA(PairedSource):
    """Images in a test folder need no labels: they are the test part, with no boxes.

    `version` chooses among the labels of 1.0, 1.5 and 2.0. By default it is the earliest there.
    """

    SUFFIX = ".txt"

    def __init__(self, *args: Any, version: str | float | None = None, **options: Any) -> None:
        written = str(version).removeprefix("v")
        self.version = {"1": "1.0", "2": "2.0"}.get(written, written) if version else None
        if self.version and self.version not in dota_text.CLASS_COUNTS:
            raise InputError(f"DOTA has no version {version!r}; give 1.0, 1.5 or 2.0")
        super().__init__(*args, **options)

    @classmethod
    def claims(cls, file: Path) -> bool:
        return dota_text.is_label_file(file)

    def scan(self) -> None:
        files = self.listing()
        images = images_among(files)
        self._stems = {image.stem for image in images}
        labels = self._chosen_labels([file for file in files if file.suffix.lower() == self.SUFFIX])
        tests = [image for image in images if self._is_for_testing(image)]
        if labels or not tests:
            self.pair([*images, *labels])
        if set(map(str, tests)).isdisjoint(self.image_files.values()):
            self._add_unlabelled(tests)

    def is_label(self, file: Path) -> bool:
        """The file of an image with no object may be empty."""
        return file.stem in self._stems or self.claims(file)

    def _chosen_labels(self, texts: list[Path]) -> list[Path]:
        by_folder = defaultdict(list)
        for file in texts:
            by_folder[file.parent].append(file)
        folders = [
            folder
            for folder, files in by_folder.items()
            if plain(folder.name) in ("labeltxt", "annfiles") or any(map(self.claims, files))
        ]
        oriented = [f for f in folders if not _UPRIGHT_FOLDER.search(self.relative(f))] or folders
        versions = {f: ["", *_VERSION.findall(self.relative(f))][-1] for f in oriented}
        named = {part_named_in(self.relative(f)) for f in oriented if versions[f] == "1.0"}
        if any(versions.values()):
            # Beside later labels, a plain labelTxt is the first version's, or a copy of that.
            bare = (f for f in oriented if part_named_in(self.relative(f)) not in named)
            versions |= {folder: versions[folder] or "1.0" for folder in bare}
        present = sorted(filter(None, {*versions.values()}))
        self.version = self.version or min(present, default=None)
        used = [folder for folder in oriented if not present or versions[folder] == self.version]
        if oriented and not used:
            raise InputError(
                f"{self.root} has the labels of DOTA {' and '.join(present)}, not of "
                f"{self.version}; unpack those too, or choose another version"
            )
        for folder in folders:
            if folder not in used:
                self.other_files.update(map(str, by_folder[folder]))
                if version := versions.get(folder):
                    remedy = f"pass --dota-version {version} (in a config, version={version!r})"
                    self.notes.append(Finding(Fault.UNUSED, str(folder), f"to use it, {remedy}"))
        return [file for folder in used for file in by_folder[folder]]

    def _is_for_testing(self, image: Path) -> bool:
        """Of 2.0's test-dev and test-challenge, the open server scores the first."""
        path = self.relative(image.parent)
        part = part_named_in(path) or part_named_in(self.root.resolve().name)
        return part == "test" and "challenge" not in path.lower()

    def _add_unlabelled(self, images: list[Path]) -> None:
        for image in images:
            if (first := self.image_files.setdefault(image.stem, str(image))) != str(image):
                raise InputError(
                    f"{first} and {image} share a name, by which Task1 files know an image; "
                    "rename or remove one"
                )
            self.label_files[image.stem] = ""
            self.unlabelled.add(image.stem)
        self.folder = Path(os.path.commonpath([self.folder, *{image.parent for image in images}]))

    @cached_property
    def classes(self) -> Classes:
        """DOTA's own images get all of its classes, in the usual order, even in a partial copy."""
        if self.given_classes.names or not all(map(_SCENE.match, self.label_files)):
            return super().classes
        written = {name for image in self.label_files for name in self.labels(image).classes}
        at_least = dota_text.CLASSES[: dota_text.CLASS_COUNTS[self.version or "1.0"]]
        is_dota = Classes(dota_text.CLASSES).accept(written)
        return dota_text.classes_for([*written, *at_least]) if is_dota else super().classes

    @property
    def has_oriented_boxes(self) -> bool:
        return True

    def parse(self, file: str) -> Labels:
        corners, names, difficult = dota_text.read_objects(Path(file), self.given_classes)
        return Labels.of_outlines(names, corners.tolist(), difficult)

    def expected_image(self, name: str) -> str:
        return os.path.splitext(self.label_files[name])[0] + ".png"

    def own_partition(self) -> Partition | None:
        if not self.unlabelled:
            return super().own_partition()
        parts: dict[str, list[str]] = {part: [] for part in PARTS}
        for name in self.label_files:
            part = "test" if name in self.unlabelled else self.part_by_folders(name)
            parts[part or "train"].append(name)
        return Partition(parts)

    def together(self) -> list[list[str]]:
        """Tiles of one scene overlap, and have no georeference to say so."""
        scene_of = {name: _TILE.sub("", name) for name in self.label_files}
        groups: dict[str, list[str]] = defaultdict(list)
        for name, scene in scene_of.items():
            groups[scene].append(name)
        for first, *twins in super().together():
            kept = scene_of[first]
            for scene in {scene_of[twin] for twin in twins} - {kept}:
                scene_of |= dict.fromkeys(groups[scene], kept)
                groups[kept] += groups.pop(scene)
        return [sorted(group) for group in groups.values() if len(group) > 1]
