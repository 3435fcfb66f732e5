"""Which of a raster's bands are shown as red, green and blue. Bands count from 1."""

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
    """One grey band, or red, green and blue."""
    bands = data_bands(raster)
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


def _band_names(raster: DatasetReader) -> tuple[list[str], list[str]]:
    descriptions = [(text or "").strip().lower() for text in raster.descriptions]
    return descriptions, [kind.name for kind in raster.colorinterp]


def _list_bands(raster: DatasetReader) -> str:
    bands = zip(raster.indexes, raster.descriptions, raster.colorinterp, strict=True)
    return ", ".join(f"{band} ({text or kind.name})" for band, text, kind in bands) or "no bands"
