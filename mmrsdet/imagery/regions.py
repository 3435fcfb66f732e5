"""A part of a raster that counts as one image, read in windows from a file that stays open."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from rasterio import Affine
from rasterio.features import geometry_mask

from mmrsdet.imagery.colours import Colours, Patch, Window
from mmrsdet.imagery.raster import checked_raster, reading
from mmrsdet.imagery.rendering import Rendering
from mmrsdet.imagery.resampled import Resampled
from mmrsdet.imagery.whole import faults_named

# For each process. A PNG cannot be entered in the middle, and is decoded once if it fits.
CACHE_BYTES = 512 << 20
MOST_OPEN = 16
# A JPEG that is open is held decoded.
MOST_JPEG_PIXELS = 150_000_000

_open: dict[tuple[object, ...], Colours] = {}


@dataclass(frozen=True)
class Region:
    file: str
    # In the upright file's pixels.
    bounds: Window
    # What brings it to a model's ground resolution, along x and y.
    scale: tuple[float, float] = (1.0, 1.0)
    # The ground that has been labelled, in the file's pixels from the region's corner. None: all.
    labelled: shapely.Geometry | None = None

    @property
    def extent(self) -> NDArray[np.int64]:
        return np.subtract(self.bounds[2:], self.bounds[:2])

    @property
    def size(self) -> NDArray[np.int64]:
        """Width and height at `scale`."""
        return np.maximum(np.round(self.extent * self.scale), 1).astype(np.int64)


class RegionImage(Resampled):
    """Ground that nobody has labelled is shown as nodata, so that it is not taken for empty."""

    def __init__(self, colours: Colours, region: Region, scale: ArrayLike = 1.0) -> None:
        super().__init__(colours, np.multiply(region.scale, scale), region.bounds)
        self.labelled = region.labelled
        shapely.prepare(self.labelled)

    def read(self, window: Window) -> Patch | None:
        bounds = np.divide(window, np.tile(self.scale, 2))
        if self.labelled is None or self.labelled.contains(shapely.box(*bounds)):
            return super().read(window)
        part = shapely.clip_by_rect(self.labelled, *bounds)
        if not part.area or (patch := super().read(window)) is None:
            return None
        place = Affine(1 / self.scale[0], 0, bounds[0], 0, 1 / self.scale[1], bounds[1])
        inside = geometry_mask([part], patch.pixels.shape[:2], place, invert=True)
        ground = inside if patch.ground is None else inside & patch.ground
        return Patch(patch.pixels * inside[..., None], ground)


@contextmanager
def open_region(region: Region, rendering: Rendering, scale: float = 1.0) -> Iterator[RegionImage]:
    """For one thread at a time. The next window of the file costs no opening and no sampling."""
    with faults_named(region.file), reading(GDAL_CACHEMAX=CACHE_BYTES):
        # A forked worker must not share its parent's place in the file.
        key = os.getpid(), region.file, os.stat(region.file).st_mtime_ns, rendering
        colours = _open.pop(key, None) or Colours(checked_raster(region.file), rendering)
        _open[key] = colours
        while len(_open) > 1 and (len(_open) > MOST_OPEN or _jpeg_pixels() > MOST_JPEG_PIXELS):
            _open.pop(next(iter(_open))).raster.close()
        yield RegionImage(colours, region, scale)


def _jpeg_pixels() -> int:
    return sum(math.prod(each.size) for each in _open.values() if each.raster.driver == "JPEG")
