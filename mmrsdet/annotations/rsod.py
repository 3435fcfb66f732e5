"""RSOD: a folder for each class, with VOC XML and no official split."""

import os
import re
from pathlib import Path
from typing import ClassVar

from mmrsdet.annotations.folders import subfolders
from mmrsdet.annotations.voc import XMLSource

IDS_PER_FOLDER = 100_000


class RSOD(XMLSource):
    """RSOD as downloaded. It has no official split, so `protocol` divides it."""

    CLASSES = ("aircraft", "oiltank", "overpass", "playground")
    ALIASES: ClassVar = {"airplane": "aircraft"}
    EXPECTED = "'aircraft', 'oiltank', 'overpass' and 'playground'"
    LABEL_FILE = rf"({'|'.join(CLASSES)})_[0-9]+\.xml"

    @classmethod
    def claims(cls, file: Path) -> bool:
        """Known by its file names, in the folder of their class."""
        named = re.fullmatch(cls.LABEL_FILE, file.name.lower())
        return named is not None and named[1] in file.parts[-4:-2]

    def homes(self, folder: Path) -> list[Path]:
        pattern = "|".join(self.CLASSES)
        unpacked = subfolders(folder, pattern)
        return [folder, *unpacked, *(f for home in unpacked for f in subfolders(home, pattern))]

    def image_number(self, name: str) -> int | None:
        """Each folder numbers its images from 1, so oiltank_91 becomes 200091."""
        folder, _, digits = name.rpartition("_")
        number = super().image_number(digits)
        if number is not None and folder in self.CLASSES:
            return (self.CLASSES.index(folder) + 1) * IDS_PER_FOLDER + number
        return super().image_number(name)

    def expected_image(self, name: str) -> str:
        folder = name.rpartition("_")[0]
        if self.label_files[name].startswith(f"{self.prefix}{folder}{os.sep}"):
            return os.sep.join((self.prefix + folder, "JPEGImages", f"{name}.jpg"))
        return super().expected_image(name)
