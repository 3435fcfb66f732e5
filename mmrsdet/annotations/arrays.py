"""Labels and detections of a whole image set, as flat arrays with one row a box."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmrsdet.errors import InputError
from mmrsdet.geometry import Shapes, Upright

Id = int | str
AnyBoxes = TypeVar("AnyBoxes", bound="Boxes")


def id_order(id_: Id) -> tuple[bool, Id]:
    """A sort key for ids, which puts numbers before strings."""
    return isinstance(id_, str), id_


def check_numbers(
    xywh: NDArray[np.float64],
    values: NDArray[np.float64],
    name: str,
    where: str,
    any_size: bool = False,
) -> None:
    """Refuse NaN, infinity and negative sizes, naming the first row that has one.

    Sizes above -1 pass: detectors that clip to the last pixel leave such slivers.
    """
    least = -np.inf if any_size else -1
    finite = np.isfinite(xywh).all() and np.isfinite(values).all()
    if finite and min(xywh[:, 2].min(initial=0), xywh[:, 3].min(initial=0)) > least:
        return
    good = np.isfinite(xywh).all(1) & np.isfinite(values) & (xywh[:, 2:] > least).all(1)
    row = int(good.argmin())
    raise InputError(
        f"{where} {row} has bbox {xywh[row].tolist()} and {name} {values[row]}. Numbers must be "
        "finite, and a bbox is [x, y, width, height] with no negative size."
    )


@dataclass(frozen=True)
class Boxes:
    """The boxes of a whole image set, as arrays with one row a box."""

    #: Each box's image, as a position in the truth's `image_ids`.
    image: NDArray[np.int32]
    #: Each box's class, as a position in the truth's `classes`.
    label: NDArray[np.int32]
    #: x, y, width and height, as in COCO's `bbox`. For an oriented box, the upright one around it.
    xywh: NDArray[np.float64]
    #: The boxes themselves if they are oriented, and otherwise None.
    oriented: Shapes | None = field(default=None, kw_only=True)

    _columns: ClassVar[tuple[str, ...]] = ("image", "label", "xywh")

    def __len__(self) -> int:
        return len(self.image)

    @property
    def shapes(self) -> Shapes:
        """The boxes in their own kind, for all that needs geometry."""
        return Upright(self.xywh) if self.oriented is None else self.oriented

    @property
    def corners(self) -> NDArray[np.float64]:
        """The upright boxes as x1, y1, x2, y2."""
        return Upright(self.xywh).corners

    def with_shapes(self: AnyBoxes, shapes: Shapes) -> AnyBoxes:
        return replace(self, **shape_columns(shapes))

    def select(self: AnyBoxes, rows: NDArray[Any] | slice) -> AnyBoxes:
        """The boxes that a mask, a slice or a list of row numbers picks."""
        oriented = None if self.oriented is None else self.oriented[rows]
        columns = {name: getattr(self, name)[rows] for name in self._columns}
        return replace(self, oriented=oriented, **columns)

    @classmethod
    def joined_columns(cls, parts: Sequence["Boxes"]) -> dict[str, Any]:
        """The rows of one or more parts. If only some are oriented, all become upright."""
        columns = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in cls._columns
        }
        filled = [part for part in parts if len(part)] or parts
        upright = any(part.oriented is None for part in filled)
        return columns | {"oriented": None if upright else Shapes.join([p.shapes for p in filled])}


def shape_columns(shapes: Shapes) -> dict[str, Any]:
    """The fields of `Boxes` that hold these shapes."""
    return {"xywh": shapes.xywh, "oriented": None if isinstance(shapes, Upright) else shapes}


def refuse_mixed_kinds(models: Mapping[str, Boxes]) -> None:
    kinds = {boxes.oriented is None: name for name, boxes in models.items() if len(boxes)}
    if len(kinds) > 1:
        raise InputError(
            f"{kinds[False]!r} has oriented boxes, but {kinds[True]!r} only upright ones. Give "
            "results of one kind."
        )


@dataclass(frozen=True)
class Detections(Boxes):
    """What a model found in an image set. A `Truth` names the images and classes."""

    #: Each box's confidence.
    score: NDArray[np.float64]
    #: The images that the model was trained or fitted on: position to file name ("" where unknown).
    fitted_on: Mapping[int, str] = field(default_factory=dict)
    #: The pictures of an ensemble's fit, to be known again under any name or id.
    fit_pictures: Sequence[str] = ()
    #: By an image's position, the file that `detect` read, which tells it where ids are made up.
    sources: Mapping[int, str] = field(default_factory=dict)

    _columns = (*Boxes._columns, "score")

    @classmethod
    def of(
        cls, shapes: Shapes, score: ArrayLike, label: ArrayLike, image: ArrayLike = 0
    ) -> "Detections":
        """Make detections from boxes of any kind. `image` is each box's, or one for them all."""
        return cls(
            image=np.full(len(shapes), image, np.int32),
            label=np.asarray(label, np.int32),
            score=np.asarray(score, np.float64),
            **shape_columns(shapes),
        )

    @classmethod
    def join(cls, parts: Sequence["Detections"]) -> "Detections":
        """Join any number of parts, which number their images and classes alike."""
        return cls(
            **cls.joined_columns(parts or [cls.of(Upright([]), [], [])]),
            fitted_on={image: mark for part in parts for image, mark in part.fitted_on.items()},
            sources={image: file for part in parts for image, file in part.sources.items()},
            fit_pictures=tuple(dict.fromkeys(p for part in parts for p in part.fit_pictures)),
        )


@dataclass(frozen=True)
class Truth(Boxes):
    """The labels of an image set: its boxes, and the lists of its classes and images."""

    #: Each object's area in pixels, by which it counts as small, medium or large.
    area: NDArray[np.float64]
    #: COCO's `iscrowd`: the box holds many objects, and detections within it are not counted.
    crowd: NDArray[np.bool_]
    #: VOC's `difficult`: neither a miss when unfound nor a hit when found. Scored as a crowd.
    ignore: NDArray[np.bool_]
    #: The name of each class.
    classes: list[str]
    #: The id of each class in COCO JSON.
    category_ids: list[Id]
    #: The id of each image in COCO JSON.
    image_ids: list[Id]
    #: The file of each image, from the dataset's root.
    image_files: list[str]
    #: Width and height of each image; 0 where unknown.
    image_sizes: NDArray[np.int32]
    #: The name of the split, such as `20-20-60/test`.
    split: str | None = None
    #: A hash of the image ids and boxes. Scores compare only if their fingerprints agree.
    fingerprint: str | None = None
    #: By image id, a sketch by which the picture is known again under another name.
    pictures: Mapping[Id, str] = field(default_factory=dict)

    _columns = (*Boxes._columns, "area", "crowd", "ignore")
