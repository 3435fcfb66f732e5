"""DIOR and DIOR-R: horizontal and oriented boxes in VOC XML, with an official split."""

import os
import re
from pathlib import Path
from typing import ClassVar

from mmrsdet.annotations.folders import start_of
from mmrsdet.annotations.names import plain
from mmrsdet.annotations.per_image import Labels
from mmrsdet.annotations.source import Partition
from mmrsdet.annotations.voc import XMLSource

OFFICIAL_SPLIT = {"train": range(1, 5863), "val": range(5863, 11726), "test": range(11726, 23464)}


class DIOR(XMLSource):
    """DIOR as downloaded, with its official split. `oriented` reads the boxes of DIOR-R."""

    CLASSES = (
        "airplane",
        "airport",
        "baseball field",
        "basketball court",
        "bridge",
        "chimney",
        "dam",
        "expressway service area",
        "expressway toll station",
        "golf field",
        "ground track field",
        "harbor",
        "overpass",
        "ship",
        "stadium",
        "storage tank",
        "tennis court",
        "train station",
        "vehicle",
        "windmill",
    )
    ALIASES: ClassVar = {"golf course": "golf field"}
    EXPECTED = "'Annotations', 'JPEGImages-trainval' and 'JPEGImages-test'"
    LABEL_FILE = r"[0-9]{5}\.xml"

    @classmethod
    def claims(cls, file: Path) -> bool:
        """Known by the folders of the download, or by what only its labels hold."""
        if not re.fullmatch(cls.LABEL_FILE, file.name.lower()):
            return False
        folder = plain(file.parent.name)
        if folder.endswith("boundingboxes"):
            return True
        start = start_of(file)
        return b">DIOR<" in start or (folder == "annotations" and b"<x_left_top>" in start)

    @property
    def has_oriented_boxes(self) -> bool:
        """All files are of one kind, so the first with an object tells."""
        filled = (labels for labels in self._readable_labels() if labels.classes)
        return next(filled, Labels()).has_oriented_boxes

    def own_partition(self) -> Partition:
        """The folder's lists, which some mirrors have redrawn, or else the official ranges."""
        official = {part: [f"{n:05}" for n in span] for part, span in OFFICIAL_SPLIT.items()}
        listed = self.listed_parts(allow_absent=True) or official
        if all(set(listed[part] or names) == set(names) for part, names in official.items()):
            return Partition(official, "official")
        return Partition(listed, "unofficial lists")

    def expected_image(self, name: str) -> str:
        half = "test" if (self.image_number(name) or 0) in OFFICIAL_SPLIT["test"] else "trainval"
        return f"{self.prefix}JPEGImages-{half}{os.sep}{name}.jpg"
