"""Where a raster's pixels lie on the ground."""

import numpy as np
from numpy.typing import NDArray
from rasterio import warp
from rasterio._err import CPLE_NotSupportedError
from rasterio.crs import CRS
from rasterio.io import DatasetReader
from rasterio.transform import xy

from mmrsdet.errors import InputError
from mmrsdet.scenes.detector import Corners

WGS84 = "EPSG:4326"
EARTH_CENTRED = "EPSG:4978"

# [..., 2] as x, y.
Points = NDArray[np.float64]


def rings_of(boxes: Corners) -> Points:
    """The closed outline of each box, [n, 5, 2]."""
    return boxes[:, [0, 1, 2, 1, 2, 3, 0, 3, 0, 1]].reshape(-1, 5, 2)


def locate(raster: DatasetReader, pixels: Points) -> tuple[Points, CRS | None]:
    """Map coordinates and their CRS. Without a georeference, the pixels themselves and None."""
    mapping, crs, height = raster.transform, raster.crs, 0.0
    if mapping.is_identity:
        crs = None
        if raster.gcps[0]:
            mapping, crs = raster.gcps
        elif raster.rpcs:
            mapping, crs, height = raster.rpcs, CRS.from_string(WGS84), raster.rpcs.height_off
    if not pixels.size:
        return pixels, crs or None
    columns, rows = pixels.reshape(-1, 2).T
    located = xy(mapping, rows, columns, zs=np.full(len(rows), height), offset="ul")
    return np.stack(located, axis=-1).reshape(pixels.shape), crs or None


def to_wgs84(points: Points, crs: CRS | None) -> Points | None:
    """Longitude, from -180 to 180, and latitude. None if nothing ties the CRS to the Earth."""
    if crs is None:
        return None
    try:
        longitude, latitude = np.array(warp.transform(crs, WGS84, *points.reshape(-1, 2).T))
    except CPLE_NotSupportedError:
        # A site grid, or another planet.
        return None
    if not (np.isfinite(longitude).all() and (np.abs(latitude) <= 90).all()):
        raise InputError("its coordinates lie outside its CRS; correct the file's georeference")
    longitude -= 360 * np.round(longitude / 360)
    return np.stack([longitude, latitude], axis=-1).reshape(points.shape)


def metres_per_pixel(raster: DatasetReader) -> NDArray[np.float64] | None:
    """The ground length of a step along a row and down a column, at the scene's centre.

    Measured on the ellipsoid, as a CRS's units may be degrees, feet or Mercator's long metres.
    None if the scene has no place on the Earth.
    """
    centre = np.array([raster.width, raster.height]) / 2
    points = to_wgs84(*locate(raster, centre + np.array([[0, 0], [1, 0], [0, 1]])))
    if points is None:
        return None
    in_space = np.array(warp.transform(WGS84, EARTH_CENTRED, *points.T, [0, 0, 0]))
    return np.linalg.norm(in_space[:, 1:] - in_space[:, :1], axis=0)
