"""Whole images, as upright 8-bit pixels. A file that cannot be read raises InputError."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.io import DatasetReader

from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.imagery.bands import choose_bands, data_bands, swap_red_and_blue
from mmrsdet.imagery.colours import Colours, Pixels, Window
from mmrsdet.imagery.headers import MAX_PIXELS, image_size, is_plain, refuse_too_many_pixels
from mmrsdet.imagery.raster import READ_ERRORS, block_cache, open_raster, reason_for
from mmrsdet.imagery.rendering import Rendering
from mmrsdet.imagery.resampled import Resampled

AS_IT_IS = Rendering()
# A JPEG can be decoded at a part of its size, for less.
_REDUCED = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
}


def read_bgr(file: StrPath, rendering: Rendering = AS_IT_IS) -> NDArray:
    """Read a whole image as a model sees it: upright, with 8-bit values, [height, width, bands].

    The bands are in the order of OpenCV and mmdet: blue, green, red, and then any further ones.
    A file that cannot be read raises `InputError`.
    """
    if not rendering.alters_plain_files and (pixels := _decode_plain(file)) is not None:
        return pixels
    with opened(file, rendering) as raster:
        refuse_too_many_pixels("it", raster.width, raster.height)
        return swap_red_and_blue(Resampled(Colours(raster, rendering)).whole())


def read_rgb(file: StrPath, rendering: Rendering = AS_IT_IS) -> Pixels:
    return swap_red_and_blue(read_bgr(file, rendering))


def small_copy(
    file: StrPath, longest_side: int, rendering: Rendering = AS_IT_IS, region: Window | None = None
) -> NDArray:
    """RGB, averaged down so that no side is over `longest_side`. Any size of scene will do.

    It is for looking at: where nothing says which bands are the colours, it shows the first.
    """
    size = image_size(file) or (1, 1)
    if size[0] * size[1] <= MAX_PIXELS and not region and not rendering.alters_plain_files:
        # Twice the size is left for the averaging.
        factors = [n for n in _REDUCED if max(size) >= 2 * n * longest_side]
        is_jpeg = str(file).lower().endswith((".jpg", ".jpeg"))
        flags = _REDUCED[factors[0]] if factors and is_jpeg else cv2.IMREAD_COLOR
        if (pixels := _decode_plain(file, flags)) is not None:
            return cv2.cvtColor(_shrunk(pixels, size, longest_side), cv2.COLOR_BGR2RGB)
    with opened(file, rendering) as raster, block_cache(raster, np.array([raster.width, 1024])):
        colours = _any_colours(raster, rendering)
        size = (region[2] - region[0], region[3] - region[1]) if region else colours.size.tolist()
        # GDAL averages by a whole factor, and leaves the rest to OpenCV.
        factor = max(max(size) // min(8 * longest_side, max(longest_side, 2048)), 1)
        pixels = Resampled(colours, 1 / factor, region).whole()[..., :3]
        return _shrunk(pixels, size, longest_side)


def small_grey(file: StrPath, longest_side: int) -> NDArray:
    return cv2.cvtColor(small_copy(file, longest_side), cv2.COLOR_RGB2GRAY)


def is_intact(file: StrPath) -> bool:
    """Whether every pixel can be decoded. Too large a JPEG or PNG raises InputError."""
    with suppress(OSError):
        if is_plain(file):
            refuse_too_many_pixels(file, *image_size(file) or (0, 0))
    try:
        # A JPEG is read to its end even when only an eighth of its size is asked for.
        is_jpeg = str(file).lower().endswith((".jpg", ".jpeg"))
        flags = cv2.IMREAD_REDUCED_GRAYSCALE_8 if is_jpeg else cv2.IMREAD_GRAYSCALE
        if _decode_plain(file, flags) is None:
            with opened(file) as raster, block_cache(raster, np.ones(2)):
                for _, window in raster.block_windows(1):
                    raster.read(window=window)
    except InputError:
        return False
    return True


@contextmanager
def opened(file: StrPath, rendering: Rendering = AS_IT_IS) -> Iterator[DatasetReader]:
    with faults_named(file), open_raster(file, rendering.allow_remote) as raster:
        yield raster


@contextmanager
def faults_named(file: StrPath) -> Iterator[None]:
    """Whatever goes wrong in reading becomes an InputError that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    except UnicodeError as error:
        raise InputError(
            f"{file}: its name or metadata is not UTF-8; rename it, or save it again"
        ) from error
    except READ_ERRORS as error:
        raise InputError(
            f"{file} cannot be read as an image ({reason_for(error)}); copy it again, or remove it"
        ) from error


def _decode_plain(file: StrPath, flags: int = cv2.IMREAD_COLOR) -> NDArray | None:
    """OpenCV gives the same pixels as `Colours`, and sooner. None for any other file."""
    try:
        if not is_plain(file):
            return None
        refuse_too_many_pixels(file, *image_size(file) or (0, 0))
        return cv2.imdecode(np.fromfile(file, np.uint8), flags)
    except (cv2.error, OSError):
        return None


def _any_colours(raster: DatasetReader, rendering: Rendering) -> Colours:
    try:
        return Colours(raster, rendering)
    except InputError:
        bands = data_bands(raster)
        first = choose_bands(raster, bands[:3] if len(bands) > 2 else bands[:1])
        return Colours(raster, Rendering(first))


def _shrunk(pixels: NDArray, full_size: tuple[int, ...], longest_side: int) -> NDArray:
    scale = min(longest_side / max(full_size), 1)
    size = [max(round(side * scale), 1) for side in full_size]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
