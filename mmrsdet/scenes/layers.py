"""Detections as GeoJSON, GeoPackage or CSV."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from warnings import catch_warnings, filterwarnings

import msgspec
import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS
from shapely.affinity import translate

from mmrsdet.errors import InputError
from mmrsdet.imagery.georeference import Points
from mmrsdet.scenes import measures
from mmrsdet.scenes.scene import DECIMALS, SceneDetections, rings_of
from mmrsdet.tables import as_csv_cell

FIELDS = ("class", "score", "source", "x_min", "y_min", "x_max", "y_max")
ORIENTED_FIELDS = (*measures.ON_GROUND, *measures.IN_IMAGE)
# A tenth of a millimetre.
DEGREE_DECIMALS = 9
# GeoJSON that names no CRS is in WGS 84, so pixel coordinates have to say what they are.
NOT_GEOREFERENCED = {
    "type": "name",
    "properties": {"name": 'LOCAL_CS["Image pixels, not georeferenced",UNIT["pixel",1]]'},
}


def write_geojson(path: Path, scenes: Sequence[SceneDetections]) -> None:
    """RFC 7946. Beside scenes on the globe, the others get features without geometry."""
    on_globe = any(scene.outlines_wgs84 is not None for scene in scenes)
    header = {"type": "FeatureCollection", "name": "detections"}
    with path.open("wb") as file:
        members = header if on_globe else {**header, "crs": NOT_GEOREFERENCED}
        file.write(msgspec.json.encode(members)[:-1] + b',"features":[')
        separator, fields = b"\n", _fields(scenes)
        for scene in scenes:
            shapes = (
                _wgs84_shapes(scene) if on_globe else _polygons(rings_of(scene.detections.shapes))
            )
            for row, shape in zip(_rows(scene, fields), shapely.to_geojson(shapes), strict=True):
                feature = {
                    "type": "Feature",
                    "properties": dict(zip(fields, row, strict=True)),
                    "geometry": shape and msgspec.Raw(shape),
                }
                file.write(separator + msgspec.json.encode(feature))
                separator = b",\n"
        file.write(b"\n]}\n")


def write_geopackage(path: Path, scenes: Sequence[SceneDetections]) -> None:
    """A layer has one CRS, so there is a layer for each that the scenes use."""
    # Imported here as it loads a second GDAL, which the other formats do without.
    from pyogrio.raw import write

    fields, systems = _fields(scenes), list[CRS | None]()
    for scene in scenes:
        if scene.crs not in systems:
            systems.append(scene.crs)
    for crs, name in zip(systems, _layer_names(systems), strict=True):
        members = [scene for scene in scenes if scene.crs == crs]
        shapes = _polygons(np.concatenate([scene.outlines for scene in members]))
        with catch_warnings():
            filterwarnings("ignore", "'crs' was not provided")
            write(
                str(path),
                shapely.to_wkb(shapes),
                _joined_columns(members, fields),
                fields,
                layer=name,
                driver="GPKG",
                geometry_type="Polygon",
                crs=crs and crs.to_wkt(version="WKT2_2019"),
                # Version 1.4, the default, makes GDAL before 3.7 warn on every opening.
                dataset_options={"VERSION": "1.3"},
            )


def write_csv(path: Path, scenes: Sequence[SceneDetections]) -> None:
    """The last three columns are in WGS 84, and empty for a scene that is not on the globe."""
    with path.open("w", newline="", encoding="utf-8") as file:
        table, fields = csv.writer(file), _fields(scenes)
        table.writerow([*fields, "longitude", "latitude", "WKT"])
        for scene in scenes:
            centres = [["", ""]] * len(scene.outlines)
            if scene.outlines_wgs84 is not None:
                centres = measures.centres(scene.outlines_wgs84).round(DEGREE_DECIMALS).tolist()
            shapes = shapely.to_wkt(_wgs84_shapes(scene), DEGREE_DECIMALS)
            for row, point, shape in zip(_rows(scene, fields), centres, shapes, strict=True):
                table.writerow([*map(as_csv_cell, row), *point, shape])


LAYER_WRITERS = {".geojson": write_geojson, ".gpkg": write_geopackage, ".csv": write_csv}


def as_geodataframe(scenes: Sequence[SceneDetections]) -> Any:
    """In the scenes' CRS, or in WGS 84 if they have several."""
    try:
        import geopandas
    except ImportError as error:
        raise InputError("a GeoDataFrame needs geopandas; pip install geopandas") from error
    fields, crs = _fields(scenes), scenes[0].crs if scenes else None
    if all(scene.crs == crs for scene in scenes):
        shapes = [_polygons(scene.outlines) for scene in scenes]
    else:
        shapes, crs = list(map(_wgs84_shapes, scenes)), CRS.from_epsg(4326)
    if not scenes:
        return geopandas.GeoDataFrame(columns=fields, geometry=[])
    return geopandas.GeoDataFrame(
        dict(zip(fields, _joined_columns(scenes, fields), strict=True)),
        geometry=np.concatenate(shapes),
        crs=crs and crs.to_wkt(version="WKT2_2019"),
    )


def _fields(scenes: Sequence[SceneDetections]) -> list[str]:
    is_oriented = any(scene.detections.oriented is not None for scene in scenes)
    notes = sorted({name for scene in scenes for name in scene.notes})
    return [*FIELDS, *(ORIENTED_FIELDS if is_oriented else ()), *notes]


def _columns(scene: SceneDetections, fields: Sequence[str]) -> list[NDArray]:
    found = scene.detections
    names, sources = (
        np.array(scene.classes, object)[found.label],
        np.full(len(found), scene.source, object),
    )
    columns = [names, found.score.round(6), sources, *found.corners.round(DECIMALS).round(2).T]
    if ORIENTED_FIELDS[0] in fields:
        if scene.outlines_wgs84 is None:
            columns += [np.full(len(found), np.nan)] * len(measures.ON_GROUND)
        else:
            columns += measures.on_ground(scene.outlines_wgs84)
        columns += measures.in_image(found.shapes)
    notes = (scene.notes.get(name, np.full(len(found), None)) for name in fields[len(columns) :])
    return [*columns, *notes]


def _joined_columns(scenes: Sequence[SceneDetections], fields: Sequence[str]) -> list[NDArray]:
    columns = (_columns(scene, fields) for scene in scenes)
    return [np.concatenate(parts) for parts in zip(*columns, strict=True)]


def _rows(scene: SceneDetections, fields: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.tolist() for column in _columns(scene, fields)), strict=True)


def _polygons(rings: Points) -> NDArray:
    """Anticlockwise, as RFC 7946 asks, whichever way the geotransform turns."""
    return shapely.orient_polygons(shapely.polygons(rings))


def _unwrapped(rings: Points) -> Points:
    """Longitudes go on past 180 in the rings that cross the antimeridian."""
    rings = rings.copy()
    longitude = rings[..., 0]
    longitude[longitude < longitude.max(axis=1, keepdims=True) - 180] += 360
    return rings


def _wgs84_shapes(scene: SceneDetections) -> NDArray:
    if scene.outlines_wgs84 is None:
        return np.full(len(scene.outlines), None)
    rings = _unwrapped(scene.outlines_wgs84).round(DEGREE_DECIMALS)
    shapes = _polygons(rings)
    # RFC 7946, section 3.1.9: a shape on the antimeridian is cut in two.
    steps = (np.diff(rings[..., 0]) + 180) % 360 - 180
    holds_pole = np.abs(steps.sum(axis=1)) > 180
    for row in np.flatnonzero((rings[..., 0].max(axis=1) > 180) & ~holds_pole):
        west, east = shapely.intersection(shapes[row], shapely.box([0, 180], -90, [180, 360], 90))
        parts = [part for part in (west, translate(east, -360)) if part.area > 0]
        shapes[row] = shapely.orient_polygons(shapely.MultiPolygon(parts))
    for row in np.flatnonzero(holds_pole):
        shapes[row] = _cap(scene.outlines_wgs84[row, :4])
    return shapes


def _cap(corners: Points) -> shapely.Polygon:
    """A box around a pole is, in degrees, a band along the whole top or bottom of the map."""
    corners = corners[corners[:, 0].argsort()]
    edge, pole = (
        np.interp(180, corners[:, 0], corners[:, 1], period=360),
        np.copysign(90, corners[0, 1]),
    )
    ring = [(-180, pole), (-180, edge), *corners, (180, edge), (180, pole)]
    return _polygons(np.round(ring, DEGREE_DECIMALS))


def _layer_names(systems: list[CRS | None]) -> Iterator[str]:
    used: Counter[str] = Counter()
    for crs in systems:
        if len(systems) == 1:
            name = "detections"
        elif crs is None:
            name = "detections_no_crs"
        else:
            name = "_".join(["detections", *(crs.to_authority() or ["custom"])]).lower()
        used[name] += 1
        yield name if used[name] == 1 else f"{name}_{used[name]}"
