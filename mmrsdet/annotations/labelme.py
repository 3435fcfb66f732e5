"""LabelMe's JSON, a file an image, as LabelMe and AnyLabeling write it."""

import math
import re
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

import msgspec

from mmrsdet.annotations.coco_entries import parse
from mmrsdet.annotations.findings import Fault, Finding
from mmrsdet.annotations.folders import start_of
from mmrsdet.annotations.paired import PairedSource
from mmrsdet.annotations.per_image import Labels
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, read_limited

# A file may hold a copy of its image.
MAX_MIB = 256
_WITHOUT_AREA = ("point", "points", "line", "linestrip")
# LabelMe's own names for what is no class.
_NO_CLASS = ("__ignore__", "_background_")

_Pixels = Annotated[float, msgspec.Meta(gt=-1e9, lt=1e9)]


class _Shape(msgspec.Struct):
    label: str | int
    points: Annotated[list[tuple[_Pixels, _Pixels]], msgspec.Meta(min_length=1)]
    shape_type: str | None = None
    group_id: int | str | None = None
    flags: dict[str, Any] | None = None
    difficult: bool | None = None

    def extent(self) -> list[tuple[float, float]]:
        """Points whose box is the shape's."""
        if self.shape_type != "circle":
            return self.points
        (x, y), radius = self.points[0], math.dist(self.points[0], self.points[-1])
        return [(x - radius, y - radius), (x + radius, y + radius)]


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: _Pixels | None = None
    image_height: _Pixels | None = None


class LabelMe(PairedSource):
    """Each shape gives its box. Shapes with the same label and `group_id` are one object."""

    SUFFIX = ".json"

    @classmethod
    def claims(cls, file: Path) -> bool:
        return bool(re.search(rb'"(shapes|imageData|imagePath)"\s*:', start_of(file)))

    def scan(self) -> None:
        self.pair(self.listing())

    def image_named_in(self, file: Path) -> str:
        try:
            return PureWindowsPath(_read(file).image_path or file.name).stem
        except InputError:
            # Reading its labels will name the fault.
            return file.stem

    def parse(self, file: str) -> Labels:
        content = _read(file)
        objects: dict[Any, list[_Shape]] = {}
        for number, shape in enumerate(content.shapes):
            name = shape.label = str(shape.label).strip()
            if shape.shape_type in _WITHOUT_AREA:
                self.notes.append(Finding(Fault.NO_AREA, file, f"{name}, a {shape.shape_type}"))
            elif not name:
                raise InputError(f"{file}, shape {number}: its label is empty; write its class")
            elif name not in _NO_CLASS:
                if not self.given_classes.accept([name]):
                    raise InputError(f"{file}, shape {number}: {self.given_classes.unknown(name)}")
                key = number if shape.group_id is None else (name, shape.group_id)
                objects.setdefault(key, []).append(shape)
        corners: list[float] = []
        for shapes in objects.values():
            across, down = zip(*(point for s in shapes for point in s.extent()), strict=True)
            corners += min(across), min(down), max(across), max(down)
        firsts = [shapes[0] for shapes in objects.values()]
        size = int(content.image_width or 0), int(content.image_height or 0)
        return Labels(
            tuple(str(shape.label) for shape in firsts),
            tuple(corners),
            tuple(bool(s.difficult or (s.flags or {}).get("difficult")) for s in firsts),
            size if min(size) > 0 else (0, 0),
        )


def _read(file: StrPath) -> _File:
    text = read_limited(file, MAX_MIB, "save it without its image data")
    return parse(text, _File, str(file), "a LabelMe file")
