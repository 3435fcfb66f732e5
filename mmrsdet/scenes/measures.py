"""The size and direction of oriented boxes, on the ground and in the image."""

import numpy as np
from numpy.typing import NDArray
from rasterio import warp

from mmrsdet.geometry import Oriented, Shapes
from mmrsdet.imagery.georeference import EARTH_CENTRED, WGS84, Points

ON_GROUND = ("length_m", "width_m", "heading")
IN_IMAGE = ("x_centre", "y_centre", "length_px", "width_px", "angle")


def on_ground(outlines: Points) -> list[NDArray[np.float64]]:
    """From corners as longitude and latitude: metres, metres, and degrees from true north.

    Measured on the ellipsoid, as a CRS may stretch lengths and its grid need not point north. A
    box has no bow, so the heading is that of its long axis: clockwise, from 0 up to 180.
    """
    if not len(outlines):
        return list(np.empty((3, 0)))
    longitude, latitude = outlines[:, :4].reshape(-1, 2).T
    in_space = warp.transform(WGS84, EARTH_CENTRED, longitude, latitude, 0 * longitude)
    a, b, c, d = np.transpose(in_space).reshape(-1, 4, 3).swapaxes(0, 1)
    # Between the middles of opposite sides.
    first, second = (b + c - a - d) / 2, (c + d - a - b) / 2
    lengths = np.linalg.norm([first, second], axis=2)
    axis, length = np.where((lengths[0] >= lengths[1])[:, None], first, second), lengths.max(axis=0)
    width = np.linalg.norm(np.cross(first, second), axis=1) / length.clip(1e-12)
    longitude, latitude = np.radians(centres(outlines)).T
    outwards = axis[:, 0] * np.cos(longitude) + axis[:, 1] * np.sin(longitude)
    east = axis[:, 1] * np.cos(longitude) - axis[:, 0] * np.sin(longitude)
    north = axis[:, 2] * np.cos(latitude) - outwards * np.sin(latitude)
    return [length.round(3), width.round(3), _half_turn(np.degrees(np.arctan2(east, north)))]


def in_image(shapes: Shapes) -> list[NDArray[np.float64]]:
    """Pixels, and the long axis in degrees clockwise from the rows, from -90 up to 90."""
    rectangles = Oriented.around(shapes.outlines)
    angle = _half_turn(np.degrees(rectangles.angle) + 90) - 90
    return [*rectangles.numbers[:, :4].round(2).T, angle.round(2)]


def centres(outlines: Points) -> Points:
    """The mean of the corners on a sphere, which knows no antimeridian and no pole."""
    longitude, latitude = np.radians(outlines[:, :4]).transpose(2, 0, 1)
    across, up = (np.cos(latitude) * np.exp(1j * longitude)).sum(1), np.sin(latitude).sum(1)
    return np.degrees(np.column_stack([np.angle(across), np.arctan2(up, np.abs(across))]))


def _half_turn(degrees: NDArray[np.float64]) -> NDArray[np.float64]:
    """Rounded first, so that nothing rounds up to 180."""
    return (degrees.round(2) % 180).round(2)
