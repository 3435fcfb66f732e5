"""A raster's own values in some of its bands, and which of them are nodata."""

import itertools
import math
import random
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.io import DatasetReader
from rasterio.windows import Window as RasterWindow

from mmrsdet.imagery.bands import Bands

Mask = NDArray[np.bool_]

# Fill that files hold without saying so. Nothing measures these, or any float beyond the last.
NEVER_MEASURED = (-999, -9999, -99999, -32767, -32768, -(2**31) + 1, -(2**31))
LARGEST_MEASURED = 1e30
# These are fill too, or else what a sensor reads when it is saturated.
CEILINGS = (9999, 32767, 65535, 2**31 - 1, 2**32 - 1)
# GDAL's JPEG library rounds otherwise than OpenCV's, which can only decode a file whole.
MAX_WHOLE_JPEG = 100_000_000


class Values:
    """Windows are in the frame in which the file is stored."""

    def __init__(self, raster: DatasetReader, bands: Bands, nodata: float | None = None) -> None:
        self.raster, self.bands = raster, bands
        self.dtype = np.dtype(raster.dtypes[bands[0] - 1])
        self.is_palette = raster.colorinterp[bands[0] - 1] == ColorInterp.palette
        flags = {flag for band in bands for flag in raster.mask_flag_enums[band - 1]}
        is_shown = any(raster.colorinterp[band - 1] == ColorInterp.alpha for band in bands)
        self.has_mask = flags != {MaskFlags.all_valid} and not (
            MaskFlags.alpha in flags and is_shown
        )
        self.mask_is_a_value = MaskFlags.nodata in flags
        # A pixel is nodata if all its bands hold one of these.
        self.fills = [] if nodata is None else [nodata]
        # Most scenes with a collar fill it with zeros without saying so.
        self.guesses_zero = not (self.has_mask or self.fills or self.is_palette)
        if self.guesses_zero or (self.is_deep and 0 in self.corner_values):
            self.fills.append(0)

    @property
    def is_deep(self) -> bool:
        return self.dtype != np.uint8 and not self.is_palette

    @cached_property
    def corner_values(self) -> set[float]:
        """The values that fill all bands of a corner pixel. Every rim or collar takes a corner."""
        corners = [
            self._read(RasterWindow(x, y, 1, 1), (1, 1), Resampling.nearest).ravel()
            for y in (0, self.raster.height - 1)
            for x in (0, self.raster.width - 1)
        ]
        return {pixel[0].item() for pixel in corners if (pixel == pixel[0]).all()}

    def read(
        self, window: RasterWindow, size: tuple[int, int], resampling: Resampling
    ) -> tuple[NDArray, Mask]:
        """[bands, height, width] at `size` (width, height), and the pixels that are not nodata."""
        values = self._read(window, size, resampling)
        valid = np.ones(values.shape[1:], bool)
        if self.has_mask:
            masks = self.raster.read_masks(
                self.bands, window=window, out_shape=values.shape, resampling=resampling
            )
            # One band of a real 8-bit pixel often equals the nodata value by chance.
            valid = masks.any(axis=0) if self.dtype == np.uint8 else masks.all(axis=0)
        for fill in self.fills:
            valid &= (values != fill).any(axis=0)
        if self.dtype.kind != "u" and not values.min() > max(NEVER_MEASURED):
            valid &= ~np.isin(values, NEVER_MEASURED).any(axis=0)
        if self.dtype.kind == "f":
            # False for NaN too.
            valid &= (np.abs(values) < LARGEST_MEASURED).all(axis=0)
        return values, valid

    def sample(self, step: float, most_pixels: float = math.inf) -> NDArray:
        """[bands, n]: the measurements on a grid with `step` pixels between its lines.

        Of more than `most_pixels`, a random part of the blocks is decoded, under a finer grid.
        """
        width, height = self.raster.width, self.raster.height
        block_height, block_width = self.raster.block_shapes[0]
        # Pieces of whole blocks that fit the cache, so that no block is decoded twice.
        columns = width if self.raster.driver != "GTiff" else max(block_width, 1024)
        rows = max(block_height, 1024 if columns < width else 64)
        corners = list(itertools.product(range(0, height, rows), range(0, width, columns)))
        if (share := most_pixels / (width * height)) < 1:
            count, step = math.ceil(share * len(corners)), step * math.sqrt(share)
            corners = sorted(random.Random(0).sample(corners, count))
        pieces, step = [], math.ceil(step)
        for y, x in corners:
            window = RasterWindow(x, y, min(columns, width - x), min(rows, height - y))
            size = math.ceil(window.width / step), math.ceil(window.height / step)
            values, valid = self.read(window, size, Resampling.nearest)
            pieces.append(values[:, valid])
        sample = np.concatenate(pieces, axis=1)
        at_ceiling = np.isin(sample, CEILINGS).all(axis=0)
        return sample[:, ~at_ceiling] if at_ceiling.any() else sample

    def _read(self, window: RasterWindow, size: tuple[int, int], resampling: Resampling) -> NDArray:
        if self._jpeg is None:
            shape = (len(self.bands), *size[::-1])
            return self.raster.read(
                self.bands, window=window, out_shape=shape, resampling=resampling
            )
        method = cv2.INTER_AREA if resampling == Resampling.average else cv2.INTER_NEAREST_EXACT
        planes = cv2.split(cv2.resize(self._jpeg[window.toslices()], size, interpolation=method))
        return np.stack([planes[band - 1] for band in self.bands])

    @cached_property
    def _jpeg(self) -> NDArray | None:
        raster = self.raster
        if raster.driver != "JPEG" or self.is_deep or math.prod(raster.shape) > MAX_WHOLE_JPEG:
            return None
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        pixels = cv2.imdecode(np.fromfile(raster.name, np.uint8), flags)
        if pixels is None:
            raise OSError("it is damaged or cut short")
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels)
