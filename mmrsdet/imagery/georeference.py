"""Where a raster's pixels lie on the ground."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rasterio import warp
from rasterio._err import CPLE_BaseError, CPLE_NotSupportedError
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.io import DatasetReader
from rasterio.transform import xy

from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.imagery.headers import is_plain, turn_of
from mmrsdet.imagery.whole import opened

WGS84 = "EPSG:4326"
EARTH_CENTRED = "EPSG:4978"
# Control points beyond this latitude, over this many degrees of longitude, lie around a pole.
POLAR_LATITUDE, POLAR_SPREAD = 70, 45

# [..., 2] as x, y.
Points = NDArray[np.float64]


class Footprint(NamedTuple):
    # [4, 2], in order around the upright image from its top left. Longitudes may go on past 180.
    corners: Points
    crs: CRS


def footprint(file: StrPath) -> Footprint | None:
    """The ground that an image covers; None if it has no CRS."""
    if is_plain(file):
        return None
    with opened(file) as raster:
        size = turn_of(file).size(raster.width, raster.height)
        corners, crs = locate(raster, np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]]) * size)
    return None if crs is None else Footprint(corners, crs)


def locate(raster: DatasetReader, pixels: Points) -> tuple[Points, CRS | None]:
    """Map coordinates and their CRS. Without a georeference, the pixels themselves and None.

    `pixels` are outlines, [..., n, 2], in the upright image. None is torn by the antimeridian.
    """
    points, crs = raster.gcps if raster.transform.is_identity else ([], raster.crs)
    if raster.transform.is_identity and not points:
        if not raster.rpcs:
            return pixels, None
        crs = CRS.from_string(WGS84)
    if not pixels.size:
        return pixels, crs or None
    # A georeference describes the pixels as they are stored.
    turn = turn_of(raster.name)
    back = turn.inverse.matrix(*turn.size(raster.width, raster.height))
    stored = pixels @ back[:2, :2].T + back[:2, 2]
    if not raster.transform.is_identity:
        return _through(raster.transform, stored), crs or None
    if points:
        return _by_control_points(points, crs or None, stored), crs or None
    return _wrapped(_through(raster.rpcs, stored, raster.rpcs.height_off), 360), crs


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
    centre = np.array(turn_of(raster.name).size(raster.width, raster.height)) / 2
    points = to_wgs84(*locate(raster, centre + np.array([[0, 0], [1, 0], [0, 1]])))
    if points is None:
        return None
    in_space = np.array(warp.transform(WGS84, EARTH_CENTRED, *points.T, [0, 0, 0]))
    return np.linalg.norm(in_space[:, 1:] - in_space[:, :1], axis=0)


def _through(mapping: object, pixels: Points, height: float = 0.0) -> Points:
    columns, rows = pixels.reshape(-1, 2).T
    located = xy(mapping, rows, columns, zs=np.full(len(rows), height), offset="ul")
    return np.stack(located, axis=-1).reshape(pixels.shape)


def _by_control_points(points: list[GroundControlPoint], crs: CRS | None, pixels: Points) -> Points:
    """GDAL fits a polynomial to the points, which cannot follow a jump in their coordinates."""
    grid = np.array([(point.col, point.row) for point in points])
    places = np.array([(point.x, point.y) for point in points])

    def fitted(to: Points) -> Points:
        pairs = zip(grid.tolist(), to.tolist(), strict=True)
        return _through([GroundControlPoint(y, x, *place) for (x, y), place in pairs], pixels)

    if crs is None or not (period := _period(crs)):
        return fitted(places)
    joined = _joined(places, period)
    if period == 360 and (polar := _polar_crs(joined)):
        flat = fitted(_transformed(places, WGS84, polar))
        return _wrapped(_transformed(flat, polar, WGS84), period)
    # A map of the whole world also has points at both ends, and they are far apart.
    if _distortion(grid, joined) < _distortion(grid, places):
        return _wrapped(fitted(joined), period)
    return fitted(places)


def _period(crs: CRS) -> float:
    """The change in x once around the globe; 0 for a CRS that has no seam at the antimeridian."""
    if crs.is_geographic:
        return round(math.tau / crs.units_factor[1], 6)
    try:
        (west, east), _ = warp.transform(WGS84, crs, [-180, 180], [0, 0])
    except CPLE_BaseError:
        return 0
    return east - west if 1e6 < east - west < math.inf else 0


def _polar_crs(degrees: Points) -> str | None:
    longitude, latitude = degrees.T
    if np.ptp(longitude) < POLAR_SPREAD or np.abs(latitude).min() < POLAR_LATITUDE:
        return None
    return f"+proj=stere +lat_0={math.copysign(90, latitude[0])} +datum=WGS84"


def _transformed(points: Points, source: str, target: str) -> Points:
    moved = warp.transform(source, target, *points.reshape(-1, 2).T)
    return np.stack(moved, axis=-1).reshape(points.shape)


def _distortion(grid: Points, places: Points) -> float:
    """How many times as long as wide a pixel is, under the best affine map to these places."""
    matrix = np.linalg.lstsq(grid - grid.mean(axis=0), places - places.mean(axis=0), rcond=None)[0]
    return float(np.linalg.cond(matrix))


def _joined(outlines: Points, period: float) -> Points:
    """Each point of an outline within half a period of its first."""
    turns = np.round((outlines[..., :1] - outlines[..., :1, :1]) / period)
    return outlines - turns * [period, 0]


def _wrapped(outlines: Points, period: float) -> Points:
    """Each outline in one piece, which begins within half a period of 0."""
    outlines = _joined(outlines, period)
    turns = np.floor(outlines[..., :1].min(axis=-2, keepdims=True) / period + 0.5)
    return outlines - turns * [period, 0]
