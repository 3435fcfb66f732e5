"""The error that all of a model's boxes share.

It comes from pixel conventions, from rounding in a resize, and from labels drawn in another style.
"""

import math

import msgspec
import numpy as np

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


def measure_offset(drawn: Shapes, true: Shapes) -> Offset | None:
    """From hits and their objects. None if nothing stands out from chance."""
    if len(drawn) < _MIN_HITS:
        return None
    side = np.sqrt(true.area)
    growth = np.log(true.area / drawn.area.clip(true.area / 16)) / 2
    # A pixel's error costs a small box more IoU than a large one.
    x, y = (_clear_mean(error, 1 / side) for error in (_centres(true) - _centres(drawn)).T)
    offset = Offset(x, y, math.exp(_clear_mean(growth, np.ones(len(side)))))
    return None if offset == Offset() else offset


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
