"""Labels and detections of a whole image set, as flat arrays with one row a box."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Id = int | str


@dataclass(frozen=True)
class Boxes:
    """`image` and `label` are positions in the lists of a `Truth`, not ids."""

    image: NDArray[np.int32]
    label: NDArray[np.int32]
    # COCO's form, so that overlaps round exactly as in pycocotools.
    xywh: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.image)

    @property
    def corners(self) -> NDArray[np.float64]:
        """The boxes as x1, y1, x2, y2."""
        return np.hstack([self.xywh[:, :2], self.xywh[:, :2] + self.xywh[:, 2:]])


@dataclass(frozen=True)
class Detections(Boxes):
    score: NDArray[np.float64]


@dataclass(frozen=True)
class Truth(Boxes):
    area: NDArray[np.float64]
    crowd: NDArray[np.bool_]
    # VOC's `difficult`: neither a miss when unfound nor a hit when found.
    ignore: NDArray[np.bool_]
    classes: list[str]
    category_ids: list[Id]
    image_ids: list[Id]
    image_files: list[str]
    # Width and height of each image; 0 where unknown.
    image_sizes: NDArray[np.int32]
    split: str | None = None
    fingerprint: str | None = None
