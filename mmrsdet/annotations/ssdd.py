"""SSDD: ships in radar images, as rotated boxes in VOC XML, with lists for train and test."""

import re
from pathlib import Path

from mmrsdet.annotations.folders import find_dataset, start_of, subfolders
from mmrsdet.annotations.voc import VOC


class SSDD(VOC):
    """SSDD as downloaded, or its RBox_SSDD folder, divided by its own lists."""

    CLASSES = ("ship",)
    EXPECTED = "'RBox_SSDD', or its 'Annotations' and 'JPEGImages'"
    LABEL_FILE = r"[0-9]{6}\.xml"

    @classmethod
    def claims(cls, file: Path) -> bool:
        named = re.fullmatch(cls.LABEL_FILE, file.name.lower())
        return bool(named and re.search(rb"(?s)>ship<.*<rotated_bbox_cx>", start_of(file)))

    def find_folder(self) -> Path:
        """The whole download holds the set several times, with other kinds of label."""
        copies = subfolders(self.root, "rboxssdd")
        if not copies:
            return super().find_folder()
        return find_dataset(copies[0], self.EXPECTED, lambda f: subfolders(f, "annotations"))

    def label_folders(self, folder: Path) -> list[Path]:
        """Annotations_test and the like repeat those of Annotations."""
        return self._below(folder, "annotations") or super().label_folders(folder)

    def image_folders(self) -> list[Path]:
        return self._below(self.folder, "jpegimages") or super().image_folders()
