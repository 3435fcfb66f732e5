"""The polygons of the layers to be scored, and what their fields say."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from mmrsdet.annotations.gis_layers import LAYER_SUFFIXES, Layer, is_null, read_layers
from mmrsdet.annotations.matching_classes import listed
from mmrsdet.annotations.names import plain
from mmrsdet.errors import InputError
from mmrsdet.geometry.shapes import Floats
from mmrsdet.imagery.georeference import footprint


def polygon_layers(file: Path, notes: list[str]) -> list[Layer]:
    """Without the features that have no area, which get a note, and layers that are left empty."""
    if file.suffix.lower() not in LAYER_SUFFIXES:
        if (ground := footprint(file)) is None:
            raise InputError(f"{file} has no georeference; give a layer, or a raster that has one")
        return [Layer(file, file.stem, ground.crs, shapely.polygons([ground.corners]), {})]
    layers = read_layers(file)
    polygons = []
    for layer in layers:
        rows = layer.is_polygon & (shapely.area(shapely.convex_hull(layer.shapes)) > 0)
        if rows.any() and not rows.all():
            notes.append(
                f"{layer}: {np.count_nonzero(~rows):,} features have no polygon and are left out; "
                f"the first is number {rows.argmin() + 1}."
            )
        if rows.any():
            fields = {name: column[rows] for name, column in layer.fields.items()}
            polygons.append(replace(layer, shapes=layer.shapes[rows], fields=fields))
    if not polygons and any(len(layer.shapes) for layer in layers):
        raise InputError(f"{file} holds no polygon; a box needs an area, not points or lines")
    return polygons


def texts(layers: Sequence[Layer], field: str) -> NDArray[np.str_]:
    """Empty where a layer lacks the field, or a feature leaves it so."""
    columns = (each.fields.get(field, np.full(len(each.shapes), "")) for each in layers)
    return np.array(["" if is_null(v) else str(v) for each in columns for v in each.tolist()], str)


def numbers(layers: Sequence[Layer], field: str) -> Floats:
    """NaN where a layer lacks the field or has other text in it, or a feature leaves it empty."""
    columns = [np.full(len(layer.shapes), np.nan) for layer in layers]
    for column, layer in zip(columns, layers, strict=True):
        with suppress(KeyError, TypeError, ValueError):
            column[:] = layer.fields[field].astype(np.float64)
    return np.concatenate(columns)


def scores(layer: Layer) -> Floats:
    values = numbers([layer], "score" if "score" in layer.fields else "confidence")
    if not np.isfinite(values).all():
        raise InputError(
            f"{layer} needs a number in the field `score` for every feature. Give the labels "
            "first, and then the detections."
        )
    return values


def class_names(labels: list[Layer], found: list[Layer], class_field: str | None) -> list[str]:
    """A layer with no classes is one class, named after it."""
    written = [layer.classes(class_field) for layer in labels] + [each.classes() for each in found]
    names = [
        own or [layer.name] * len(layer.shapes)
        for layer, own in zip(labels + found, written, strict=True)
    ]
    sides = slice(len(labels)), slice(len(labels), None)
    for side, other in (sides[::-1], sides):
        own, others = ({plain(n): n for each in names[s] for n in each} for s in (side, other))
        if not any(written[side]) and len(own) == 1 and others and own.keys().isdisjoint(others):
            if len(others) > 1:
                raise InputError(
                    f"{(labels + found)[side][0]} has no field `class`, so it is one class, but "
                    f"the other layer has {listed(sorted(others.values()))}. Add that field, or "
                    "name the labels' own with --class-field."
                )
            names[side] = [[*others.values()] * len(each) for each in names[side]]
    return [name for each in names for name in each]
