"""Boxes as the rows of numbers that mmdet and mmrotate use, whose length tells their kind."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmrsdet.errors import InputError
from mmrsdet.geometry.oriented import Oriented, Quadrilaterals
from mmrsdet.geometry.shapes import Floats, Shapes
from mmrsdet.geometry.upright import Upright

_KINDS: dict[int, Any] = {4: Upright.from_corners, 5: Oriented, 8: Quadrilaterals}


def from_rows(boxes: ArrayLike) -> Shapes:
    rows = np.asarray(boxes, np.float64)
    if not rows.size and rows.ndim == 1:
        return Upright([])
    if rows.ndim != 2 or rows.shape[1] not in _KINDS:
        raise InputError(
            f"boxes have the shape {rows.shape}, but each must be x1, y1, x2, y2; or cx, cy, "
            "width, height, radians; or four corners"
        )
    return _KINDS[rows.shape[1]](rows)


def to_rows(shapes: Shapes) -> Floats:
    return shapes.corners if isinstance(shapes, Upright) else shapes.numbers
