"""HRSC2016: ships as turned rectangles, in an XML file an image."""

import os
from pathlib import Path

from mmrsdet.annotations import outlines
from mmrsdet.annotations.folders import subfolders
from mmrsdet.annotations.per_image import Labels
from mmrsdet.annotations.voc import VOC, root_tag
from mmrsdet.annotations.voc_xml import declared_size, numbers_in, read_tree
from mmrsdet.errors import InputError

_ROOT = "hrsc_image"
_RECTANGLE = ("mbox_cx", "mbox_cy", "mbox_w", "mbox_h", "mbox_ang")


class HRSC(VOC):
    """Every kind of ship is one class, and every ship counts, as in published results."""

    CLASSES = ("ship",)
    EXPECTED = "'FullDataSet' and 'ImageSets'"
    LABEL_FILE = r"[0-9]{9}\.xml"

    @classmethod
    def claims(cls, file: Path) -> bool:
        return root_tag(file) == _ROOT.encode()

    @classmethod
    def is_something_else(cls, file: Path) -> bool:
        return root_tag(file) not in (_ROOT.encode(), None)

    def homes(self, folder: Path) -> list[Path]:
        """The download's Train and Test repeat the images of FullDataSet."""
        return subfolders(folder, "fulldataset") or super().homes(folder)

    def find_folder(self) -> Path:
        folder = super().find_folder()
        # The lists lie beside FullDataSet, which may have been given as the root.
        self._above = [folder.resolve().parent] if folder.name.lower() == "fulldataset" else []
        return folder

    def _image_sets(self) -> list[Path]:
        beside = (each for folder in self._above for each in subfolders(folder, "imagesets?"))
        return [*super()._image_sets(), *beside]

    def image_folders(self) -> list[Path]:
        return self._below(self.folder, "allimages") or super().image_folders()

    def expected_image(self, name: str) -> str:
        return self.prefix + os.sep.join(("FullDataSet", "AllImages", f"{name}.bmp"))

    def parse(self, file: str) -> Labels:
        root = read_tree(file, _ROOT, "HRSC2016's <HRSC_Image>; give that dataset's labels")
        if "ship" not in self.classes:
            raise InputError(f"{file}: {self.classes.unknown('ship')}")
        ships = [
            outlines.of_rectangle(*numbers_in(ship, _RECTANGLE, file))
            for ship in root.iter("hrsc_object")
        ]
        size = declared_size(root.find("img_sizewidth"), root.find("img_sizeheight"))
        return Labels.of_outlines(["ship"] * len(ships), ships, [False] * len(ships), size)
