"""NWPU VHR-10: a text file an image, with a line `(x1,y1),(x2,y2),class` for each object."""

import json
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from mmrsdet.annotations import outlines
from mmrsdet.annotations.arrays import Truth
from mmrsdet.annotations.coco_files import is_coco_truth
from mmrsdet.annotations.folders import (
    files_by_stem,
    find_dataset,
    start_of,
    subfolders,
    text_lines,
    with_descendants,
)
from mmrsdet.annotations.masks import polygons_of_boxes
from mmrsdet.annotations.per_image import Labels, PerImageSource
from mmrsdet.annotations.source import OnlyUprightLabels, Partition
from mmrsdet.annotations.stratify import PARTS
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.geometry import Quadrilaterals
from mmrsdet.imagery.sources import IMAGE_SUFFIXES

NEGATIVE = "negative_"
# Negative images are numbered from 001 too, so their ids start here.
FIRST_NEGATIVE_ID = 1_000_000
MASKS = "instance_masks_coco.json"

_LABEL_FOLDER = "groundtruths?"
_NUMBER = r"([-+]?[0-9]{1,9}(?:\.[0-9]*)?)"
# Spreadsheets quote the fields and swap the commas for tabs or semicolons.
_GAP = r'[\s,;"]'
_POINT = rf"{_GAP}*\(\s*{_NUMBER}{_GAP}+{_NUMBER}\s*\)"
_LINE = re.compile(rf"{_POINT}{_POINT}{_GAP}*([0-9]{{1,9}}){_GAP}*")


class NWPU(PerImageSource):
    """NWPU VHR-10 as downloaded, divided by the lists that come with mmrsdet.

    `negatives` adds the images with no object, named `negative_001` and so on.

    With `oriented`, each box becomes the smallest rectangle around its outline in the COCO file
    `masks`, and one that has no outline there is ignored.
    """

    SUFFIX = (".txt", MASKS)
    DEFAULT_PROTOCOL = "20-20-60"
    CLASSES = (
        "airplane",
        "ship",
        "storage tank",
        "baseball diamond",
        "tennis court",
        "basketball court",
        "ground track field",
        "harbor",
        "bridge",
        "vehicle",
    )

    def __init__(
        self,
        root: StrPath,
        protocol: str | None = None,
        classes: Sequence[str] | None = None,
        negatives: bool = False,
        masks: str | None = None,
        **options: Any,
    ) -> None:
        self.negatives = negatives
        self.masks = masks
        super().__init__(root, protocol, classes, **options)

    @classmethod
    def claims(cls, file: Path) -> bool:
        if file.name == MASKS:
            near = with_descendants([file.parent], 1)
            return any(subfolders(folder, _LABEL_FOLDER) for folder in near)
        return bool(re.match(rb'[\s"]*\(\s*[-+]?\d', start_of(file)))

    @classmethod
    def is_something_else(cls, file: Path) -> bool:
        return not (file.stem.isdecimal() or cls.claims(file))

    def scan(self) -> None:
        self.folder = find_dataset(
            self.root,
            "'ground truth' and 'positive image set'",
            lambda folder: subfolders(folder, _LABEL_FOLDER),
        )
        labels = self._files("ground truth", _LABEL_FOLDER, frozenset({".txt"}))
        # Every positive image holds an object, so an empty file is a lost one, not background.
        self.label_files = {name: file for name, file in labels.items() if os.path.getsize(file)}
        self.image_files.update(self._images("positive"))
        self.other_files.update(labels.values())
        self.pass_over_other_files()
        self.other_files.update(map(str, self._masks_found()))
        if self.negatives:
            for stem, file in self._images("negative").items():
                self.label_files[NEGATIVE + stem] = ""
                self.image_files[NEGATIVE + stem] = file

    def _masks_found(self) -> list[Path]:
        folders = (self.root, self.root.absolute().parent, self.folder, self.folder.parent)
        return [file for folder in folders if (file := folder / (self.masks or MASKS)).is_file()]

    def masks_file(self) -> Path:
        for file in self._masks_found():
            return file
        raise OnlyUprightLabels(
            f"{self.root / (self.masks or MASKS)} is missing, and NWPU's own labels are upright "
            "boxes; data/README.md says where to get the masks"
        )

    def as_written(self, names: Sequence[str]) -> Truth:
        truth = self._truth_of(names, oriented=False)
        if not self.oriented:
            return truth
        corners, ignore = truth.shapes.outlines.reshape(-1, 8), np.ones(len(truth), bool)
        for row, polygons in polygons_of_boxes(truth, self.masks_file()).items():
            if points := outlines.points_of(polygons):
                corners[row], ignore[row] = outlines.around(points), False
        shapes = Quadrilaterals(corners)
        return replace(truth.with_shapes(shapes), area=shapes.area, ignore=ignore)

    def _images(self, kind: str) -> dict[str, str]:
        return self._files(f"{kind} image set", f"{kind}(image)?(set)?s?", IMAGE_SUFFIXES)

    def _files(self, title: str, pattern: str, suffixes: frozenset[str]) -> dict[str, str]:
        found = files_by_stem(with_descendants(subfolders(self.folder, pattern)), suffixes)
        if not found:
            raise InputError(
                f"{self.folder / title} is missing or empty; unpack the whole download"
            )
        return found

    def files_nearby(self) -> Iterator[Path]:
        yield from super().files_nearby()
        # Where a dataset's `masks` may lie.
        for folder in (self.root, self.root.absolute().parent):
            yield from filter(is_coco_truth, folder.glob("*.json"))

    def expected_image(self, name: str) -> str:
        return str(self.folder / "positive image set" / f"{name}.jpg")

    def parse(self, file: str) -> Labels:
        classes: list[str] = []
        corners: list[float] = []
        for number, line in text_lines(file):
            where = f"{file}, line {number}"
            match = _LINE.fullmatch(unicodedata.normalize("NFKC", line))
            if match is None and len(re.findall(r"[0-9.]+", line)) in (8, 9):
                raise InputError(
                    f"{where}: four corners make an oriented box; "
                    "give horizontal boxes, as (x1,y1),(x2,y2),class, or write it as DOTA does"
                )
            if match is None:
                raise InputError(f"{where}: write {line[:80]!r} as (x1,y1),(x2,y2),class")
            if not 1 <= int(match[5]) <= len(self.CLASSES):
                raise InputError(f"{where}: unknown class {match[5]}; give a number from 1 to 10")
            classes.append(self.CLASSES[int(match[5]) - 1])
            if classes[-1] not in self.classes:
                raise InputError(f"{where}: {self.classes.unknown(classes[-1])}")
            corners += map(float, match.groups()[:4])
        return Labels(tuple(classes), tuple(corners), (False,) * len(classes))

    def image_number(self, name: str) -> int | None:
        number = super().image_number(name.removeprefix(NEGATIVE))
        if number is not None and name.startswith(NEGATIVE):
            return FIRST_NEGATIVE_ID + number
        return number

    def protocol_partition(self) -> Partition:
        """Negative images are dealt apart, so that they never move a positive one."""
        positives = sorted(name for name, file in self.label_files.items() if file)
        part_of = self._stored_parts(positives)
        listed = set(part_of)
        unlisted = [name for name in positives if name not in listed]
        negatives = sorted(self.label_files.keys() - set(positives))
        for names in filter(None, (unlisted, negatives)):
            for part, members in self.stratified(names).items():
                part_of |= dict.fromkeys(members, part)
        for group in self.twins.together() if unlisted or negatives else ():
            first = min(group, key=lambda name: name not in listed)
            part_of |= {name: part_of[first] for name in group if name not in listed}
        parts = {part: [name for name in part_of if part_of[name] == part] for part in PARTS}
        return Partition(parts, self.protocol + (" with negatives" if negatives else ""))

    def _stored_parts(self, names: Sequence[str]) -> dict[str, str]:
        """Each image's part in the packaged lists, unless this is other data in NWPU's form."""
        stored = json.loads((files(__package__) / "split_lists/nwpu.json").read_bytes())
        sums = {f"{n:03}": int(s) for n, s in enumerate(stored["coordinate_sums"].split(), 1)}
        published = sum(sum(self.labels(name).corners) == sums.get(name) for name in names)
        if 2 * published <= len(names):
            return {}
        lists = stored["protocols"][self.protocol]
        return {name: part for part in PARTS for name in lists[part].split()}
