"""Folders of VOC XML: a user's own, and the layout that DIOR's and RSOD's mirrors share."""

import os
import re
from pathlib import Path
from typing import ClassVar

from mmrsdet.annotations.folders import (
    files_by_stem,
    find_dataset,
    start_of,
    subfolders,
    with_descendants,
)
from mmrsdet.annotations.per_image import Labels, PerImageSource
from mmrsdet.annotations.source import Partition
from mmrsdet.annotations.splits import split_lists
from mmrsdet.annotations.voc_xml import read_xml
from mmrsdet.imagery.sources import IMAGE_SUFFIXES

_LABEL_FOLDER = "(annotation|label|xml|horizontalboundingboxe).*"
_IMAGE_FOLDER = "(jpeg|png)?(images?|imgs?)(train.*|val.*|test.*|[0-9]*)"


class XMLSource(PerImageSource):
    """Images and VOC XML files, which pair by name across the folders of a layout."""

    SUFFIX = ".xml"
    EXPECTED: ClassVar[str] = "'Annotations' and 'JPEGImages'"
    # Tells this dataset from its neighbours when the root holds several.
    LABEL_FILE: ClassVar[str] = r"[^.].*(?<!\.aux)\.xml"

    @classmethod
    def claims(cls, file: Path) -> bool:
        return root_tag(file) == b"annotation"

    @classmethod
    def is_something_else(cls, file: Path) -> bool:
        return root_tag(file) not in (b"annotation", None)

    def scan(self) -> None:
        self.folder = self.find_folder()
        self.label_files = files_by_stem(self.label_folders(self.folder), frozenset({".xml"}))
        self.image_files = files_by_stem(self.image_folders(), IMAGE_SUFFIXES)
        self.pass_over_other_files()

    def find_folder(self) -> Path:
        return find_dataset(
            self.root,
            self.EXPECTED,
            lambda folder: _holds(self.label_folders(folder), self.LABEL_FILE),
            lambda folder: _holds(self.label_folders(folder), XMLSource.LABEL_FILE),
        )

    def homes(self, folder: Path) -> list[Path]:
        """The folders that hold a label folder and an image folder."""
        return [folder]

    def label_folders(self, folder: Path) -> list[Path]:
        """Where each kind of box has a folder, as in DIOR, the kind that is wanted."""
        found = self._below(folder, f"{_LABEL_FOLDER}|oriented.*")
        oriented = [f for f in found if "oriented" in str(f.relative_to(folder)).lower()]
        wanted = oriented if self.oriented else [f for f in found if f not in oriented]
        return wanted if _holds(wanted, XMLSource.LABEL_FILE) else found

    def image_folders(self) -> list[Path]:
        return self._below(self.folder, _IMAGE_FOLDER)

    def _below(self, folder: Path, pattern: str) -> list[Path]:
        homes = self.homes(folder)
        return with_descendants(child for home in homes for child in subfolders(home, pattern))

    def parse(self, file: str) -> Labels:
        return read_xml(file, self.given_classes)

    def expected_image(self, name: str) -> str:
        return f"{self.prefix}JPEGImages{os.sep}{name}.jpg"

    def list_folders(self) -> list[Path]:
        return [*super().list_folders(), *self._image_sets()]

    def _image_sets(self) -> list[Path]:
        image_sets = subfolders(self.folder, "imagesets?")
        mains = (main for each in (*image_sets, self.folder) for main in subfolders(each, "main"))
        return [*mains, *image_sets, self.folder]

    def listed_parts(self, allow_absent: bool = False) -> dict[str, list[str]] | None:
        lists = next(filter(None, map(split_lists, self._image_sets())), None)
        return self.parts_listed_in(lists, allow_absent) if lists else None


class VOC(XMLSource):
    """A user's own images and VOC XML files. The classes are those in the labels."""

    EXPECTED = "the images and their XML files"

    def homes(self, folder: Path) -> list[Path]:
        return [folder, *subfolders(folder, "(train|val|test).*")]

    def label_folders(self, folder: Path) -> list[Path]:
        return super().label_folders(folder) + self.homes(folder)

    def image_folders(self) -> list[Path]:
        beside_labels = sorted({Path(file).parent for file in self.label_files.values()})
        # Loose pictures beside an image folder are previews, not data.
        folders = super().image_folders() or self.homes(self.folder)
        return list(dict.fromkeys([*folders, *beside_labels]))

    def own_partition(self) -> Partition | None:
        if listed := self.listed_parts():
            return Partition(listed)
        return self.partition_by_folders()


def root_tag(file: Path) -> bytes | None:
    start = re.sub(rb"<!--.*?-->", b"", start_of(file), flags=re.DOTALL)
    tag = re.search(rb"<(?:\w+:)?([\w.-]+)[\s/>]", start)
    return tag[1].lower() if tag else None


def _holds(folders: list[Path], pattern: str) -> bool:
    matches = re.compile(pattern, re.IGNORECASE).fullmatch
    for folder in folders:
        with os.scandir(folder) as entries:
            if any(matches(entry.name) for entry in entries):
                return True
    return False
