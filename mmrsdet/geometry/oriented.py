"""Boxes at any angle: rectangles, and the quadrilaterals that people draw for them."""

from abc import abstractmethod
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from mmrsdet.geometry.shapes import Floats, Rows, Shapes, as_rows, into_axes, weighted_mean

_QUARTER = np.pi / 2
_CORNERS = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
# The eight ways to list a quadrilateral's corners.
_ORDERS = np.array([(start + step * np.arange(4)) % 4 for step in (1, -1) for start in range(4)])

AnyAngle = TypeVar("AnyAngle", bound="_AtAnyAngle")


class _AtAnyAngle(Shapes):
    """Such a box can be written in several ways, so numbers are brought into line before use."""

    def clipped(self: AnyAngle, window: ArrayLike) -> AnyAngle:
        """Unchanged: with a corner cut off, it would be no box."""
        return self

    def trimmed(self: AnyAngle, window: ArrayLike) -> AnyAngle:
        """The smallest rectangle with each box's own axes around its part in the window.

        It may still stick out. A box that loses only one corner, or lies outside, is unchanged.
        """
        windows = np.broadcast_to(as_rows(window, 4), (len(self), 4))
        corners = self.corners
        sticks_out = (corners[:, :2] < windows[:, :2]) | (corners[:, 2:] > windows[:, 2:])
        rows = np.flatnonzero(sticks_out.any(axis=1))
        if not len(rows):
            return self
        import shapely

        # Finite, for shapely.
        limits = windows[rows].clip(corners.min() - 1, corners.max() + 1)
        whole = shapely.convex_hull(shapely.multipoints(self.outlines[rows]))
        parts = shapely.intersection(whole, shapely.box(*limits.T))
        visible = shapely.area(parts) > 0
        rows, numbers = rows[visible], self.numbers.copy()
        points, group = shapely.get_coordinates(parts[visible], return_index=True)
        angle = self[rows].angle
        cut = rectangles_along(into_axes(points[:, None], angle[group]), group, angle)
        numbers[rows] = self.around(cut.outlines).numbers
        return type(self)(numbers)

    def corner_offsets(self, other: Shapes) -> Floats:
        return _listed_like(self.outlines, other.outlines) - other.outlines

    def mean(self: AnyAngle, group: Rows, weights: Floats) -> AnyAngle:
        leaders = self[_leaders(group, weights)[group]]
        return type(self)(weighted_mean(self._written_like(leaders), group, weights))

    def hull(self: AnyAngle, group: Rows) -> AnyAngle:
        """With the axes of the largest member."""
        angle = self.angle[_leaders(group, self.area)]
        points = into_axes(self.outlines, angle[group])
        return self.around(rectangles_along(points, group, angle).outlines)

    @abstractmethod
    def _written_like(self: AnyAngle, other: AnyAngle) -> Floats:
        """Of the ways to write each box, the one that is closest to `other`."""


class Oriented(_AtAnyAngle):
    """The centre's x and y, width, height, and radians clockwise on the screen, as in mmrotate."""

    columns = 5

    @classmethod
    def around(cls, points: Floats) -> "Oriented":
        """For a few points each. The width is the longer side, and the angle in [-pi/2, pi/2)."""
        # A side of the smallest rectangle runs through two of the points.
        first, second = np.triu_indices(points.shape[1], 1)
        steps = points[:, second] - points[:, first]
        angles = np.arctan2(steps[..., 1], steps[..., 0])
        origin = points[:, :1]
        areas = [np.ptp(into_axes(points - origin, angle), axis=1).prod(1) for angle in angles.T]
        angle = angles[np.arange(len(points)), np.argmin(areas, axis=0)]
        turned = into_axes(points - origin, angle)
        numbers = _rectangles(turned.min(axis=1), turned.max(axis=1), angle).numbers
        numbers[:, :2] += origin[:, 0]
        numbers = _relabelled(numbers, (numbers[:, 2] < numbers[:, 3]).astype(float))
        numbers[:, 4] = (numbers[:, 4] + _QUARTER) % np.pi - _QUARTER
        return cls(numbers)

    @property
    def area(self) -> Floats:
        return abs(self.numbers[:, 2] * self.numbers[:, 3])

    @property
    def angle(self) -> Floats:
        return self.numbers[:, 4]

    @property
    def outlines(self) -> Floats:
        upright = _CORNERS * self.numbers[:, None, 2:4]
        return self.numbers[:, None, :2] + into_axes(upright, -self.angle)

    @property
    def corners(self) -> Floats:
        x, y, width, height, angle = self.numbers.T
        width, height, cos, sin = abs(width), abs(height), abs(np.cos(angle)), abs(np.sin(angle))
        across, down = (width * cos + height * sin) / 2, (height * cos + width * sin) / 2
        return np.column_stack([x - across, y - down, x + across, y + down])

    def _outlines_beside(self, other: Shapes) -> tuple[Floats, Floats]:
        if isinstance(other, Oriented):
            return self._outlines_in_axes_of(other)
        return super()._outlines_beside(other)

    def _outlines_in_axes_of(self, other: Shapes) -> tuple[Floats, Floats]:
        if not isinstance(other, Oriented):
            return super()._outlines_in_axes_of(other)
        # From the differences of the numbers, so that the thinnest box still equals its copy.
        centre = into_axes(self.numbers[:, None, :2] - other.numbers[:, None, :2], other.angle)
        own = into_axes(_CORNERS * self.numbers[:, None, 2:4], other.angle - self.angle)
        return centre + own, _CORNERS * other.numbers[:, None, 2:4]

    def _written_like(self, other: "Oriented") -> Floats:
        return _relabelled(self.numbers, np.round((self.angle - other.angle) / _QUARTER))


class Quadrilaterals(_AtAnyAngle):
    """x and y of four corners, in order around the box, as in DOTA."""

    columns = 8

    @classmethod
    def around(cls, points: Floats) -> "Quadrilaterals":
        """Four points are taken as they are."""
        corners = points if points.shape[1] == 4 else Oriented.around(points).outlines
        return cls(corners.reshape(-1, 8))

    @property
    def area(self) -> Floats:
        (ax, ay), (bx, by) = (self.outlines[:, 2:] - self.outlines[:, :2]).transpose(1, 2, 0)
        return abs(ax * by - ay * bx) / 2

    @property
    def angle(self) -> Floats:
        return Oriented.around(self.outlines).angle

    @property
    def outlines(self) -> Floats:
        return self.numbers.reshape(-1, 4, 2)

    def _written_like(self, other: "Quadrilaterals") -> Floats:
        return _listed_like(self.outlines, other.outlines).reshape(-1, 8)


def as_rectangles(shapes: Shapes) -> Oriented:
    """The smallest rectangle around each box."""
    return shapes if isinstance(shapes, Oriented) else Oriented.around(shapes.outlines)


def rectangles_along(points: Floats, group: Rows, angle: Floats) -> Oriented:
    """Around each group's (N, K, 2) points, which are measured along that group's angle."""
    low, high = np.full((len(angle), 2), np.inf), np.full((len(angle), 2), -np.inf)
    np.minimum.at(low, group, points.min(axis=1))
    np.maximum.at(high, group, points.max(axis=1))
    return _rectangles(low, high, angle)


def _rectangles(low: Floats, high: Floats, angle: Floats) -> Oriented:
    """From their limits along axes at these angles."""
    centre = into_axes((low + high)[:, None] / 2, -angle)[:, 0]
    return Oriented(np.column_stack([centre, high - low, angle]))


def _relabelled(numbers: Floats, quarters: Floats) -> Floats:
    """The same rectangles, with their angles so many quarter turns smaller."""
    numbers = np.where(quarters[:, None] % 2, numbers[:, [0, 1, 3, 2, 4]], numbers)
    numbers[:, 4] -= quarters * _QUARTER
    return numbers


def _listed_like(outlines: Floats, others: Floats) -> Floats:
    distances = [((outlines[:, order] - others) ** 2).sum(axis=(1, 2)) for order in _ORDERS]
    return np.take_along_axis(outlines, _ORDERS[np.argmin(distances, axis=0), :, None], axis=1)


def _leaders(group: Rows, weights: Floats) -> Rows:
    """The row of each group's heaviest member, the first of equals."""
    order = np.lexsort((-weights, group))
    return order[np.diff(group[order], prepend=-1) > 0]
