"""One object's oriented box, as x and y of its four corners, from the ways that labels give it."""

import math
from collections.abc import Sequence

Outline = tuple[float, ...]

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

    pairs = list(zip(points[::2], points[1::2], strict=True))
    # The line through the points has their hull, and is far quicker to make than they are.
    corners = shapely.get_coordinates(shapely.oriented_envelope(shapely.linestrings(pairs * 2)))
    if len(corners) < 4:
        return (*pairs[0],) * 4
    return tuple(corners[:4].round(_DIGITS).ravel().tolist())


def extent(points: Sequence[float]) -> tuple[float, float, float, float]:
    """x1, y1, x2, y2 of the upright box around an outline or a polygon."""
    across, down = points[::2], points[1::2]
    return min(across), min(down), max(across), max(down)
