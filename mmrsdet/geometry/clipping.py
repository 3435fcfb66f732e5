"""The exact area that quadrilaterals share, by Sutherland and Hodgman's clipping (1974)."""

import numpy as np
from numpy.typing import NDArray

from mmrsdet.jit import kernel

Floats = NDArray[np.float64]

# Each of eight cuts can add half as many corners again, if only through rounding.
_MOST_CORNERS = 128
# These allocate nothing, and counting references to the swapped arrays would take half of the time.
_inner_kernel = kernel(nogil=True, error_model="numpy", _nrt=False, forceinline=True)


@kernel(nogil=True, error_model="numpy")
def shared_areas(a: Floats, b: Floats, windows: Floats) -> Floats:
    """For (N, 4, 2) outlines, convex or not and in either direction, within (N, 4) windows."""
    areas = np.empty(len(a))
    points, spare = np.empty((_MOST_CORNERS, 2)), np.empty((_MOST_CORNERS, 2))
    for pair in range(len(a)):
        own, other, window = a[pair], b[pair], windows[pair]
        first, second = _turn(other, 0, 1, 2), _turn(other, 2, 3, 0)
        if first * second > 0 and _turn(other, 1, 2, 3) * _turn(other, 3, 0, 1) > 0:
            area = _area_inside(own, other, 0, 4, first, window, points, spare)
        else:
            # Two triangles add up to any quadrilateral, if one that turns back counts against.
            area = _area_inside(own, other, 0, 3, first, window, points, spare)
            area += _area_inside(own, other, 2, 3, second, window, points, spare)
        areas[pair] = abs(area)
    return areas


@kernel(nogil=True, inline="always")
def _turn(points: Floats, first: int, second: int, third: int) -> float:
    """Twice the signed area of a triangle."""
    x, y = points[first, 0], points[first, 1]
    return (points[second, 0] - x) * (points[third, 1] - y) - (points[second, 1] - y) * (
        points[third, 0] - x
    )


@_inner_kernel
def _area_inside(
    own: Floats,
    other: Floats,
    first: int,
    corners: int,
    turn: float,
    window: Floats,
    points: Floats,
    spare: Floats,
) -> float:
    """The signed area of `own` inside the window and these corners of `other`, which are convex."""
    if turn == 0:
        return 0.0
    sign, count = np.sign(turn), 4
    for corner in range(4):
        points[corner, 0], points[corner, 1] = own[corner, 0], own[corner, 1]
    for side in range(corners):
        start, end = (first + side) % 4, (first + (side + 1) % corners) % 4
        x, y = other[start, 0], other[start, 1]
        count = _cut(
            points, count, x, y, sign * (y - other[end, 1]), sign * (other[end, 0] - x), spare
        )
        points, spare = spare, points
    for side in range(4):
        if np.isfinite(window[side]):
            inward = 1.0 if side < 2 else -1.0
            across, down = inward * (1 - side % 2), inward * (side % 2)
            count = _cut(points, count, window[side], window[side], across, down, spare)
            points, spare = spare, points
    twice = 0.0
    for corner in range(1, count - 1):
        twice += _turn(points, 0, corner, corner + 1)
    return sign * twice / 2


@_inner_kernel
def _cut(
    points: Floats, count: int, x: float, y: float, across: float, down: float, kept: Floats
) -> int:
    """Keep the side of the line through (x, y) that (across, down) points to; count its corners."""
    found = 0
    if count:
        last_x, last_y = points[count - 1, 0], points[count - 1, 1]
        last_depth = (last_x - x) * across + (last_y - y) * down
        for corner in range(count):
            this_x, this_y = points[corner, 0], points[corner, 1]
            depth = (this_x - x) * across + (this_y - y) * down
            if (depth >= 0) != (last_depth >= 0):
                part = last_depth / (last_depth - depth)
                kept[found, 0] = last_x + part * (this_x - last_x)
                kept[found, 1] = last_y + part * (this_y - last_y)
                found += 1
            if depth >= 0:
                kept[found, 0], kept[found, 1] = this_x, this_y
                found += 1
            last_x, last_y, last_depth = this_x, this_y, depth
    return found
