"""Vector files: GeoPackage, GeoJSON, Shapefile and FlatGeobuf."""

import os
import re
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.errors import CRSError

from mmrsdet.annotations.folders import start_of
from mmrsdet.annotations.names import plain
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, read_limited, refuse_larger

# GDAL goes by a file's content, and some of its formats fetch other files or addresses.
_SIGNATURES = {
    ".gpkg": rb"SQLite format 3",
    ".geojson": rb"\s*\{",
    ".json": rb"\s*\{",
    ".shp": rb"'\n",
    ".fgb": rb"fgb",
}
LAYER_SUFFIXES = tuple(_SIGNATURES)
CLASS_FIELD = "class"
_AREA_NAME = re.compile("(labell?ed|study)areas?|aois?")
# Some two million polygons.
MAX_LAYER_MIB = 1024

Shapes = NDArray[np.object_]


@dataclass(frozen=True)
class Layer:
    """The features of one layer of a vector file."""

    file: Path
    name: str
    crs: CRS | None
    # Shapely's geometries; None for a feature that has none.
    shapes: Shapes
    # By name, in lower case.
    fields: dict[str, NDArray[Any]]

    def __str__(self) -> str:
        return str(self.file) + (f", layer {self.name}" if self.name != self.file.stem else "")

    @property
    def is_detections(self) -> bool:
        """Whether `mmrsdet detect` wrote it, and nobody has added to it since."""
        ours = {"score", "source", "x_min"} <= self.fields.keys()
        return ours and not any(map(is_null, self.fields["score"].tolist()))

    @property
    def is_area(self) -> bool:
        """Whether its name says that it marks the labelled ground, and not objects."""
        return any(_AREA_NAME.fullmatch(plain(name)) for name in (self.name, self.file.stem))

    @cached_property
    def is_polygon(self) -> NDArray[np.bool_]:
        return shapely.get_dimensions(self.shapes) == 2

    def classes(self, field: str | None = None) -> list[str] | None:
        """Each feature's class. None if no field is named and the layer has no `class`."""
        column = self.fields.get((field or CLASS_FIELD).lower())
        if column is None and field and len(self.shapes):
            raise InputError(
                f"{self} has no field {field!r}; give one of: {', '.join(self.fields) or 'none'}"
            )
        if column is None:
            return None
        names = []
        for number, value in enumerate(column.tolist(), 1):
            if is_null(value):
                raise InputError(
                    f"{self}, feature {number}: {field or CLASS_FIELD} is empty; fill it in, or "
                    "name another field with --class-field (in a config, class_field=)"
                )
            names.append(f"{value:.15g}" if isinstance(value, float) else str(value).strip())
        return names


def read_layers(path: StrPath) -> list[Layer]:
    """Every layer of the file that has geometry."""
    # Imported here as it loads a second GDAL.
    from pyogrio import errors, list_layers, raw

    path = Path(path)
    _check(path)
    layers = []
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for name in (name for name, kind in list_layers(path.absolute()) if kind):
                meta, _, geometry, columns = raw.read(
                    path.absolute(), name, force_2d=True, datetime_as_string=True
                )
                shapes = shapely.from_wkb(geometry, on_invalid="fix")
                fields = dict(zip(map(str.lower, meta["fields"]), columns, strict=True))
                layers.append(Layer(path, name, _crs(meta["crs"], shapes), shapes, fields))
    except (
        errors.DataSourceError,
        errors.DataLayerError,
        shapely.errors.ShapelyError,
        NotImplementedError,
        CRSError,
        ValueError,
    ) as error:
        reason = str(error)[:200]
        raise InputError(f"{path} cannot be read as a layer ({reason}); save it again") from error
    for layer in layers:
        if not (np.abs(shapely.get_coordinates(layer.shapes)) < 1e12).all():
            raise InputError(f"{layer} has a coordinate that is no place; mend or delete it")
    return layers


def layer_files(path: StrPath) -> list[Path]:
    """The file, and the others that make a shapefile whole."""
    path = Path(path)
    parts = (".shx", ".dbf", ".prj", ".cpg") if path.suffix.lower() == ".shp" else ()
    spelt = (path.with_suffix(suffix) for part in parts for suffix in (part, part.upper()))
    return [path, *filter(Path.is_file, spelt)]


def reprojected(shapes: Shapes, source: CRS | None, target: CRS | None) -> Shapes:
    """As they are, if either CRS is unknown."""
    if source is None or target is None or source == target or not len(shapes):
        return shapes

    def move(points: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.column_stack(warp.transform(source, target, *points.T)).reshape(-1, 2)

    try:
        return shapely.transform(shapes, move)
    except CPLE_BaseError as error:
        raise InputError(f"its shapes cannot be brought into the other CRS ({error})") from error


def _check(path: Path) -> None:
    suffix, remedy = path.suffix.lower(), "divide it, or leave out unused fields"
    if suffix not in _SIGNATURES or not path.is_file():
        raise InputError(f"{path} is no layer; give a {', '.join(LAYER_SUFFIXES)} file")
    refuse_larger(path, sum(map(os.path.getsize, layer_files(path))), MAX_LAYER_MIB, remedy)
    if not re.match(_SIGNATURES[suffix], start_of(path)):
        raise InputError(f"{path} is not a {suffix} file inside; save it again")
    if (
        suffix == ".shp"
        and len({".shx", ".dbf"} & {f.suffix.lower() for f in layer_files(path)}) < 2
    ):
        raise InputError(f"{path} needs its .shx and .dbf beside it; copy all of its files")
    if suffix.endswith("json"):
        text = read_limited(path, MAX_LAYER_MIB)
        if re.search(rb'"crs"\s*:\s*\{[^}]*"(href|url)"', text, re.IGNORECASE):
            raise InputError(f"{path} gives its CRS as a link; save it again with an EPSG code")


def _crs(written: str | None, shapes: Shapes) -> CRS | None:
    crs = CRS.from_user_input(written) if written else None
    if crs is None or not (crs.is_geographic or crs.is_projected):
        return None
    # GeoJSON that names no CRS is taken for degrees, but is often written in its raster's metres.
    latitudes = np.abs(shapely.get_coordinates(shapes)[:, 1])
    return None if crs.is_geographic and latitudes.max(initial=0) > 100 else crs


def is_null(value: object) -> bool:
    return value is None or value != value or not str(value).strip()
