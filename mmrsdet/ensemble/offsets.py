"""The error that all of a model's boxes share, which no mean of boxes removes.

It comes from pixel conventions, from rounding in a resize, and from labels drawn in another style.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import msgspec
import numpy as np

from mmrsdet.ensemble.clusters import ABSENT, Clusters
from mmrsdet.ensemble.examples import Examples
from mmrsdet.errors import InputError
from mmrsdet.geometry import Oriented, Shapes, Upright
from mmrsdet.geometry.shapes import Floats

_MIN_HITS = 20
# A mean error of fewer standard errors than this is taken for chance.
_STANDARD_ERRORS = 2


class Offset(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What brings a model's boxes onto the objects: a move in pixels, and a factor on the sides."""

    x: float = 0.0
    y: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not math.isfinite(self.x + self.y) or not 0.1 < self.scale < 10:
            raise InputError(f"{self} needs a finite move, and a scale between 0.1 and 10")


def fit_offsets(hits: Examples) -> dict[str, Offset]:
    """Only of the models that have one."""
    offsets = {}
    for name, members in zip(hits.clusters.names, hits.clusters.members.T, strict=True):
        present = members != ABSENT
        drawn, true = hits.clusters.boxes.shapes[members[present]], hits.true_shapes[present]
        if len(drawn) < _MIN_HITS:
            continue
        side = np.sqrt(true.area)
        growth = np.log(true.area / drawn.area.clip(true.area / 16)) / 2
        # A pixel's error costs a small box more IoU than a large one.
        x, y = (_clear_mean(error, 1 / side) for error in (_centres(true) - _centres(drawn)).T)
        offset = Offset(x, y, math.exp(_clear_mean(growth, np.ones(len(side)))))
        if offset != Offset():
            offsets[name] = offset
    return offsets


def without_offsets(clusters: Clusters, offsets: Mapping[str, Offset]) -> Clusters:
    if not offsets:
        return clusters
    table = [msgspec.structs.astuple(offsets.get(name, Offset())) for name in clusters.names]
    each = np.take(table, clusters.owner, axis=0)
    shapes = moved(clusters.boxes.shapes, each[:, :2], each[:, 2:])
    return replace(clusters, boxes=clusters.boxes.with_shapes(shapes))


def moved(shapes: Shapes, move: Floats, scale: Floats) -> Shapes:
    """Each box scaled about its centre by a row of (N, 1), and moved by a row of (N, 2)."""
    place, sides, angle = np.split(shapes.numbers, [2, 4], axis=1)
    if isinstance(shapes, Upright):
        return Upright(np.hstack([place + move + sides * (1 - scale) / 2, sides * scale]))
    if isinstance(shapes, Oriented):
        return Oriented(np.hstack([place + move, sides * scale, angle]))
    outwards = shapes.outlines - _centres(shapes)[:, None]
    return shapes.around(shapes.outlines + move[:, None] + outwards * (scale[:, None] - 1))


def _centres(shapes: Shapes) -> Floats:
    return shapes.outlines.mean(axis=1)


def _clear_mean(values: Floats, weights: Floats) -> float:
    """The weighted mean, shrunk towards 0 the more, the less it stands out from its noise."""
    weights = weights / weights.sum()
    mean = float(weights @ values)
    noise = _STANDARD_ERRORS**2 * float(weights**2 @ (values - mean) ** 2)
    return mean - noise / mean if mean**2 > noise + 1e-12 else 0.0
