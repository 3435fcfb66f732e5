"""What scene detection needs from a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# [height, width, 3] in RGB order.
Pixels = NDArray[np.uint8]
# [n, 4] as x1, y1, x2, y2, with (0, 0) at the outer corner of the first pixel.
Corners = NDArray[np.float64]


class Found(NamedTuple):
    boxes: Corners
    scores: NDArray[np.float64]
    labels: NDArray[np.int64]

    def select(self, rows: NDArray) -> "Found":
        return Found(self.boxes[rows], self.scores[rows], self.labels[rows])

    @staticmethod
    def join(parts: Sequence["Found"]) -> "Found":
        nothing = Found(np.empty((0, 4)), np.empty(0), np.empty(0, np.int64))
        return Found(*map(np.concatenate, zip(nothing, *parts, strict=True)))


@dataclass(frozen=True)
class TileDetector:
    detect: Callable[[Pixels], Found]
    classes: Sequence[str]
    # Width and height of the model's input.
    tile: tuple[int, int]
    # The factor by which a typical training image was resized.
    scale: float = 1.0
    # Changes with the weights and the config, so that a batch never resumes with another model.
    fingerprint: str = ""
    # The names of the image files that an ensemble was fitted on.
    fit_files: frozenset[str] = frozenset()
