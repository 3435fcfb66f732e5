"""Boxes whose sides follow the image's axes."""

import numpy as np
from numpy.typing import ArrayLike

from mmrsdet.geometry.shapes import Floats, Rows, Shapes, as_rows, xywh_of


class Upright(Shapes):
    """x, y, width and height: COCO's form, so that overlaps round exactly as in pycocotools."""

    columns = 4

    @classmethod
    def from_corners(cls, corners: ArrayLike) -> "Upright":
        """From x1, y1, x2, y2."""
        return cls(xywh_of(as_rows(corners, 4)))

    @classmethod
    def around(cls, points: Floats) -> "Upright":
        return cls.from_corners(np.hstack([points.min(axis=1), points.max(axis=1)]))

    @property
    def area(self) -> Floats:
        return self.numbers[:, 2] * self.numbers[:, 3]

    @property
    def angle(self) -> Floats:
        return np.zeros(len(self))

    @property
    def outlines(self) -> Floats:
        return self.corners[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)

    @property
    def corners(self) -> Floats:
        return np.hstack([self.numbers[:, :2], self.numbers[:, :2] + self.numbers[:, 2:]])

    @property
    def xywh(self) -> Floats:
        return self.numbers

    def clipped(self, window: ArrayLike) -> "Upright":
        sides = as_rows(window, 4)
        return self.from_corners(self.corners.clip(sides[:, [0, 1, 0, 1]], sides[:, [2, 3, 2, 3]]))

    def area_within(self, window: ArrayLike) -> Floats:
        return self.clipped(window).area

    def shared_area(self, other: Shapes, window: ArrayLike | None = None) -> Floats:
        if not isinstance(other, Upright):
            return super().shared_area(other, window)
        if window is not None:
            return self.clipped(window).shared_area(other.clipped(window))
        across, down = self._spans(other, np.maximum, np.minimum)
        return np.maximum(across, 0) * np.maximum(down, 0)

    def enclosing_area(self, other: Shapes) -> Floats:
        if not isinstance(other, Upright):
            return super().enclosing_area(other)
        across, down = self._spans(other, np.minimum, np.maximum)
        return across * down

    def hull(self, group: Rows) -> "Upright":
        corners = self.corners
        hulls = np.tile([np.inf, np.inf, -np.inf, -np.inf], (group.max(initial=-1) + 1, 1))
        np.minimum.at(hulls[:, :2], group, corners[:, :2])
        np.maximum.at(hulls[:, 2:], group, corners[:, 2:])
        return self.from_corners(hulls)

    def _spans(self, other: "Upright", start: np.ufunc, end: np.ufunc) -> list[Floats]:
        """The width and height between the chosen one of two starts and of two ends."""
        a, b = self.numbers.T, other.numbers.T
        return [end(a[k] + a[k + 2], b[k] + b[k + 2]) - start(a[k], b[k]) for k in (0, 1)]
