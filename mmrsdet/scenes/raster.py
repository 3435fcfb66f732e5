"""A raster as a model sees it: 8-bit RGB at a chosen scale, read a window at a time."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetReader
from rasterio.windows import Window as RasterWindow

from mmrsdet.errors import InputError
from mmrsdet.scenes.bands import choose_bands, stretch, stretch_limits
from mmrsdet.scenes.detector import Pixels
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.scenes.sources import DRIVERS, source_files
from mmrsdet.scenes.tiling import Window

# The stretch is fitted to an even grid of about this many pixels a side.
SAMPLE_SIDE = 1024
CACHE_BYTES = (32 << 20, 1 << 30)
MAX_BLOCK_BYTES = 2 << 30


@contextmanager
def open_raster(path: Path, allow_remote: bool = False) -> Iterator[DatasetReader]:
    source_files(path, allow_remote)
    # GDAL's shortcut for small PNGs does not notice that a file is truncated.
    with rasterio.Env(GDAL_PNG_WHOLE_IMAGE_OPTIM=False):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            raster = DatasetReader(path.absolute(), driver=list(DRIVERS))
        with raster:
            if any(dtype.startswith("complex") for dtype in raster.dtypes):
                raise InputError("it holds complex numbers; convert it to amplitude first")
            pixel_bytes = _pixel_bytes(raster)
            if any(
                math.prod(shape) * pixel_bytes > MAX_BLOCK_BYTES for shape in raster.block_shapes
            ):
                raise InputError(
                    f"its blocks are over {MAX_BLOCK_BYTES >> 30} GiB, and each is read whole; "
                    "tile it with gdal_translate -co TILED=YES"
                )
            yield raster


def _pixel_bytes(raster: DatasetReader) -> int:
    return sum(np.dtype(dtype).itemsize for dtype in raster.dtypes)


def block_cache(raster: DatasetReader, tile: NDArray) -> rasterio.Env:
    """Limit GDAL's cache, by default 5% of the memory, to the blocks under a tile of this size.

    Where the blocks are whole rows, they would otherwise be decoded again for every tile.
    """
    width, height = tile + 2 * np.array(raster.block_shapes[0][::-1])
    if raster.driver == "VRT":
        # Its own blocks say nothing of its sources'.
        width = raster.width
    pixel_bytes = _pixel_bytes(raster) + 1
    needed = 1.25 * min(width, raster.width) * height * pixel_bytes
    return rasterio.Env(GDAL_CACHEMAX=int(np.clip(needed, *CACHE_BYTES)))


class Colours:
    """Reads windows of a raster as RGB, with one stretch for all of them."""

    def __init__(self, raster: DatasetReader, options: SceneOptions) -> None:
        self.raster = raster
        self.bands = choose_bands(raster, options.bands)
        first = self.bands[0] - 1
        self.nodata = options.nodata
        flags = {flag for band in self.bands for flag in raster.mask_flag_enums[band - 1]}
        self.has_mask = flags != {MaskFlags.all_valid}
        self.mask_hides_pixels = MaskFlags.nodata not in flags
        self.palette = self.limits = None
        if raster.colorinterp[first] == ColorInterp.palette:
            self.palette = np.array(list(raster.colormap(first + 1).values()), np.uint8)[:, :3]
        elif options.value_range:
            self.limits = np.tile(np.array(options.value_range)[:, None], len(self.bands))
        elif raster.dtypes[first] != "uint8":
            self.limits = stretch_limits(self._sample())
        elif bits := raster.tags(first + 1, "IMAGE_STRUCTURE").get("NBITS"):
            # GDAL leaves values of fewer bits as they are, where mmdet's reader widens them.
            self.limits = np.tile([[0.0], [2 ** int(bits) - 1]], len(self.bands))

    def read(self, window: RasterWindow, size: tuple[int, int]) -> Pixels | None:
        """The window, averaged down to `size` (width, height); None if it is all nodata."""
        # The mean of palette indices, or with a fill value that GDAL does not know, means nothing.
        averaged = self.palette is None and self.nodata is None
        resampling = Resampling.average if averaged else Resampling.nearest
        values, valid = self._values(window, size, resampling)
        if not valid.any():
            return None
        if self.palette is not None:
            return self.palette.take(values[0], axis=0, mode="clip") * valid[..., None]
        if self.limits is not None:
            values = stretch(values, self.limits) * valid
        elif self.has_mask and self.mask_hides_pixels:
            # A nodata value stays as it is in 8 bits: 255 is also the colour of an aircraft.
            values *= valid
        return cv2.merge(list(values) * (3 // len(values)))

    def _values(
        self, window: RasterWindow, size: tuple[int, int], resampling: Resampling
    ) -> tuple[NDArray, NDArray[np.bool_]]:
        request = dict(window=window, out_shape=(len(self.bands), *size[::-1]))
        values = self.raster.read(self.bands, resampling=resampling, **request)
        valid = np.ones(values.shape[1:], bool)
        if self.has_mask:
            masks = self.raster.read_masks(self.bands, resampling=resampling, **request)
            # One band of a real 8-bit pixel often equals the nodata value by chance.
            valid = masks.any(axis=0) if values.dtype == np.uint8 else masks.all(axis=0)
        elif self.nodata is None and self.palette is None:
            # Most scenes with a collar fill it with zeros without saying so.
            valid = values.any(axis=0)
        if self.nodata is not None:
            valid &= (values != self.nodata).any(axis=0)
        if values.dtype.kind == "f":
            valid &= np.isfinite(values).all(axis=0)
        return values, valid

    def _sample(self) -> NDArray:
        width, height = self.raster.width, self.raster.height
        step = math.ceil(math.sqrt(width * height) / SAMPLE_SIDE)
        block_height, block_width = self.raster.block_shapes[0]
        # Pieces of whole blocks that fit the cache, so that no block is decoded twice.
        columns = width if self.raster.driver != "GTiff" else max(block_width, 1024)
        rows = max(block_height, 1024 if columns < width else 64)
        pieces = []
        for y in range(0, height, rows):
            for x in range(0, width, columns):
                window = RasterWindow(x, y, min(columns, width - x), min(rows, height - y))
                size = math.ceil(window.width / step), math.ceil(window.height / step)
                values, valid = self._values(window, size, Resampling.nearest)
                pieces.append(values[:, valid])
        return np.concatenate(pieces, axis=1)


class Resampled:
    """A raster with `scale` (along x and y) of these pixels to each of its own."""

    def __init__(self, colours: Colours, scale: NDArray[np.float64]) -> None:
        self.colours = colours
        self.raster_size = np.array([colours.raster.width, colours.raster.height])
        self.size = np.maximum(np.round(self.raster_size * scale), 1).astype(int)
        self.scale = self.size / self.raster_size

    def read(self, window: Window) -> Pixels | None:
        start, stop = np.reshape(window, (2, 2))
        size = stop - start
        if (self.scale == 1).all():
            return self.colours.read(RasterWindow(*start, *size), tuple(size))
        # GDAL averages by a whole factor, using overviews if there are any. OpenCV does the rest,
        # bilinearly as in training. A pixel of margin gives its kernel real neighbours.
        factor = np.maximum(1 // self.scale, 1)
        first = np.maximum((start / self.scale // factor - 1) * factor, 0).astype(int)
        last = np.minimum((stop / self.scale // factor + 2) * factor, self.raster_size).astype(int)
        read_size = np.ceil((last - first) / factor).astype(int)
        pixels = self.colours.read(RasterWindow(*first, *(last - first)), tuple(read_size))
        if pixels is None:
            return None
        reduction = read_size / (last - first)
        offset = ((start + 0.5) / self.scale - first) * reduction - 0.5
        warped: NDArray = cv2.warpAffine(
            pixels,
            np.column_stack([np.diag(reduction / self.scale), offset]),
            size.tolist(),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return warped
