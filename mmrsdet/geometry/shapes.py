"""What every kind of box can do. Scoring, fusion and stitching use nothing else.

Coordinates are continuous pixels, with (0, 0) at the outer corner of the first and y downwards.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Rows = NDArray[np.integer]
Kind = TypeVar("Kind", bound="Shapes")

_EVERYWHERE = (-np.inf, -np.inf, np.inf, np.inf)


class Shapes(ABC):
    """Boxes of one kind, each a row of `numbers`.

    Methods that take `other` pair the rows of the two, of any kinds, and a single box pairs
    with every row. A `window` is x1, y1, x2, y2, one for all rows or one for each, and its sides
    may be infinite. Methods that take `group` give one box for each group, and every group from 0
    up needs a member.
    """

    columns: ClassVar[int]

    def __init__(self, numbers: ArrayLike) -> None:
        self.numbers = as_rows(numbers, self.columns)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self: Kind, rows: Any) -> Kind:
        """One row number gives a single box."""
        if isinstance(rows, np.ndarray) and rows.dtype.kind == "i":
            # Several times as fast as indexing.
            return type(self)(self.numbers.take(rows, axis=0))
        return type(self)(self.numbers[rows])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.numbers!r})"

    @staticmethod
    def join(parts: Sequence[Kind]) -> Kind:
        """One or more parts. Those of several kinds become the most general of them."""
        filled = [part for part in parts if len(part)] or parts[:1]
        kind = type(max(filled, key=lambda part: part.columns))
        alike = [part if type(part) is kind else kind.around(part.outlines) for part in filled]
        return kind(np.concatenate([part.numbers for part in alike]))

    @classmethod
    @abstractmethod
    def around(cls: type[Kind], points: Floats) -> Kind:
        """The smallest box around each set of points, given as (N, K, 2)."""

    @property
    @abstractmethod
    def area(self) -> Floats: ...

    @property
    @abstractmethod
    def angle(self) -> Floats:
        """The direction of each box's own first axis, in radians clockwise on the screen."""

    @property
    @abstractmethod
    def outlines(self) -> Floats:
        """The four corners of each box in order around it, as (N, 4, 2)."""

    @property
    def corners(self) -> Floats:
        """x1, y1, x2, y2 of the upright box around each."""
        outlines = self.outlines
        return np.hstack([outlines.min(axis=1), outlines.max(axis=1)])

    @property
    def xywh(self) -> Floats:
        """The upright box around each, in COCO's form."""
        return xywh_of(self.corners)

    def mapped(self: Kind, matrix: ArrayLike) -> Kind:
        """The boxes under the affine map (x, y) -> matrix[:2] @ (x, y, 1)."""
        matrix = np.asarray(matrix, np.float64)
        return self.around(self.outlines @ matrix[:2, :2].T + matrix[:2, 2])

    def scaled(self: Kind, across: float, down: float) -> Kind:
        return self.mapped([[across, 0, 0], [0, down, 0]])

    def shifted(self: Kind, x: float, y: float) -> Kind:
        return self.mapped([[1, 0, x], [0, 1, y]])

    @abstractmethod
    def clipped(self: Kind, window: ArrayLike) -> Kind:
        """The boxes cut back to the window, as far as their kind allows."""

    def trimmed(self: Kind, window: ArrayLike) -> Kind:
        """What a person would draw who saw only the window."""
        return self.clipped(window)

    def area_within(self, window: ArrayLike) -> Floats:
        return self.shared_area(self, window)

    def shared_area(self, other: "Shapes", window: ArrayLike | None = None) -> Floats:
        """Exact, by clipping one outline to the other."""
        from mmrsdet.geometry.clipping import shared_areas

        if window is None:
            outlines, window = self._outlines_beside(other), _EVERYWHERE
        else:
            outlines = self.outlines, other.outlines
        parts = (*outlines, as_rows(window, 4))
        (count,) = np.broadcast_shapes(*(len(part) for part in parts))
        shared = shared_areas(
            *(np.array(np.broadcast_to(p, (count, *p.shape[1:])), order="C") for p in parts)
        )
        # Rounding, or an outline that crosses itself, must not lift an IoU above 1.
        return np.minimum(shared, np.minimum(abs(self.area), abs(other.area)))

    def enclosing_area(self, other: "Shapes") -> Floats:
        """The area of the smallest rectangle that holds both, and has the axes of `other`."""
        points = np.concatenate(np.broadcast_arrays(*self._outlines_in_axes_of(other)), axis=1)
        # NumPy reduces along the first axis several times as fast.
        across, down = np.ptp(np.ascontiguousarray(points.transpose(1, 2, 0)), axis=0)
        return across * down

    def iou(self, other: "Shapes", window: ArrayLike | None = None) -> Floats:
        """0 where nothing is shared. With a window, only what lies inside it counts."""
        return self._iou_and_union(other, window)[0]

    def iou_and_giou(self, truth: "Shapes") -> tuple[Floats, Floats]:
        """GIoU is that of Rezatofighi et al. (2019), with the hull of `enclosing_area`."""
        iou, union = self._iou_and_union(truth, None)
        hull = self.enclosing_area(truth)
        return iou, iou - _ratio(hull - union, hull)

    def share_inside(self, other: "Shapes") -> Floats:
        """How much of each box lies inside the other, from 0 to 1."""
        return _ratio(self.shared_area(other), self.area)

    def corner_offsets(self, other: "Shapes") -> Floats:
        """How far each corner lies from the same corner of `other`, as (N, 4, 2)."""
        return self.outlines - other.outlines

    def mean(self: Kind, group: Rows, weights: Floats) -> Kind:
        """Each group's weighted mean, as in `weighted_mean`."""
        return type(self)(weighted_mean(self.numbers, group, weights))

    @abstractmethod
    def hull(self: Kind, group: Rows) -> Kind:
        """A box around all of each group's members."""

    def _outlines_beside(self, other: "Shapes") -> tuple[Floats, Floats]:
        """Both outlines, in any frame that keeps their areas."""
        return self.outlines, other.outlines

    def _outlines_in_axes_of(self, other: "Shapes") -> tuple[Floats, Floats]:
        """Both outlines, moved and turned together until `other` is upright at the origin."""
        theirs, angle = other.outlines, other.angle
        origin = theirs[:, :1]
        return into_axes(self.outlines - origin, angle), into_axes(theirs - origin, angle)

    def _iou_and_union(self, other: "Shapes", window: ArrayLike | None) -> tuple[Floats, Floats]:
        shared = self.shared_area(other, window)
        if window is None:
            union = self.area + other.area - shared
        else:
            union = self.area_within(window) + other.area_within(window) - shared
        return _ratio(shared, union), union


def weighted_mean(values: Floats, group: Rows, weights: Floats) -> Floats:
    """Each group's mean row of `values`. Where its weights sum to 0, its members count equally."""
    from mmrsdet.geometry import kernels

    return kernels.weighted_mean(
        np.ascontiguousarray(values, np.float64),
        np.ascontiguousarray(group, np.intp),
        np.ascontiguousarray(weights, np.float64),
        int(group.max(initial=-1)) + 1,
    )


def into_axes(points: Floats, angle: Floats) -> Floats:
    """(N, K, 2) points as measured along axes that are turned clockwise by N angles."""
    cos, sin = np.cos(angle)[:, None], np.sin(angle)[:, None]
    x, y = points[..., 0], points[..., 1]
    return np.stack([x * cos + y * sin, y * cos - x * sin], axis=-1)


def as_rows(numbers: ArrayLike, columns: int) -> Floats:
    """As (N, columns). Rows of another length are refused, for reshaping would mix boxes up."""
    rows = np.asarray(numbers, np.float64)
    if rows.size and (rows.ndim not in (1, 2) or rows.shape[-1] != columns):
        raise ValueError(f"expected {columns} numbers a box, but got the shape {rows.shape}")
    return rows.reshape(-1, columns)


def xywh_of(corners: Floats) -> Floats:
    return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.zeros(part.shape), where=(part != 0) & (whole != 0))
