"""The class of a layer that has no field for it, which its name gives."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from mmrsdet.annotations.gis_layers import Layer
from mmrsdet.annotations.splits import part_named_in

UNNAMED = "object"


class LayerClasses:
    """A name also tells a layer's raster or its part, and those words are no part of the class."""

    def __init__(self, layers: Iterable[Layer], raster_count: int) -> None:
        self._has_many_rasters = raster_count > 1
        self._parts_of: dict[str, set[str | None]] = defaultdict(set)
        for layer in layers:
            self._parts_of[_without_part(_words(layer.name))].add(part_named_in(layer.name))

    def of(self, layer: Layer, homes: Sequence[Path]) -> str:
        """`homes` are the rasters that hold all of its polygons."""
        # Only a GeoPackage has layers with names of their own.
        own = layer.name if layer.file.suffix.lower() == ".gpkg" else layer.file.stem
        if own in (home.stem for home in homes):
            return UNNAMED
        words = _words(layer.name)
        if part_named_in(layer.name):
            # ships_train and ships_val name a class; train_north and val_south do not.
            rest = _without_part(words)
            return rest if rest and len(self._parts_of[rest]) > 1 else UNNAMED
        rests = (_without_raster(words, _words(home.stem)) for home in homes)
        shortest = min(rests, key=len, default=words)
        if shortest == words or not self._has_many_rasters:
            return layer.name
        return " ".join(shortest) or UNNAMED


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", name.lower())


def _without_part(words: list[str]) -> str:
    return " ".join(word for word in words if not part_named_in(word))


def _without_raster(words: list[str], raster: list[str]) -> list[str]:
    """Without a start or an end that has a number in it, and that the raster's name shares."""
    for _ in ("start", "end"):
        shared = [
            word for word, _ in takewhile(lambda p: p[0] == p[1], zip(words, raster, strict=False))
        ]
        if any(map(str.isdecimal, shared)):
            words = words[len(shared) :]
        words, raster = words[::-1], raster[::-1]
    return words
