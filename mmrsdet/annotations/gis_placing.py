"""A layer's shapes in a raster's pixels."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS
from rasterio.transform import rowcol

from mmrsdet.annotations.gis_layers import Layer, Shapes, reprojected
from mmrsdet.errors import InputError
from mmrsdet.imagery.georeference import Points, locate, metres_per_pixel
from mmrsdet.imagery.headers import turn_of
from mmrsdet.imagery.resolution import scale_to
from mmrsdet.imagery.whole import opened

_STEPS_A_SIDE = 16
# Of a raster's longer side: how far its edge may stray on the way to the ground and back.
_MOST_DRIFT = 0.01
_WARP = "warp it to a map grid, as with gdalwarp, and label that"

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Frame:
    """Where a raster lies."""

    file: Path
    # Width and height, upright.
    size: tuple[int, int]
    crs: CRS | None = None
    # Both None if it has no georeference: its edge in its CRS, and the map from that to its pixels.
    outline: shapely.Polygon | None = None
    to_pixels: Callable[[Points], Points] | None = None

    @classmethod
    def of(cls, file: Path) -> "Frame":
        with opened(file) as raster:
            turn, stored = turn_of(file), (raster.width, raster.height)
            size, place = turn.size(*stored), raster.transform
            if place.is_degenerate or not (np.abs(tuple(place)) < 1e12).all():
                raise InputError("its pixels cover no ground; correct its georeference")
            if place.is_identity and not (place := raster.gcps[0]):
                if raster.rpcs:
                    raise InputError(f"where its RPCs place it depends on the terrain; {_WARP}")
                return cls(file, size)
            pixels = edge_points(size)
            ground, crs = locate(raster, pixels)
            to_pixels = partial(_in_pixels, place, turn.matrix(*stored))
            if not np.abs(to_pixels(ground) - pixels).max() <= _MOST_DRIFT * max(size):
                raise InputError(f"its control points fit no smooth grid; {_WARP}")
            return cls(file, size, crs, shapely.Polygon(ground), to_pixels)

    def pixel_aspect(self) -> float:
        """A pixel's height over its width on the ground; 1 if it is about that, or unknown."""
        with opened(self.file) as raster:
            metres = metres_per_pixel(raster)
        if metres is None or not metres.all():
            return 1.0
        return round(float(scale_to(metres[0], metres)[1]), 4)

    def shapes_of(self, layer: Layer, rows: Rows) -> tuple[Rows, Shapes]:
        """Those of these rows that touch the raster, and their shapes in its pixels."""
        shapes, to_pixels = layer.shapes[rows], self.to_pixels or _as_a_gis_shows
        try:
            shapes = reprojected(shapes, layer.crs, self.crs)
        except InputError as error:
            raise InputError(f"{layer} and {self.file}: {error}; check both") from error
        # Rounded, so that a corner drawn on a pixel's edge stays there through a reprojection.
        shapes = shapely.transform(shapes, lambda points: to_pixels(points).round(2))
        touching = shapely.intersects(shapely.envelope(shapes), shapely.box(0, 0, *self.size))
        return rows[touching], shapes[touching]


class Atlas:
    """Rasters by name and by ground, so that a layer meets only those that it may lie on."""

    def __init__(self, frames: Sequence[Frame]) -> None:
        self._frames = frames
        self._by_stem = defaultdict(list)
        for frame in frames:
            self._by_stem[frame.file.stem].append(frame)
        self._trees: dict[CRS | None, shapely.STRtree] = {}

    def place(self, layer: Layer) -> list[tuple[Frame, Rows, Shapes]]:
        """Each raster that the layer lies on, with the rows and shapes of the polygons there."""
        # Chips often have a layer each, and their neighbours' layers repeat its objects.
        if 0 < len(namesakes := self._by_stem.get(layer.file.stem, [])) < len(self._frames):
            return Atlas(namesakes).place(layer)
        placed = ((frame, *frame.shapes_of(layer, rows)) for frame, rows in self._near(layer))
        return [each for each in placed if len(each[1])]

    def _near(self, layer: Layer) -> list[tuple[Frame, Rows]]:
        """Only these rows are reprojected, since far ones may lie outside the raster's CRS."""
        polygons = np.flatnonzero(layer.is_polygon)
        if len(self._frames) == 1 and self._frames[0].outline is None and layer.crs is None:
            return [(self._frames[0], polygons)]
        if layer.crs not in self._trees:
            outlines = [_outline_in(layer.crs, frame) for frame in self._frames]
            self._trees[layer.crs] = shapely.STRtree(outlines)
        rows, frames = self._trees[layer.crs].query(layer.shapes[polygons])
        order = np.lexsort([rows, frames])
        met, starts = np.unique(frames[order], return_index=True)
        groups = np.split(polygons[rows[order]], starts)[1:]
        return [(self._frames[at], group) for at, group in zip(met, groups, strict=True)]


def edge_points(size: tuple[int, int]) -> Points:
    """Around a raster, in its pixels. Corners would not do, as sides bend in another CRS."""
    edge = shapely.segmentize(shapely.box(0, 0, *size), max(size) / _STEPS_A_SIDE)
    return shapely.get_coordinates(edge)


def _outline_in(crs: CRS | None, frame: Frame) -> shapely.Polygon | None:
    with suppress(InputError):
        return reprojected(np.array([frame.outline]), frame.crs, crs)[0]
    return None


def _in_pixels(place: object, turn: NDArray, points: Points) -> Points:
    """Control points go through the polynomial with which a GIS shows the raster."""
    rows, columns = rowcol(place, *points.T, op=np.positive)
    return np.column_stack([columns, rows]) @ turn[:2, :2].T + turn[:2, 2]


def _as_a_gis_shows(points: Points) -> Points:
    """A GIS shows an image with no georeference below its x axis; others count rows downwards."""
    return points * (1, -1 if points[:, 1].sum() < 0 else 1)
