"""A raster as a model sees it: upright 8-bit RGB, read a window at a time."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.enums import Resampling
from rasterio.io import DatasetReader
from rasterio.windows import Window as RasterWindow

from mmrsdet.errors import InputError
from mmrsdet.geometry import Upright
from mmrsdet.imagery.bands import Bands, choose_bands, data_bands, named_bands
from mmrsdet.imagery.headers import turn_of
from mmrsdet.imagery.rendering import ImageKind, Rendering
from mmrsdet.imagery.stretch import Limits, is_in_other_units, limits_of, stretch
from mmrsdet.imagery.values import CEILINGS, Mask, Values

# [height, width, 3] in RGB order. Further bands follow for a model that takes them.
Pixels = NDArray[np.uint8]
# x1, y1, x2, y2 in whole pixels.
Window = tuple[int, int, int, int]

# A stretch is fitted to an even grid of about this many pixels a side, and checked on the second.
SAMPLE_SIDE = 1024
GLANCE_SIDE = 48
GLANCE_PIXELS = 16 << 20


class Patch(NamedTuple):
    pixels: Pixels
    # False where there is no ground to find objects on; None if it is ground throughout.
    ground: Mask | None = None


class Colours:
    """Reads windows of a raster as RGB, with one stretch for all of them."""

    def __init__(self, raster: DatasetReader, rendering: Rendering) -> None:
        self.raster, self.turn = raster, turn_of(raster.name)
        # Width and height, once it is upright.
        self.size = np.array(self.turn.size(raster.width, raster.height))
        kind = _kind_of(raster, rendering)
        bands = choose_bands(
            raster, rendering.bands or (bands_like(raster, kind) if kind else None)
        )
        self.channels = max(len(bands), 3)
        if self.channels != rendering.channels:
            raise InputError(
                f"the model takes {rendering.channels} bands, and {len(bands)} are chosen of its "
                f"{raster.count}; give files like those of training, or choose with --bands"
            )
        if kind and kind.dtype != raster.dtypes[bands[0] - 1]:
            kind = None
        nodata = kind.nodata if kind and rendering.nodata is None else rendering.nodata
        self.values = values = Values(raster, bands, nodata)
        # The mean of palette indices, or with a fill value that GDAL does not know, means nothing.
        averaged = not values.is_palette and nodata is None
        self.resampling = Resampling.average if averaged else Resampling.nearest
        self.palette = self.limits = None
        if values.is_palette:
            self.palette = np.array(list(raster.colormap(bands[0]).values()), np.uint8)[:, :3]
        else:
            self.limits = self._limits(rendering, kind)
        if values.is_deep and self.limits is not None:
            # Where the data comes near a ceiling, a white corner is more likely a cloud.
            far = {ceiling for ceiling in CEILINGS if ceiling > 2 * self.limits[1].max()}
            values.fills += far & values.corner_values
        # In 8 bits a fill value is also a colour: 255 is that of an aircraft.
        self.nodata_is_unsure = values.guesses_zero or (
            not values.is_deep and 255 in (raster.nodata, nodata)
        )

    def read(self, window: Window, size: tuple[int, int]) -> Patch | None:
        """The window, averaged down to `size` (width, height); None if it is all nodata."""
        stored = self.turn.inverse.shapes(Upright.from_corners(window), *self.size)
        values, valid = self.values.read(
            RasterWindow(*stored.xywh[0].astype(int).tolist()),
            self.turn.size(*size),
            self.resampling,
        )
        if not valid.any():
            return None
        pixels = self.turn.pixels(self._coloured(values, valid))
        ground = None if valid.all() else self._ground(values, valid)
        return Patch(pixels, None if ground is None else self.turn.pixels(ground))

    def _coloured(self, values: NDArray, valid: Mask) -> Pixels:
        if self.palette is not None:
            return self.palette.take(values[0], axis=0, mode="clip") * valid[..., None]
        if self.limits is not None:
            values = stretch(values, self.limits) * valid
        elif self.values.has_mask and not self.values.mask_is_a_value:
            values = values * valid
        return cv2.merge(list(values) * (self.channels // len(values)))

    def _ground(self, values: NDArray, valid: Mask) -> Mask:
        """`valid`, and the pixels that may be part of an object although they look like fill."""
        if not self.nodata_is_unsure:
            return valid
        if not self.values.guesses_zero:
            return _without_holes(valid)
        zero = ~values.any(axis=0)
        if 0 in self.values.corner_values:
            zero &= _without_holes(valid)
        return valid | zero

    def _limits(self, rendering: Rendering, kind: ImageKind | None) -> Limits | None:
        values = self.values
        if rendering.value_range:
            return np.tile(np.array(rendering.value_range, float)[:, None], len(values.bands))
        # Limits go with their bands, so those of training do not serve another choice.
        if kind and kind.limits and (rendering.bands is None or values.bands == kind.bands):
            limits = np.array(kind.limits)
            if not (
                values.is_deep
                and is_in_other_units(self._sample(GLANCE_SIDE, GLANCE_PIXELS), limits)
            ):
                return limits
        if values.is_deep:
            return limits_of([self._sample(SAMPLE_SIDE)])
        if bits := self.raster.tags(values.bands[0], "IMAGE_STRUCTURE").get("NBITS"):
            # GDAL leaves values of fewer bits as they are, where viewers widen them.
            return np.tile([[0.0], [2 ** int(bits) - 1]], len(values.bands))
        return None

    def _sample(self, side: int, most_pixels: float = math.inf) -> NDArray:
        step = math.sqrt(math.prod(self.raster.shape)) / side
        return self.values.sample(step, most_pixels)


def _kind_of(raster: DatasetReader, rendering: Rendering) -> ImageKind | None:
    """One with as many bands, and if possible with the same type of value."""
    count = len(data_bands(raster))
    if rendering.channels > 3:
        # What is called alpha may be infrared.
        count = raster.count if count == 3 else count
    alike = [kind for kind in rendering.kinds if kind.band_count == count]
    return max(alike, key=lambda kind: kind.dtype == raster.dtypes[0], default=None)


def bands_like(raster: DatasetReader, kind: ImageKind) -> Bands:
    """The bands of training, followed to their new places where both files name their colours."""
    named = named_bands(raster)
    moved = dict(zip(kind.named_bands, named, strict=True)) if kind.named_bands and named else {}
    # The other bands keep their order among themselves.
    others = ([b for b in raster.indexes if b not in taken] for taken in (moved, moved.values()))
    moved |= dict(zip(*others, strict=False))
    return tuple(moved.get(band, band) for band in kind.bands)


def _without_holes(valid: Mask) -> Mask:
    """Only nodata that reaches the edge of the window remains."""
    framed = np.pad(valid.view(np.uint8), 1)
    cv2.floodFill(framed, None, (0, 0), (2,))  # type: ignore[call-overload]
    return framed[1:-1, 1:-1] != 2
