"""A smaller copy of an image, filled in from its tiles as they go by."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from mmrsdet.imagery.colours import Patch, Window

REDUCTION = 4


class Reduced:
    """Spares a second pass over the scene. It lives in a file, so memory does not grow with it."""

    def __init__(
        self, full_size: NDArray, path: Path, channels: int = 3, nodata_is_unsure: bool = False
    ) -> None:
        self.full_size, self.nodata_is_unsure = full_size, nodata_is_unsure
        self.size = -(-full_size // REDUCTION)
        self.path, self.channels = path, channels
        with path.open("wb") as file:
            # One more channel holds how much of the pixel is ground.
            file.truncate(int(self.size.prod()) * (channels + 1))

    def add(self, window: Window, patch: Patch) -> None:
        """Take the tile's whole blocks of pixels; overlapping neighbours supply the others."""
        start, stop = np.reshape(window, (2, 2))
        x1, y1 = -(-start // REDUCTION)
        x2, y2 = np.where(stop == self.full_size, self.size, stop // REDUCTION)
        left, top = -start % REDUCTION
        width, height = (x2 - x1) * REDUCTION, (y2 - y1) * REDUCTION
        ground = np.full(patch.pixels.shape[:2], 255, np.uint8)
        if patch.ground is not None:
            ground *= patch.ground
        pixels = cv2.merge([patch.pixels, ground])
        padded = cv2.copyMakeBorder(pixels, 0, REDUCTION, 0, REDUCTION, cv2.BORDER_REPLICATE)
        blocks = padded[top : top + height, left : left + width]
        self._mapped()[y1:y2, x1:x2] = cv2.resize(
            blocks, (x2 - x1, y2 - y1), interpolation=cv2.INTER_AREA
        )

    def read(self, window: Window) -> Patch | None:
        x1, y1, x2, y2 = window
        stored = np.array(self._mapped()[y1:y2, x1:x2])
        pixels = np.ascontiguousarray(stored[..., :-1])
        return Patch(pixels, stored[..., -1] > 127) if pixels.any() else None

    def _mapped(self) -> np.memmap:
        # Mapped anew each time, as pages count as the process's memory while they stay mapped.
        return np.memmap(
            self.path, np.uint8, "r+", shape=(self.size[1], self.size[0], self.channels + 1)
        )
