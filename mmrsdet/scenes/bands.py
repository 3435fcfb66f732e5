"""From a raster's bands and values to the 8-bit RGB that a model was trained on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from mmrsdet.errors import InputError

PERCENTILES = (1, 99)
COLOURS = ("red", "green", "blue")


def choose_bands(raster: DatasetReader, wanted: Sequence[int] | None) -> list[int]:
    """One grey band or red, green and blue, counted from 1."""
    kinds = dict(zip(raster.indexes, raster.colorinterp, strict=True))
    bands = [band for band, kind in kinds.items() if kind != ColorInterp.alpha]
    # One band leaves no choice, so --bands can serve a folder that holds panchromatic files too.
    if len(bands) == 1:
        return bands
    if wanted:
        if not set(wanted) <= set(kinds):
            raise InputError(f"--bands names a band that it lacks; it has {_list_bands(raster)}")
        return list(wanted)
    interpretations = [kind.name for kind in kinds.values()]
    descriptions = [(text or "").strip().lower() for text in raster.descriptions]
    # Descriptions come first: GDAL marks any three 8-bit bands as RGB without being told to.
    for names in (descriptions, interpretations):
        if all(names.count(colour) == 1 for colour in COLOURS):
            return [names.index(colour) + 1 for colour in COLOURS]
    # GDAL leaves three 16-bit bands unmarked, and every GIS shows them in this order.
    if len(bands) == 3 and not set(COLOURS) & {*descriptions, *interpretations}:
        return bands
    raise InputError(
        f"it does not say which bands are red, green and blue; it has {_list_bands(raster)}. "
        "Choose with --bands, such as --bands 3 2 1"
    )


def _list_bands(raster: DatasetReader) -> str:
    bands = zip(raster.indexes, raster.descriptions, raster.colorinterp, strict=True)
    return ", ".join(f"{band} ({text or kind.name})" for band, text, kind in bands) or "no bands"


def stretch_limits(sample: NDArray) -> NDArray[np.float64]:
    """The black and the white value of each band, [2, bands], from valid pixels [bands, n]."""
    if not sample.size:
        return np.tile([[0.0], [1.0]], len(sample))
    sample = sample.astype(np.float64)
    limits = np.percentile(sample, PERCENTILES, axis=1)
    # A few objects on an even background lie wholly outside the percentiles.
    flat = limits[0] == limits[1]
    limits[:, flat] = sample[flat].min(axis=1), sample[flat].max(axis=1)
    limits[1, limits[0] == limits[1]] += 1
    return limits


def stretch(values: NDArray, limits: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Map [bands, height, width] linearly so that `limits` become 0 and 255."""
    black, white = limits.astype(np.result_type(values, np.float32))[:, :, None, None]
    # Fill values overflow or are NaN here; the caller blanks them.
    with np.errstate(all="ignore"):
        shown = values - black
        shown *= 255 / (white - black)
        shown += 0.5
        return shown.clip(0, 255, out=shown).astype(np.uint8)
