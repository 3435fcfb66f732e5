"""The polygons of a GIS layer, to look for objects within and to count them by."""

from collections import Counter

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio import warp
from rasterio.crs import CRS
from rasterio.io import DatasetReader

from mmrsdet.annotations.coco_entries import plain_id
from mmrsdet.annotations.gis_layers import Layer, is_null, layer_files, read_layers
from mmrsdet.annotations.gis_placing import edge_points
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.geometry import Upright
from mmrsdet.imagery.colours import Patch, Window
from mmrsdet.imagery.georeference import Points, locate
from mmrsdet.imagery.headers import turn_of
from mmrsdet.imagery.resampled import Resampled
from mmrsdet.imagery.values import Mask

NAME_FIELDS = ("name", "label", "title", "id")


class Areas:
    """An object lies in a polygon if its centre does."""

    def __init__(self, path: StrPath) -> None:
        layers = read_layers(path)
        if len(layers) != 1:
            raise InputError(f"{path} has {len(layers)} layers; save the one for --within alone")
        [layer] = layers
        shapes = shapely.make_valid(layer.shapes)
        # The others keep their names, and lie on no scene.
        shapes[~(shapely.area(shapes) > 0)] = None
        if shapely.is_missing(shapes).all():
            raise InputError(f"{path} holds no polygon; --within needs areas, not points or lines")
        given = _names(layer)
        uses = Counter(given)
        self.names = [
            name if name and uses[name] == 1 else f"{name} #{number}".strip()
            for number, name in enumerate(given, 1)
        ]
        self.path, self.crs, self.files = path, layer.crs, layer_files(path)
        self._tree = shapely.STRtree(shapes)
        self._in_degrees = self.crs is not None and self.crs.is_geographic
        self._is_below = self.crs is None and shapely.get_coordinates(shapes)[:, 1].sum() < 0
        self._ends_at_180 = self._in_degrees and shapely.total_bounds(shapes)[2] <= 180

    def holding(self, outlines: Points, crs: CRS | None) -> NDArray[np.intp]:
        """[2, n]: pairs of a box, given by its outline in `crs`, and a polygon that it lies in."""
        centres = shapely.points(self._own(outlines[:, :4].mean(axis=1), crs))
        pairs = self._tree.query(centres, "intersects")
        return pairs[:, np.lexsort(pairs[::-1])]

    def touching(self, raster: DatasetReader, pixels: Points) -> NDArray[np.intp]:
        """The polygons that may reach into an outline in the raster's pixels."""
        outline = self._own(*locate(raster, pixels))
        if self._in_degrees and np.ptp(outline[:, 0]) > 180:
            # The antimeridian tears it.
            return np.arange(len(self.names))
        return self._tree.query(shapely.polygons(outline), "intersects")

    def cover(self, raster: DatasetReader, pixels: Points) -> Mask:
        """Whether each of these points of the raster lies in a polygon."""
        points = shapely.points(self._own(*locate(raster, pixels)))
        return np.isin(np.arange(len(points)), self._tree.query(points, "intersects")[0])

    def on(self, raster: DatasetReader) -> NDArray[np.intp]:
        """The polygons that may reach into the raster."""
        size = turn_of(raster.name).size(raster.width, raster.height)
        return self.touching(raster, edge_points(size))

    def _own(self, points: Points, crs: CRS | None) -> Points:
        """A layer with no CRS is taken to be in the scene's coordinates, as labels are."""
        if self.crs is not None and crs is None:
            raise InputError(f"it has no CRS, so the polygons of {self.path} have no place on it")
        if self.crs is not None and crs != self.crs and len(points):
            points = np.column_stack(warp.transform(crs, self.crs, *points.T))
        if crs is None and self._is_below:
            # A GIS shows an image with no georeference below its x axis.
            points = np.column_stack([points[:, 0], -abs(points[:, 1])])
        return points - np.array([360, 0]) * (self._ends_at_180 & (points[:, :1] > 180))


def _names(layer: Layer) -> list[str]:
    """From the first field that is filled in. QGIS gives every new shapefile an empty `id`."""
    named = [layer.fields[key] for key in NAME_FIELDS if key in layer.fields]
    for column in named + [each for each in layer.fields.values() if each.dtype == object]:
        if any(names := [_as_name(value) for value in column.tolist()]):
            return names
    return [""] * len(layer.shapes)


def _as_name(value: object) -> str:
    # Whole numbers come as floats where some of them are missing.
    return "" if is_null(value) else str(plain_id(value)).strip()


class Within:
    """An image whose tiles are not read, and so not searched, where they touch no polygon."""

    def __init__(self, image: Resampled, raster: DatasetReader, areas: Areas) -> None:
        self.image, self.raster, self.areas = image, raster, areas
        self.size, self.scale = image.size, image.scale
        self.channels, self.nodata_is_unsure = image.channels, image.nodata_is_unsure

    def read(self, window: Window) -> Patch | None:
        outline = Upright.from_corners(window).outlines[0] / self.scale
        return self.image.read(window) if len(self.areas.touching(self.raster, outline)) else None
