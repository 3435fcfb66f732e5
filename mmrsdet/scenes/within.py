"""The polygons of a GIS layer, to look for objects within and to count them by."""

from collections import Counter

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio import warp
from rasterio.crs import CRS
from rasterio.io import DatasetReader

from mmrsdet.annotations.gis_layers import layer_files, read_layers
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.geometry import Upright
from mmrsdet.imagery.colours import Patch, Window
from mmrsdet.imagery.georeference import Points, locate
from mmrsdet.imagery.resampled import Resampled

NAME_FIELDS = ("name", "label", "title", "id")


class Areas:
    """An object lies in a polygon if its centre does."""

    def __init__(self, path: StrPath) -> None:
        layers = read_layers(path)
        if len(layers) != 1:
            raise InputError(f"{path} has {len(layers)} layers; save the one for --within alone")
        [layer] = layers
        shapes = shapely.make_valid(layer.shapes)
        rows = np.flatnonzero(shapely.area(shapes) > 0)
        if not len(rows):
            raise InputError(f"{path} holds no polygon; --within needs areas, not points or lines")
        fields = layer.fields
        texts = (column for column in fields.values() if column.dtype == object)
        names = next((fields[key] for key in NAME_FIELDS if key in fields), next(texts, None))
        given = ["" if names is None or names[n] is None else str(names[n]).strip() for n in rows]
        uses = Counter(given)
        self.names = [
            name if name and uses[name] == 1 else f"{name} #{n + 1}".strip()
            for name, n in zip(given, rows, strict=True)
        ]
        self.path, self.crs, self.files = path, layer.crs, layer_files(path)
        self._tree = shapely.STRtree(shapes[rows])
        self._in_degrees = self.crs is not None and self.crs.is_geographic
        self._ends_at_180 = self._in_degrees and shapely.total_bounds(shapes)[2] <= 180

    def holding(self, outlines: Points, crs: CRS | None) -> NDArray[np.intp]:
        """[2, n]: pairs of a box, given by its outline in `crs`, and a polygon that it lies in."""
        centres = shapely.points(self._own(outlines[:, :4].mean(axis=1), crs))
        pairs = self._tree.query(centres, "intersects")
        return pairs[:, np.lexsort(pairs[::-1])]

    def touch(self, outline: Points, crs: CRS | None) -> bool:
        outline = self._own(outline, crs)
        is_torn = self._in_degrees and np.ptp(outline[:, 0]) > 180
        return bool(is_torn or self._tree.query(shapely.polygons(outline), "intersects").size)

    def _own(self, points: Points, crs: CRS | None) -> Points:
        """A layer with no CRS is taken to be in the scene's coordinates, as labels are."""
        if self.crs is not None and crs is None:
            raise InputError(f"it has no CRS, so the polygons of {self.path} have no place on it")
        if self.crs is not None and crs != self.crs and len(points):
            points = np.column_stack(warp.transform(crs, self.crs, *points.T))
        return points - np.array([360, 0]) * (self._ends_at_180 & (points[:, :1] > 180))


class Within:
    """An image whose tiles are not read, and so not searched, where they touch no polygon."""

    def __init__(self, image: Resampled, raster: DatasetReader, areas: Areas) -> None:
        self.image, self.raster, self.areas = image, raster, areas
        self.size, self.scale = image.size, image.scale
        self.channels, self.nodata_is_unsure = image.channels, image.nodata_is_unsure

    def read(self, window: Window) -> Patch | None:
        outline = Upright.from_corners(window).outlines[0] / self.scale
        return self.image.read(window) if self.areas.touch(*locate(self.raster, outline)) else None
