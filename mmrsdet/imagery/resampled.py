"""Windows of a raster at another scale."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmrsdet.imagery.colours import Colours, Patch, Pixels, Window

# A whole image is read in strips of about this many pixels.
STRIP_PIXELS = 1 << 21


class Resampled:
    """An upright raster with `scale` (along x and y) of these pixels to each of its own.

    With `bounds`, it is only that part of the raster.
    """

    def __init__(
        self, colours: Colours, scale: ArrayLike = 1.0, bounds: Window | None = None
    ) -> None:
        self.colours, self.nodata_is_unsure = colours, colours.nodata_is_unsure
        self.channels = colours.channels
        start, stop = np.reshape(bounds or (0, 0, *colours.size), (2, 2))
        self._origin, self._extent = np.tile(start, 2), stop - start
        self.size = np.maximum(np.round(self._extent * np.asarray(scale)), 1).astype(int)
        self.scale = self.size / self._extent

    @classmethod
    def within(cls, colours: Colours, longest_side: int) -> "Resampled":
        return cls(colours, min(longest_side / colours.size.max(), 1))

    def read(self, window: Window) -> Patch | None:
        """None if the window holds only nodata."""
        start, stop = np.reshape(window, (2, 2))
        size = stop - start
        if (self.scale == 1).all():
            return self.colours.read(tuple(window + self._origin), tuple(size.tolist()))
        # GDAL averages by a whole factor, using overviews if there are any. OpenCV does the rest,
        # bilinearly as in training. A pixel of margin gives its kernel real neighbours.
        factor = np.maximum(1 // self.scale, 1)
        first = np.maximum((start / self.scale // factor - 1) * factor, 0).astype(int)
        last = np.minimum((stop / self.scale // factor + 2) * factor, self._extent).astype(int)
        read_size = np.ceil((last - first) / factor).astype(int)
        patch = self.colours.read(
            tuple(np.hstack([first, last]) + self._origin), tuple(read_size.tolist())
        )
        if patch is None:
            return None
        reduction = read_size / (last - first)
        offset = ((start + 0.5) / self.scale - first) * reduction - 0.5

        def warp(pixels: NDArray, interpolation: int) -> NDArray:
            return cv2.warpAffine(
                pixels,
                np.column_stack([np.diag(reduction / self.scale), offset]),
                size.tolist(),
                flags=interpolation | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            )

        pixels, ground = patch
        if ground is not None:
            ground = warp(ground.view(np.uint8), cv2.INTER_NEAREST).view(bool)
        return Patch(warp(pixels, cv2.INTER_LINEAR), ground)

    def whole(self) -> Pixels:
        """All of it, with little memory beyond the result."""
        width, height = self.size.tolist()
        rows = max(STRIP_PIXELS // width, 1)
        canvas = np.zeros((height, width, self.channels), np.uint8)
        for y in range(0, height, rows):
            if patch := self.read((0, y, width, min(y + rows, height))):
                canvas[y : y + rows] = patch.pixels
        return canvas
