"""The eight quarter turns and mirror images of a picture."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmrsdet.geometry.shapes import Floats, Kind


class Turn(NamedTuple):
    """Swap the two axes, and then mirror along each. Sizes are those before the turn."""

    transpose: bool = False
    mirror_x: bool = False
    mirror_y: bool = False

    @classmethod
    def from_exif(cls, orientation: int) -> "Turn":
        """What viewers do to the stored pixels for this tag of EXIF or TIFF."""
        return cls(
            orientation in (5, 6, 7, 8), orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)
        )

    @property
    def inverse(self) -> "Turn":
        return Turn(True, self.mirror_y, self.mirror_x) if self.transpose else self

    def size(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self.transpose else (width, height)

    def matrix(self, width: int, height: int) -> Floats:
        """The 3 x 3 map of a point (x, y, 1)."""
        matrix = np.eye(3)[[1, 0, 2] if self.transpose else [0, 1, 2]]
        for axis, side in enumerate(self.size(width, height)):
            if (self.mirror_x, self.mirror_y)[axis]:
                matrix[axis] = side * matrix[2] - matrix[axis]
        return matrix

    def shapes(self, shapes: Kind, width: int, height: int) -> Kind:
        return shapes.mapped(self.matrix(width, height))

    def pixels(self, pixels: NDArray[Any]) -> NDArray[Any]:
        """A contiguous picture of (height, width, ...). If nothing moves, it may be the same."""
        if pixels.dtype == np.uint8 and pixels.size and pixels.shape[2:] in ((), (3,)):
            # OpenCV moves such pixels several times as fast as NumPy.
            import cv2

            pixels = cv2.transpose(pixels) if self.transpose else pixels
            if self.mirror_x or self.mirror_y:
                both = self.mirror_x and self.mirror_y
                pixels = cv2.flip(pixels, -1 if both else int(self.mirror_x))
            return np.ascontiguousarray(pixels)
        pixels = pixels.swapaxes(0, 1) if self.transpose else pixels
        return np.ascontiguousarray(np.flip(pixels, self.mirrored_axes(0, 1)))

    def mirrored_axes(self, down: int, across: int) -> tuple[int, ...]:
        """Which of an array's two axes to flip, once they are swapped."""
        return (down,) * self.mirror_y + (across,) * self.mirror_x


# The first 2, 4 and 8 each form a group.
TURNS = (
    Turn(False, False, False),
    Turn(False, True, True),
    Turn(True, True, False),
    Turn(True, False, True),
    Turn(False, True, False),
    Turn(False, False, True),
    Turn(True, False, False),
    Turn(True, True, True),
)
