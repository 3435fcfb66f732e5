"""Opening a file with GDAL, within limits."""

import io
import math
import shutil
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
import rasterio.shutil
from numpy.typing import NDArray
from PIL.BmpImagePlugin import BmpImageFile
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.imagery.headers import is_newer_bmp, refuse_too_many_pixels, turn_of
from mmrsdet.imagery.sources import sidecars, source_files

DRIVERS = ("GTiff", "VRT", "JP2OpenJPEG", "JPEG", "PNG", "BMP", "WEBP", "GIF")
CACHE_BYTES = (32 << 20, 1 << 30)
MAX_BLOCK_BYTES = 2 << 30
# What reading a bad file raises. GDAL takes only names and metadata that are valid UTF-8.
READ_ERRORS = (InputError, OSError, UnicodeError, RasterioError, CPLE_BaseError)

# They are global, so two threads would undo each other's.
_WARNING_FILTERS = threading.Lock()


@contextmanager
def open_raster(path: StrPath, allow_remote: bool = False) -> Iterator[DatasetReader]:
    with reading(), checked_raster(path, allow_remote) as raster:
        yield raster


def reading(**settings: object) -> rasterio.Env:
    # GDAL's shortcut for small PNGs does not notice that a file is truncated.
    return rasterio.Env(GDAL_PNG_WHOLE_IMAGE_OPTIM=False, **settings)


def checked_raster(path: StrPath, allow_remote: bool = False) -> DatasetReader:
    """For a caller that keeps it open, and reads it under `reading`."""
    path = Path(path)
    source_files(path, allow_remote)
    with _WARNING_FILTERS, warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        if is_newer_bmp(path):
            raster = rasterio.open(_as_tiff(path))
        else:
            raster = DatasetReader(path.absolute(), driver=list(DRIVERS))
    if any(dtype.startswith("complex") for dtype in raster.dtypes):
        fault = "it holds complex numbers; convert it to amplitude first"
    elif any(math.prod(s) * _pixel_bytes(raster) > MAX_BLOCK_BYTES for s in raster.block_shapes):
        fault = (
            f"its blocks are over {MAX_BLOCK_BYTES >> 30} GiB, and each is read whole; "
            "tile it with gdal_translate -co TILED=YES"
        )
    else:
        return raster
    raster.close()
    raise InputError(fault)


def _as_tiff(bmp: Path) -> io.BytesIO:
    """With the georeference and mask that the files beside it give."""
    with TemporaryDirectory() as folder:
        try:
            with BmpImageFile(bmp) as image:
                refuse_too_many_pixels("it", *image.size)
                # Under its old name, from which GDAL makes those of its sidecars.
                image.save(Path(folder, bmp.name), "TIFF")
        except (SyntaxError, ValueError) as error:
            raise OSError(error) from error
        for sidecar in sidecars(bmp):
            shutil.copy(sidecar, folder)
        rasterio.shutil.copy(Path(folder, bmp.name), whole := Path(folder, "all"), driver="GTiff")
        return io.BytesIO(whole.read_bytes())


def files_of(path: StrPath, allow_remote: bool = False) -> Iterator[StrPath]:
    """Every local file that reading `path` takes: itself, its sources, and their sidecars."""
    yield path
    # A raster that cannot be opened is reported when its turn comes.
    with suppress(*READ_ERRORS):
        for source in source_files(Path(path), allow_remote=True):
            yield from (source, *sidecars(source))
            # Only GDAL knows them all: overviews, RPCs and each vendor's metadata.
            with suppress(*READ_ERRORS), open_raster(source, allow_remote) as raster:
                yield from raster.files


def reason_for(error: BaseException) -> str:
    """The message of one of `READ_ERRORS`. rasterio's only points to GDAL's, which it chains."""
    while isinstance(error, RasterioError) and error.__cause__:
        error = error.__cause__
    return str(error)


def _pixel_bytes(raster: DatasetReader) -> int:
    return sum(np.dtype(dtype).itemsize for dtype in raster.dtypes)


def block_cache(raster: DatasetReader, tile: NDArray) -> rasterio.Env:
    """Limit GDAL's cache, by default 5% of the memory, to the blocks under a tile of this size.

    Where the blocks are whole rows, they would otherwise be decoded again for every tile.
    """
    turn = turn_of(raster.name)
    width, height = np.add(turn.size(*tile), 2 * np.array(raster.block_shapes[0][::-1]))
    if any(turn):
        # Tiles then do not come in the order in which the file is stored.
        width, height = raster.width, raster.height
    if raster.driver == "VRT":
        # Its own blocks say nothing of its sources'.
        width = raster.width
    pixel_bytes = _pixel_bytes(raster) + 1
    needed = 1.25 * min(width, raster.width) * height * pixel_bytes
    return rasterio.Env(GDAL_CACHEMAX=int(np.clip(needed, *CACHE_BYTES)))
