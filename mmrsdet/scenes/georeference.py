"""Where a raster's pixels lie on the ground."""

import numpy as np
from numpy.typing import NDArray
from rasterio import warp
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


def is_on_earth(crs: CRS | None) -> bool:
    """False too for a site grid, which no transformation ties to the globe."""
    return crs is not None and (crs.is_geographic or crs.is_projected)


def to_wgs84(points: Points, crs: CRS) -> Points:
    """Longitude, from -180 to 180, and latitude."""
    longitude, latitude = np.array(warp.transform(crs, WGS84, *points.reshape(-1, 2).T))
    if not (np.isfinite(longitude).all() and (np.abs(latitude) <= 90).all()):
        raise InputError("its coordinates lie outside its CRS; correct the file's georeference")
    longitude -= 360 * np.round(longitude / 360)
    return np.stack([longitude, latitude], axis=-1).reshape(points.shape)


def metres_per_pixel(raster: DatasetReader) -> NDArray[np.float64]:
    """The ground length of a step along a row and down a column, at the scene's centre.

    Measured on the ellipsoid, as a CRS's units may be degrees, feet or Mercator's long metres.
    """
    centre = np.array([raster.width, raster.height]) / 2
    points, crs = locate(raster, centre + np.array([[0, 0], [1, 0], [0, 1]]))
    if not is_on_earth(crs):
        raise InputError("--gsd needs a georeference, and it has none; give --scale instead")
    in_space = np.array(warp.transform(WGS84, EARTH_CENTRED, *to_wgs84(points, crs).T, [0, 0, 0]))
    return np.linalg.norm(in_space[:, 1:] - in_space[:, :1], axis=0)
