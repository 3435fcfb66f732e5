"""Labels and detections of a whole image set, as flat arrays with one row a box."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from mmrsdet.errors import InputError

Id = int | str
AnyBoxes = TypeVar("AnyBoxes", bound="Boxes")


def id_order(id_: Id) -> tuple[bool, Id]:
    """A sort key for ids, which puts numbers before strings."""
    return isinstance(id_, str), id_


def check_numbers(
    xywh: NDArray[np.float64], values: NDArray[np.float64], name: str, where: str
) -> None:
    """Refuse NaN, infinity and negative sizes, naming the first row that has one.

    Sizes above -1 pass: detectors that clip to the last pixel leave such slivers.
    """
    finite = np.isfinite(xywh).all() and np.isfinite(values).all()
    if finite and min(xywh[:, 2].min(initial=0), xywh[:, 3].min(initial=0)) > -1:
        return
    good = np.isfinite(xywh).all(1) & np.isfinite(values) & (xywh[:, 2:] > -1).all(1)
    row = int(good.argmin())
    raise InputError(
        f"{where} {row} has bbox {xywh[row].tolist()} and {name} {values[row]}. Numbers must be "
        "finite, and a bbox is [x, y, width, height] with no negative size."
    )


@dataclass(frozen=True)
class Boxes:
    """`image` and `label` are positions in the lists of a `Truth`, not ids."""

    image: NDArray[np.int32]
    label: NDArray[np.int32]
    # COCO's form, so that overlaps round exactly as in pycocotools.
    xywh: NDArray[np.float64]

    _columns: ClassVar[tuple[str, ...]] = ("image", "label", "xywh")

    def __len__(self) -> int:
        return len(self.image)

    @property
    def corners(self) -> NDArray[np.float64]:
        """The boxes as x1, y1, x2, y2."""
        return np.hstack([self.xywh[:, :2], self.xywh[:, :2] + self.xywh[:, 2:]])

    def select(self: AnyBoxes, rows: NDArray[Any]) -> AnyBoxes:
        """The boxes that a mask or a list of row numbers picks."""
        return replace(self, **{name: getattr(self, name)[rows] for name in self._columns})


@dataclass(frozen=True)
class Detections(Boxes):
    score: NDArray[np.float64]
    # The images that an ensemble was fitted on: position to file name ("" where unknown).
    fitted_on: Mapping[int, str] = field(default_factory=dict)

    _columns = (*Boxes._columns, "score")


@dataclass(frozen=True)
class Truth(Boxes):
    area: NDArray[np.float64]
    crowd: NDArray[np.bool_]
    # VOC's `difficult`: neither a miss when unfound nor a hit when found. Scored as a crowd.
    ignore: NDArray[np.bool_]
    classes: list[str]
    category_ids: list[Id]
    image_ids: list[Id]
    image_files: list[str]
    # Width and height of each image; 0 where unknown.
    image_sizes: NDArray[np.int32]
    split: str | None = None
    fingerprint: str | None = None

    _columns = (*Boxes._columns, "area", "crowd", "ignore")
