"""One object's oriented box, as x and y of its four corners, from the ways that labels give it."""

import math
from collections.abc import Sequence

import numpy as np

from mmrsdet.geometry import Quadrilaterals
from mmrsdet.geometry.shapes import Floats

Outline = Sequence[float]

# Sines differ in their last digit between machines, and fingerprints must not.
_DIGITS = 6


def of_corners(x1: float, y1: float, x2: float, y2: float) -> Outline:
    return x1, y1, x2, y1, x2, y2, x1, y2


def of_rectangle(x: float, y: float, width: float, height: float, angle: float) -> Outline:
    """From its centre, its sides, and radians clockwise on the screen."""
    cos, sin = math.cos(angle), math.sin(angle)
    unturned = of_corners(-width / 2, -height / 2, width / 2, height / 2)
    return tuple(
        round(number, _DIGITS)
        for across, down in zip(unturned[::2], unturned[1::2], strict=True)
        for number in (x + across * cos - down * sin, y + across * sin + down * cos)
    )


def of_turned_box(x1: float, y1: float, x2: float, y2: float, degrees: float) -> Outline:
    """CVAT writes a box as it was before a clockwise turn about its centre."""
    return of_rectangle((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, math.radians(degrees))


def around(points: Sequence[float]) -> Outline:
    """The smallest rectangle around a polygon, which is given as x, y, x, y and so on."""
    import shapely

    # Given many points twice, GEOS 3.14 can return a sliver that does not hold them.
    pairs = list(dict.fromkeys(zip(points[::2], points[1::2], strict=True)))
    # The line through the points has their hull, and is far quicker to make than they are.
    line = shapely.linestrings(pairs) if len(pairs) > 2 else None
    corners = shapely.get_coordinates(shapely.oriented_envelope(line))
    if len(corners) < 4:
        return (*pairs[0],) * 4
    return tuple(corners[:4].round(_DIGITS).ravel().tolist())


def points_of(polygons: Sequence[Sequence[float]]) -> list[float]:
    """Those of all parts of a COCO segmentation, but for parts that are no polygon."""
    return [n for part in polygons if len(part) >= 6 and len(part) % 2 == 0 for n in part]


def untangled(numbers: Floats) -> Quadrilaterals:
    """As written, unless the sides cross, as when corners are listed row by row."""
    points = numbers.reshape(-1, 4, 2).copy()
    sides = np.roll(points, -1, axis=1) - points
    following = np.roll(sides, -1, axis=1)
    turns = sides[..., 0] * following[..., 1] - sides[..., 1] * following[..., 0]
    crossing = ((turns > 0).sum(axis=1) == 2) & ((turns < 0).sum(axis=1) == 2)
    spokes = points[crossing] - points[crossing].mean(axis=1, keepdims=True)
    order = np.argsort(np.arctan2(spokes[..., 1], spokes[..., 0]), axis=1)
    points[crossing] = np.take_along_axis(points[crossing], order[..., None], axis=1)
    return Quadrilaterals(points.reshape(-1, 8))


def extent(points: Sequence[float]) -> tuple[float, float, float, float]:
    """x1, y1, x2, y2 of the upright box around an outline or a polygon."""
    across, down = points[::2], points[1::2]
    return min(across), min(down), max(across), max(down)
