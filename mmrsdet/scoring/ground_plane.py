"""Features of GIS layers on one plane, and how a scene's pixels lie on it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS

from mmrsdet.annotations.gis_layers import Layer, reprojected
from mmrsdet.errors import InputError
from mmrsdet.geometry import Oriented, Quadrilaterals
from mmrsdet.geometry.oriented import rectangles_along
from mmrsdet.geometry.shapes import Floats, into_axes

Features = NDArray[np.object_]

# A scene's upright boxes stay this close to one direction, however far they are reprojected.
_ALIGNED = np.radians(2)
_MOST = 0.9


class Grid(NamedTuple):
    """A scene's pixels. What the layer does not tell is north up, and a pixel a unit."""

    angle: float = 0.0
    pixel: float = 1.0
    has_oriented_boxes: bool = False


def on_one_plane(layers: Sequence[Layer]) -> list[Layer]:
    """Stereographic around the first feature, which keeps angles and has no seam nearby."""
    placed = [layer for layer in layers if layer.crs is not None]
    if not placed:
        # A GIS shows an image with no georeference below its x axis, and `detect` counts downwards.
        below = [shapely.get_coordinates(layer.shapes)[:, 1].sum() < 0 for layer in layers]
        return [
            replace(layer, shapes=shapely.transform(layer.shapes, lambda xy: xy * [1, -1]))
            if is_below and not all(below)
            else layer
            for layer, is_below in zip(layers, below, strict=True)
        ]
    if len(placed) < len(layers):
        # As in training, coordinates with no CRS are taken to be in the scene's.
        projected = [layer.crs for layer in placed if layer.crs and layer.crs.is_projected]
        if not projected:
            unplaced = next(layer for layer in layers if layer.crs is None)
            raise InputError(f"{unplaced} has no CRS, but {placed[0]} has; assign it in your GIS")
        layers = [replace(layer, crs=layer.crs or projected[0]) for layer in layers]
    first = shapely.centroid(placed[0].shapes[:1])
    ((longitude, latitude),) = shapely.get_coordinates(
        reprojected(first, placed[0].crs, CRS.from_epsg(4326))
    )
    plane = CRS.from_string(f"+proj=stere +lat_0={latitude} +lon_0={longitude} +datum=WGS84")
    return [
        replace(each, shapes=reprojected(each.shapes, each.crs, plane), crs=plane)
        for each in layers
    ]


def coordinates(points: Floats, plane: CRS | None) -> dict[str, Floats]:
    """Points of the plane in degrees, or as they are if the layers have no CRS."""
    if plane is None:
        return {"x": points[:, 0], "y": points[:, 1]}
    placed = reprojected(shapely.points(points), plane, CRS.from_epsg(4326))
    return {"longitude": shapely.get_x(placed), "latitude": shapely.get_y(placed)}


def grid_of(boxes: Features, pixel_areas: Floats, is_oriented: bool = False) -> Grid:
    """From a scene's detections, and their areas in pixels (NaN where unknown)."""
    areas, known = shapely.area(boxes), pixel_areas > 0
    pixel = float(np.sqrt(np.median(areas[known] / pixel_areas[known]))) if known.any() else 1.0
    if is_oriented:
        return Grid(0.0, pixel, True)
    rectangles = smallest_rectangles(boxes)
    if not _fill(boxes, rectangles):
        return Grid()
    angle = _common_angle(rectangles, areas)
    return Grid(has_oriented_boxes=True) if angle is None else Grid(angle, pixel)


def common_angle(features: Features) -> float | None:
    """That of features which are upright boxes in some scene's pixels; None for any others."""
    rectangles = smallest_rectangles(features)
    return (
        _common_angle(rectangles, shapely.area(features)) if _fill(features, rectangles) else None
    )


def _common_angle(rectangles: Oriented, areas: Floats) -> float | None:
    # Directions a quarter turn apart are the same to a box, hence the 4.
    turns = np.exp(4j * rectangles.angle)
    angle = float(np.angle(turns @ np.sqrt(areas))) / 4
    aligned = abs(np.angle(turns * np.exp(-4j * angle))) < 4 * _ALIGNED
    return angle if aligned.mean() >= _MOST else None


def _fill(features: Features, rectangles: Oriented) -> bool:
    return bool(np.mean(shapely.area(features) >= 0.98 * rectangles.area) >= _MOST)


def as_drawn(features: Features) -> Quadrilaterals:
    """A feature of four corners as it is, and the smallest rectangle around any other."""
    outlines, hulls = smallest_rectangles(features).outlines, shapely.convex_hull(features)
    rows = (shapely.get_num_coordinates(features) == 5) & (shapely.get_num_coordinates(hulls) == 5)
    outlines[rows] = shapely.get_coordinates(hulls[rows]).reshape(-1, 5, 2)[:, :4]
    return Quadrilaterals.around(outlines)


def boxes_along(features: Features, angle: Floats) -> Oriented:
    """The box around each feature, with its axes at these angles."""
    points, row = shapely.get_coordinates(features, return_index=True)
    return rectangles_along(into_axes(points[:, None], angle[row]), row, angle)


def smallest_rectangles(features: Features) -> Oriented:
    points, row = shapely.get_coordinates(shapely.oriented_envelope(features), return_index=True)
    first = np.searchsorted(row, np.arange(len(features)))
    across, down = (points[first + 1] - points[first]).T
    return boxes_along(features, np.arctan2(down, across))
