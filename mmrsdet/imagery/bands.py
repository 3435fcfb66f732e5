"""Which of a raster's bands are shown as red, green and blue. Bands count from 1."""

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from mmrsdet.errors import InputError

Bands = tuple[int, ...]

COLOURS = ("red", "green", "blue")


def data_bands(raster: DatasetReader) -> Bands:
    """All but the transparency."""
    kinds = zip(raster.indexes, raster.colorinterp, strict=True)
    return tuple(band for band, kind in kinds if kind != ColorInterp.alpha)


def named_bands(raster: DatasetReader) -> Bands | None:
    """Red, green and blue, if the file says which they are."""
    # Descriptions come first: GDAL marks any three 8-bit bands as RGB without being told to.
    for names in _band_names(raster):
        if all(names.count(colour) == 1 for colour in COLOURS):
            return tuple(names.index(colour) + 1 for colour in COLOURS)
    return None


def choose_bands(raster: DatasetReader, wanted: Bands | None) -> Bands:
    """One grey band, or red, green and blue, and any further ones that are wanted."""
    bands = data_bands(raster)
    if wanted and len(wanted) > 3 and max(wanted) > raster.count:
        raise InputError(
            f"the model takes the bands {' '.join(map(str, wanted))}, and it has only "
            f"{_list_bands(raster)}"
        )
    # One band leaves no choice, so --bands can serve a folder that holds panchromatic files too.
    if len(bands) == 1:
        return bands
    if wanted:
        if not set(wanted) <= set(raster.indexes):
            raise InputError(f"--bands names a band that it lacks; it has {_list_bands(raster)}")
        return wanted
    if named := named_bands(raster):
        return named
    # GDAL leaves three 16-bit bands unmarked, and every GIS shows them in this order.
    if len(bands) == 3 and set(COLOURS).isdisjoint(set().union(*_band_names(raster))):
        return bands
    raise InputError(
        f"it does not say which bands are red, green and blue; it has {_list_bands(raster)}. "
        "Choose with --bands, such as --bands 3 2 1 (in a config, give the dataset bands=[3, 2, 1])"
    )


def all_bands(raster: DatasetReader) -> Bands:
    """Red, green and blue first if the file names them, and then the others in their order."""
    bands = data_bands(raster)
    # Unless it is told otherwise, GDAL calls the fourth of four 8-bit bands alpha, be it infrared.
    if (len(bands), raster.count) == (3, 4):
        [alpha] = set(raster.indexes) - set(bands)
        values = raster.read(alpha, out_shape=(min(raster.height, 32), min(raster.width, 32)))
        if np.isin(values, (0, 255, 65535)).mean() < 0.5:
            bands = raster.indexes
    first = named_bands(raster) or ()
    return (*first, *(band for band in bands if band not in first))


def swap_red_and_blue(pixels: NDArray) -> NDArray:
    """Between our order and mmdet's. Further bands stay where they are."""
    if pixels.shape[2] == 3:
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return pixels.take([2, 1, 0, *range(3, pixels.shape[2])], axis=2)


def _band_names(raster: DatasetReader) -> tuple[list[str], list[str]]:
    descriptions = [(text or "").strip().lower() for text in raster.descriptions]
    return descriptions, [kind.name for kind in raster.colorinterp]


def _list_bands(raster: DatasetReader) -> str:
    bands = zip(raster.indexes, raster.descriptions, raster.colorinterp, strict=True)
    return ", ".join(f"{band} ({text or kind.name})" for band, text, kind in bands) or "no bands"
