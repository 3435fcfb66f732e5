"""The polygons of a GIS layer, to look for objects within and to count them by."""

from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio import warp
from rasterio.crs import CRS
from rasterio.io import DatasetReader

from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.geometry import Upright
from mmrsdet.imagery.colours import Patch, Window
from mmrsdet.imagery.georeference import Points, locate
from mmrsdet.imagery.resampled import Resampled

NAME_FIELDS = ("name", "label", "title", "id")
SUFFIXES = (".gpkg", ".geojson", ".json", ".shp", ".fgb")


class Areas:
    """An object lies in a polygon if its centre does."""

    def __init__(self, path: StrPath) -> None:
        # Imported here as it loads a second GDAL.
        from pyogrio import errors, list_layers, raw

        path = Path(path)
        if not path.is_file() or path.suffix.lower() not in SUFFIXES:
            raise InputError(f"--within takes a {', '.join(SUFFIXES)} file, and {path} is none")
        try:
            layers = [name for name, kind in list_layers(path.absolute()) if kind]
            if len(layers) > 1:
                raise InputError(
                    f"{path} has the layers {', '.join(layers)}; save the one for --within alone"
                )
            meta, _, geometry, columns = raw.read(path.absolute(), *layers, force_2d=True)
        except (errors.DataSourceError, errors.DataLayerError, errors.FeatureError) as error:
            raise InputError(f"{path} cannot be read as a layer ({error})") from error
        shapes = shapely.make_valid(shapely.from_wkb([] if geometry is None else geometry))
        rows = np.flatnonzero(shapely.area(shapes) > 0)
        if not len(rows):
            raise InputError(f"{path} holds no polygon; --within needs areas, not points or lines")
        fields = dict(zip(map(str.lower, meta["fields"]), columns, strict=True))
        texts = (column for column in columns if column.dtype == object)
        names = next((fields[key] for key in NAME_FIELDS if key in fields), next(texts, None))
        self.names = [str(n + 1 if names is None or names[n] is None else names[n]) for n in rows]
        self.path, self.crs = path, CRS.from_user_input(meta["crs"]) if meta["crs"] else None
        # A shapefile is several files.
        self.files = sorted(file for file in path.parent.iterdir() if _belongs(file, path))
        self._tree = shapely.STRtree(shapes[rows])

    def holding(self, outlines: Points, crs: CRS | None) -> NDArray[np.intp]:
        """[2, n]: pairs of a box, given by its outline in `crs`, and a polygon that it lies in."""
        centres = shapely.points(self._own(outlines[:, :4].mean(axis=1), crs))
        pairs = self._tree.query(centres, "intersects")
        return pairs[:, np.lexsort(pairs[::-1])]

    def touch(self, outline: Points, crs: CRS | None) -> bool:
        outline = self._own(outline, crs)
        is_torn = self.crs is not None and self.crs.is_geographic and np.ptp(outline[:, 0]) > 180
        return bool(is_torn or self._tree.query(shapely.polygons(outline), "intersects").size)

    def _own(self, points: Points, crs: CRS | None) -> Points:
        if (crs is None) != (self.crs is None):
            lacking = "it" if crs is None else self.path
            raise InputError(f"{lacking} has no CRS, so --within cannot place one on the other")
        if crs != self.crs and len(points):
            points = np.column_stack(warp.transform(crs, self.crs, *points.T))
        if self.crs is not None and self.crs.is_geographic and self._ends_at_180:
            points = points - np.array([360, 0]) * (points[:, :1] > 180)
        return points

    @property
    def _ends_at_180(self) -> bool:
        return not self._tree.query(shapely.box(180.001, -90, 540, 90)).size


class Within:
    """An image whose tiles are not read, and so not searched, where they touch no polygon."""

    def __init__(self, image: Resampled, raster: DatasetReader, areas: Areas) -> None:
        self.image, self.raster, self.areas = image, raster, areas
        self.size, self.scale = image.size, image.scale
        self.channels, self.nodata_is_unsure = image.channels, image.nodata_is_unsure

    def read(self, window: Window) -> Patch | None:
        outline = Upright.from_corners(window).outlines[0] / self.scale
        return self.image.read(window) if self.areas.touch(*locate(self.raster, outline)) else None


def _belongs(file: Path, layer: Path) -> bool:
    parts = (".shx", ".dbf", ".prj", ".cpg") if layer.suffix.lower() == ".shp" else ()
    return file == layer or (file.stem == layer.stem and file.suffix.lower() in parts)
