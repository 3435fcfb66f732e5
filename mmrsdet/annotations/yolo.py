"""YOLO's text files, a file an image, as Ultralytics, Darknet and labelling tools lay them out."""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from mmrsdet.annotations import outlines
from mmrsdet.annotations.findings import Fault, Finding
from mmrsdet.annotations.folders import start_of, text_lines
from mmrsdet.annotations.names import Classes
from mmrsdet.annotations.paired import PairedSource
from mmrsdet.annotations.per_image import Labels
from mmrsdet.annotations.source import Partition
from mmrsdet.annotations.stratify import PARTS
from mmrsdet.errors import InputError
from mmrsdet.files import read_limited
from mmrsdet.imagery.headers import image_size

MAX_YAML_MIB = 1
_CLASS_LIST = re.compile(r"(classes|labels|labelmap)\.txt|.*\.(names|labels)", re.IGNORECASE)
_FIRST_LINE = re.compile(
    rb"\s*(?:#.*\s+)*\d+(?:\.0*)?((?:[ \t]+[-+.\de]+){4})[-+.\de \t]*(?:[\r\n]|$)"
)
_EXPECTED = "write a class number, then centre x, centre y, width and height, or a polygon's points"

# Class names by their numbers.
Numbering = Mapping[int, str]


class YOLO(PairedSource):
    """Boxes, polygons and oriented boxes. The last are polygons that all have four points.

    The classes and the split come from the dataset's YAML file. Without one, a label file takes the
    nearest class list, and without that, `classes`. With one, an image that has no label file is
    background.
    """

    SUFFIX = ".txt"

    @classmethod
    def claims(cls, file: Path) -> bool:
        """Other tables of numbers look alike, so these must be fractions, or lie under labels/."""
        line = _FIRST_LINE.match(start_of(file))
        fractions = line and not re.search(rb"[ \t](?:[2-9]|\d\d)[\d.]*(?![\d.e])", line[1])
        return bool(line) and bool(fractions or "labels" in file.parts[-3:-1])

    def scan(self) -> None:
        files = self.listing()
        self._yaml, self._settings = _find_settings(files)
        self._given_parts = {part: self._paths_of(part) for part in PARTS}
        places = {path for paths in self._given_parts.values() for path in paths}
        by_folder = bool(places) and all(place.is_dir() for place in places)
        self._class_lists = {f.parent: f for f in files[::-1] if _CLASS_LIST.fullmatch(f.name)}
        self.other_files.update(map(str, filter(None, [self._yaml, *self._class_lists.values()])))
        self.pair(
            [file for file in files if not _CLASS_LIST.fullmatch(file.name)],
            lambda file: not by_folder or not places.isdisjoint(file.parents),
        )
        if self._yaml and self.folder.is_relative_to(self._yaml.parent):
            self.folder = self._yaml.parent
        if self._yaml:
            self._add_backgrounds()
        self._image_of = {self.label_files.get(name): f for name, f in self.image_files.items()}

    def _add_backgrounds(self) -> None:
        """Ultralytics' convention. Only images in a folder with labelled ones are known here."""
        for name, file in self.image_files.items():
            if name not in self.label_files:
                self.label_files[name] = ""
                self.notes.append(Finding(Fault.BACKGROUND, file))

    @cached_property
    def classes(self) -> Classes:
        if self.given_classes.names:
            return self.given_classes
        folders = dict.fromkeys(Path(file).parent for file in self.label_files.values())
        return Classes.found(name for each in folders for name in self._numbering(each).values())

    def parse(self, file: str) -> Labels:
        numbering = self._numbering(Path(file).parent)
        names, objects = [], []
        for number, line in text_lines(file):
            try:
                name, fractions = self._object(line, numbering)
            except InputError as error:
                raise InputError(f"{file}, line {number}: {error}") from None
            names.append(name)
            objects.append(fractions)
        # Without its image a box has no size; the missing image is reported.
        size = image_size(self._image_of[file]) if file in self._image_of else None
        if size is None:
            return Labels()
        # Fractions are written with about six digits, so what lies beyond this is only rounding.
        objects = [[round(n * size[at % 2], 2) for at, n in enumerate(each)] for each in objects]
        if all(len(points) == 8 for points in objects):
            return Labels.of_outlines(names, objects, [False] * len(names), size)
        polygons = {at: points for at, points in enumerate(objects) if len(points) > 4}
        boxes = (outlines.extent(each) if len(each) > 4 else each for each in objects)
        labels = Labels(tuple(names), tuple(chain(*boxes)), (False,) * len(names), size)
        rectangles = {at: outlines.around(each) for at, each in polygons.items() if self.oriented}
        return labels.with_outlines(rectangles, drawn_so=False)

    @cached_property
    def has_oriented_boxes(self) -> bool:
        """Some tools write upright boxes as polygons, whose sides then all follow the axes."""
        is_turned = False
        for labels in self._readable_labels():
            if labels.classes and not labels.has_oriented_boxes:
                return False
            across = labels.outlines[::2]
            is_turned |= any(len({*across[at : at + 4]}) > 2 for at in range(0, len(across), 4))
        return is_turned

    def own_partition(self) -> Partition | None:
        parts = {
            part: [name for path in paths for name in self._images_in(path)]
            for part, paths in self._given_parts.items()
        }
        if not parts["train"]:
            return super().own_partition()
        # Small sets give their one folder as both train and val, which is no split.
        others = (set(parts["val"]) | set(parts["test"])) - set(parts["train"])
        return Partition(parts) if others else None

    def _object(self, line: str, numbering: Numbering) -> tuple[str, list[float]]:
        """Its class, and its box's two corners or its polygon's points."""
        try:
            label, *numbers = map(float, line.split())
        except ValueError:
            raise InputError(f"cannot read {line[:60]!r}; {_EXPECTED}") from None
        if "kpt_shape" in self._settings:
            numbers = numbers[:4]
        if len(numbers) < 4 or len(numbers) % 2:
            extra = ", with no score or angle" if len(numbers) == 5 else ""
            raise InputError(f"it holds {len(numbers) + 1} numbers; {_EXPECTED}{extra}")
        if not all(-1 <= number <= 2 for number in numbers):
            raise InputError(
                f"{line[:60]!r} seems to be in pixels; divide x by the image's width, and y by its "
                "height"
            )
        name = numbering.get(label)  # type: ignore[call-overload]
        if name is None:
            raise InputError(
                f"the class {label:g} has no name; the {len(numbering)} names are numbered from "
                f"{min(numbering)}. Correct the number, or add the class to the list"
            )
        if not self.given_classes.accept([name]):
            raise InputError(self.given_classes.unknown(name))
        if len(numbers) == 4:
            x, y, width, height = numbers
            return name, [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        return name, numbers

    @cached_property
    def _numberings(self) -> dict[Path, Numbering]:
        return {}

    def _numbering(self, folder: Path) -> Numbering:
        if folder not in self._numberings:
            self._numberings[folder] = self._find_numbering(folder)
        return self._numberings[folder]

    def _find_numbering(self, folder: Path) -> Numbering:
        if self._yaml:
            return _numbered(self._settings["names"], self._yaml)
        nearest = [
            self._class_lists[f] for f in (folder, *folder.parents) if f in self._class_lists
        ]
        lists = nearest[:1] or list(self._class_lists.values())
        contents = {tuple(line for _, line in text_lines(file)) for file in lists}
        if len(contents) == 1:
            return _numbered(list(contents.pop()), lists[0])
        if self.given_classes.names and not lists:
            return dict(enumerate(self.given_classes.names))
        raise InputError(
            f"cannot tell what the class numbers in {folder} stand for; put a classes.txt there, "
            "with a name on each line, or give the folder that holds data.yaml"
        )

    def _paths_of(self, part: str) -> list[Path]:
        """The folders and lists that the YAML file gives for a part, as they lie on this disk."""
        entries = self._settings.get(part) or (part == "val" and self._settings.get("valid")) or []
        found = []
        for entry in entries if isinstance(entries, list) else [entries]:
            path = self._locate(str(entry)) if isinstance(entry, str) else None
            # Exports name val and test even where they have none.
            if path is None and part == "train":
                raise InputError(
                    f"{self._yaml} gives {str(entry)[:80]!r} for train, which is not in "
                    f"{self.root}; correct it, or give a folder that holds both"
                )
            found += [path] if path else []
        return found

    def _locate(self, entry: str) -> Path | None:
        """A path is often another machine's, so its longest end that exists here counts."""
        home = self._yaml.parent if self._yaml else self.root
        base = self._settings.get("path") if isinstance(self._settings.get("path"), str) else ""
        written = PureWindowsPath(base or "", entry)
        parts = [part for part in written.parts if part not in ("..", written.anchor)]
        ends = (parts[start:] for start in range(len(parts) + (entry in (".", "./"))))
        places = (start.joinpath(*end) for end in ends for start in (home, self.root))
        return next(filter(os.path.exists, places), None)

    def _images_in(self, path: Path) -> list[str]:
        if path.is_file():
            return self.listed_in(path)
        return [name for name, file in self.image_files.items() if path in Path(file).parents]


def _find_settings(files: list[Path]) -> tuple[Path | None, dict[str, Any]]:
    """The YAML file that names the classes, and what it holds."""
    found = {}
    for file in files:
        if file.suffix.lower() in (".yaml", ".yml"):
            text = read_limited(file, MAX_YAML_MIB)
            if re.search(rb"\bnames\b", text.replace(b"\0", b"")):
                try:
                    # This loader keeps text as text, so that a class may be called "no".
                    settings = yaml.load(text, yaml.BaseLoader)
                except (yaml.YAMLError, RecursionError, ValueError) as error:
                    problem = " ".join(str(error).split())[:200]
                    raise InputError(f"{file} is not valid YAML in UTF-8: {problem}") from None
                if isinstance(settings, dict) and "names" in settings:
                    found[file] = settings
    found = {file: each for file, each in found.items() if file.stem == "data"} or found
    if len(found) > 1:
        first, second, *_ = found
        raise InputError(
            f"both {first} and {second} describe a dataset; give the folder of one, or name the "
            "right one data.yaml"
        )
    return next(iter(found.items()), (None, {}))


def _numbered(names: Any, file: Path) -> Numbering:
    pairs = names.items() if isinstance(names, dict) else ()
    if isinstance(names, list):
        pairs = [(str(number), name) for number, name in enumerate(names)]  # type: ignore[assignment]
    if not pairs or not all(
        re.fullmatch("[0-9]{1,9}", key) and isinstance(name, str) and name.strip()
        for key, name in pairs
    ):
        raise InputError(f"{file} must name the classes in a list, or by their numbers from 0")
    return dict(sorted((int(key), name.strip()) for key, name in pairs))
