"""What scene detection needs from a model."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Detections
from mmrsdet.geometry import from_rows
from mmrsdet.imagery.colours import Pixels
from mmrsdet.imagery.identity import Seen
from mmrsdet.imagery.rendering import ImageKind, kinds_in

DEFAULT_MIN_SCORE = 0.3


class Found(NamedTuple):
    """Boxes as plain arrays: what a user's own detector returns, and a way to read results."""

    #: `[n, 4]` as x1, y1, x2, y2, with (0, 0) at the outer corner of the first pixel. Oriented
    #: boxes are `[n, 5]`: the centre's x and y, width, height, and radians clockwise.
    boxes: NDArray[np.float64]
    #: Each box's score, from 0 to 1.
    scores: NDArray[np.float64]
    #: Each box's class, as a position in the detector's `classes`.
    labels: NDArray[np.int64]

    @staticmethod
    def join(parts: Sequence["Found"]) -> "Found":
        nothing = Found(np.empty((0, 4)), np.empty(0), np.empty(0, np.int64))
        filled = [part for part in parts if len(part.scores)] or [nothing]
        return Found(*map(np.concatenate, zip(*filled, strict=True)))


Detect = Callable[[Pixels], Found | Detections]


def as_detections(found: Found | Detections) -> Detections:
    if isinstance(found, Detections):
        return found
    boxes, scores, labels = found
    return Detections.of(from_rows(boxes), scores, labels)


@dataclass(frozen=True)
class TileDetector:
    """A function that finds objects in one tile, with what is needed to show it a whole scene."""

    #: Takes 8-bit RGB pixels as `[height, width, bands]`, and returns `Found` or `Detections`.
    detect: Detect
    #: The name of each label.
    classes: Sequence[str]
    #: Width and height of the model's input.
    tile: tuple[int, int]
    #: The factor by which a typical training image was resized.
    scale: float = 1.0
    #: Changes with the weights and the config, so that a batch never resumes with another model.
    fingerprint: str = ""
    #: The pictures that it was trained or fitted on.
    seen: Seen = field(default_factory=Seen)
    #: The bands and stretch of its training images.
    image_kinds: tuple[ImageKind, ...] = ()
    #: Metres to a pixel of its training images, along x and y, where they were georeferenced.
    gsd: tuple[float, float] | None = None
    #: For each class, the least score that is worth reporting. Without them it is 0.3.
    min_scores: Sequence[float] | None = None
    #: The files that it was made from, which no output may replace.
    files: Collection[str] = ()


def as_trained(meta: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a `TileDetector` that come from a model's `dataset_meta`."""
    return {
        "classes": list(meta.get("classes", ())),
        "image_kinds": kinds_in(meta),
        "gsd": meta.get("gsd"),
        "min_scores": meta.get("score_thresholds"),
    }
