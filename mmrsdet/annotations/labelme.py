"""LabelMe's JSON, a file an image, as LabelMe and AnyLabeling write it."""

import math
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

import msgspec

from mmrsdet.annotations import outlines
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
# X-AnyLabeling's, and LabelMe's.
_ORIENTED = ("rotation", "oriented_rectangle")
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

    @property
    def is_upright(self) -> bool:
        return self.shape_type in ("rectangle", "circle", "mask") or len(self.points) < 3

    def outline(self) -> Sequence[float]:
        """x and y of points around the shape."""
        points = [number for point in self.points for number in point]
        if self.shape_type == "circle":
            (x, y), radius = self.points[0], math.dist(self.points[0], self.points[-1])
            points = [x - radius, y - radius, x + radius, y + radius]
        return outlines.of_corners(*outlines.extent(points)) if self.is_upright else points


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
        oriented, drawn_so = {}, False
        for at, shapes in enumerate(objects.values()):
            points = [number for shape in shapes for number in shape.outline()]
            corners += outlines.extent(points)
            drawn_so |= any(shape.shape_type in _ORIENTED for shape in shapes)
            if self.oriented and not all(shape.is_upright for shape in shapes):
                oriented[at] = outlines.around(points)
        firsts = [shapes[0] for shapes in objects.values()]
        size = int(content.image_width or 0), int(content.image_height or 0)
        labels = Labels(
            tuple(str(shape.label) for shape in firsts),
            tuple(corners),
            tuple(bool(s.difficult or (s.flags or {}).get("difficult")) for s in firsts),
            size if min(size) > 0 else (0, 0),
        )
        return labels.with_outlines(oriented, drawn_so)


def _read(file: StrPath) -> _File:
    text = read_limited(file, MAX_MIB, "save it without its image data")
    return parse(text, _File, str(file), "a LabelMe file")
