"""A layer's shapes in a raster's pixels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS

from mmrsdet.annotations.gis_layers import Layer, Shapes, reprojected
from mmrsdet.errors import InputError
from mmrsdet.imagery.georeference import metres_per_pixel
from mmrsdet.imagery.headers import turn_of
from mmrsdet.imagery.resolution import scale_to
from mmrsdet.imagery.whole import opened

_STEPS_A_SIDE = 16


@dataclass(frozen=True)
class Frame:
    """Where a raster lies."""

    file: Path
    crs: CRS | None
    # Width and height, upright.
    size: tuple[int, int]
    # The 3 x 3 map from its CRS to its upright pixels; None if it has no georeference.
    to_pixels: NDArray[np.float64] | None

    @classmethod
    def of(cls, file: Path) -> "Frame":
        with opened(file) as raster:
            turn, stored, place = turn_of(file), (raster.width, raster.height), raster.transform
            if place.is_degenerate or (place.is_identity and (raster.gcps[0] or raster.rpcs)):
                raise InputError("it is not on a map grid; warp it to one, as with gdalwarp")
            if place.is_identity:
                return cls(file, None, turn.size(*stored), None)
            matrix = turn.matrix(*stored) @ np.reshape(tuple(~place), (3, 3))
            return cls(file, raster.crs or None, turn.size(*stored), matrix)

    def pixel_aspect(self) -> float:
        """A pixel's height over its width on the ground; 1 if it is about that, or unknown."""
        with opened(self.file) as raster:
            metres = metres_per_pixel(raster)
        if metres is None or not metres.all():
            return 1.0
        return round(float(scale_to(metres[0], metres)[1]), 4)


class PlacedLayer:
    def __init__(self, layer: Layer) -> None:
        self.layer = layer
        self._polygons = layer.shapes.copy()
        self._polygons[shapely.get_dimensions(layer.shapes) != 2] = None
        self._tree = shapely.STRtree(self._polygons)

    def __len__(self) -> int:
        return int(np.count_nonzero(~shapely.is_missing(self._polygons)))

    def on(self, frame: Frame) -> tuple[NDArray[np.intp], Shapes]:
        """The polygons that touch the raster: their rows, and themselves in its pixels."""
        if frame.to_pixels is None:
            # A GIS shows such an image below its x axis, and others count rows downwards.
            rows = np.flatnonzero(shapely.is_geometry(self._polygons) & (self.layer.crs is None))
            shapes = self._polygons[rows]
            is_below = shapely.get_coordinates(shapes)[:, 1].sum() < 0
            shapes = _mapped(shapes, np.diag([1, -1 if is_below else 1, 1]))
        else:
            rows = self._near(frame, np.linalg.inv(frame.to_pixels))
            shapes = reprojected(self._polygons[rows], self.layer.crs, frame.crs)
            shapes = _mapped(shapes, frame.to_pixels)
        touching = shapely.intersects(shapely.envelope(shapes), shapely.box(0, 0, *frame.size))
        return rows[touching], shapes[touching]

    def _near(self, frame: Frame, to_ground: NDArray[np.floating]) -> NDArray[np.intp]:
        """Only these are reprojected, since far ones may lie outside the raster's CRS."""
        edge = shapely.segmentize(shapely.box(0, 0, *frame.size), max(frame.size) / _STEPS_A_SIDE)
        # Not `_mapped`, whose rounding is a kilometre in degrees.
        edges = shapely.transform([edge], lambda xy: xy @ to_ground[:2, :2].T + to_ground[:2, 2])
        try:
            (edge,) = reprojected(edges, frame.crs, self.layer.crs)
        except InputError:
            return np.empty(0, np.intp)
        return np.sort(self._tree.query(edge))


def _mapped(shapes: Shapes, matrix: NDArray[np.floating]) -> Shapes:
    # Rounded, so that a corner drawn on a pixel's edge stays there through a reprojection.
    return shapely.transform(shapes, lambda xy: (xy @ matrix[:2, :2].T + matrix[:2, 2]).round(2))
