"""Labels and detections in GIS layers, as the flat arrays that scoring takes.

Each label is boxed along the pixels of the scene around it, as in training, unless the detections
are oriented. Blocks of ground stand in for images, and boxes that could match always share a block.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mmrsdet.annotations.arrays import Boxes, Detections, Truth, shape_columns
from mmrsdet.annotations.coco import catalogue
from mmrsdet.annotations.gis_layers import LAYER_SUFFIXES, Layer, read_layers
from mmrsdet.annotations.matching_classes import listed
from mmrsdet.annotations.names import Classes, plain
from mmrsdet.errors import InputError
from mmrsdet.geometry import Quadrilaterals, Shapes, Upright, overlapping_pairs
from mmrsdet.geometry.shapes import into_axes
from mmrsdet.imagery.georeference import footprint
from mmrsdet.scoring.ground_plane import (
    Features,
    as_drawn,
    boxes_along,
    common_angle,
    coordinates,
    grid_of,
    on_one_plane,
)

# A block's side, in sides of the median label.
_BLOCK = 16
# So many labels that all lie one way, under detections that do not, were drawn as upright boxes.
_TELLS_UPRIGHT = 10


class Scored(NamedTuple):
    truth: Truth
    models: dict[str, Detections]
    notes: list[str]
    # The centres of some of these boxes, as named columns that a GIS can open.
    on_ground: Callable[[Boxes], dict[str, NDArray[np.float64]]]


def read_scored_layers(
    labels: Path,
    results: Mapping[str, Path],
    class_field: str | None = None,
    within: Sequence[Path] = (),
) -> Scored:
    """`within` are layers or rasters; only what lies in their ground is scored."""
    files = [_polygon_layers(file) for file in (labels, *results.values(), *within)]
    if not files[0]:
        raise InputError(f"{labels} holds no polygons; give the layer of labels")
    plane = iter(on_one_plane([layer for layers in files for layer in layers]))
    files = [[next(plane) for _ in layers] for layers in files]
    found, areas = files[1 : len(results) + 1], files[len(results) + 1 :]
    layers = [layer for layers in (files[0], *found) for layer in layers]

    # From here on a row is any feature: the labels first, and then each model's detections.
    features = np.concatenate([layer.shapes for layer in layers])
    counts = [sum(len(layer.shapes) for layer in each) for each in (files[0], *found)]
    owner, count = np.repeat(np.arange(len(counts)), counts), counts[0]
    names = _class_names(files[0], layers[len(files[0]) :], class_field)
    classes = Classes.found([*sorted(set(names[:count])), *sorted(set(names[count:]))])
    label = np.array([classes[name] for name in names], np.int32)
    score = np.concatenate([np.zeros(count), *map(_scores, layers[len(files[0]) :])])

    _refuse_mixed_kinds(found)
    scene, angle, pixel, is_oriented = _grids(features, layers, count)
    notes = []
    of_labels = common_angle(features[:count]) if is_oriented and count >= _TELLS_UPRIGHT else None
    if of_labels is not None and common_angle(features[count:]) is None:
        angle, is_oriented = np.full(len(features), of_labels), False
        notes = [f"The boxes of {labels} are all upright, so upright boxes are compared."]
    boxes = as_drawn(features) if is_oriented else boxes_along(features, angle)
    i, j = overlapping_pairs(boxes[:count], boxes[count:], min_shares=(0.49, 0.49))
    _refuse_renamed_class(classes, label, count, i, j + count, labels)
    leader = _leaders(i, j + count, len(features))
    centres = boxes.outlines.mean(axis=1)[leader]
    side = _BLOCK * np.sqrt(np.median(boxes.area[:count]))
    kept = np.ones(len(features), bool)
    if within:
        ground = shapely.STRtree([shape for each in areas for x in each for shape in x.shapes])
        kept = np.isin(np.arange(len(kept)), ground.query(shapely.points(centres), "intersects")[0])
        if not kept[:count].any():
            raise InputError(f"no label of {labels} lies within {within[0]}; check its ground")
    else:
        notes += _compare_ground(centres, score, count, side, labels)

    cells = np.column_stack([scene[leader], centres // side])
    blocks, block = np.unique(cells[kept], axis=0, return_inverse=True)
    image = np.full(len(features), -1, np.int32)
    image[kept] = block.ravel()
    outlines = into_axes(boxes.outlines, angle[leader]) / pixel[leader, None, None]
    shapes: Shapes = (Quadrilaterals if is_oriented else Upright).around(outlines)
    every = Detections.of(shapes, score, label, image)
    objects, marked = every.select(kept & (owner == 0)), _column(layers, "fitted_on", "") != ""
    units = "" if (pixel != 1).all() or layers[0].crs is None else ", with a metre for a pixel"
    truth = replace(
        catalogue(range(len(blocks)), range(1, len(classes.names) + 1), classes.names),
        image=objects.image,
        label=objects.label,
        area=objects.shapes.area,
        crowd=np.zeros(len(objects), bool),
        ignore=np.zeros(len(objects), bool),
        split=f"{labels.name}, in blocks of ground{units}",
        **shape_columns(objects.shapes),
    )
    models = {}
    for number, name in enumerate(results, 1):
        own = kept & (owner == number)
        marks = dict.fromkeys(image[own & marked].tolist(), "")
        models[name] = replace(every.select(own), fitted_on=marks)
    block_leader = np.empty(len(blocks), int)
    block_leader[image[kept]] = leader[kept]

    def on_ground(some: Boxes) -> dict[str, NDArray[np.float64]]:
        grid, centre = block_leader[some.image], some.shapes.outlines.mean(axis=1, keepdims=True)
        points = into_axes(centre * pixel[grid, None, None], -angle[grid])[:, 0]
        return coordinates(points, layers[0].crs)

    return Scored(truth, models, notes, on_ground)


def _polygon_layers(file: Path) -> list[Layer]:
    """Without the features that have no area, and the layers that this leaves empty."""
    if file.suffix.lower() not in LAYER_SUFFIXES:
        if (ground := footprint(file)) is None:
            raise InputError(f"{file} has no georeference; give a layer, or a raster that has one")
        return [Layer(file, file.stem, ground.crs, shapely.polygons([ground.corners]), {})]
    layers = read_layers(file)
    polygons = []
    for layer in layers:
        rows = (shapely.get_dimensions(layer.shapes) == 2) & (
            shapely.area(shapely.convex_hull(layer.shapes)) > 0
        )
        if rows.any():
            fields = {name: column[rows] for name, column in layer.fields.items()}
            polygons.append(replace(layer, shapes=layer.shapes[rows], fields=fields))
    if not polygons and any(len(layer.shapes) for layer in layers):
        raise InputError(f"{file} holds points or lines, but no polygons; a box needs an area")
    return polygons


def _column(layers: Sequence[Layer], field: str, default: Any) -> NDArray[Any]:
    """With `default` where a layer lacks the field, or a feature leaves it empty."""
    columns = (each.fields.get(field, np.full(len(each.shapes), default)) for each in layers)
    values = [value for column in columns for value in column.tolist()]
    return np.array([default if v is None or v != v else v for v in values], type(default))


def _scores(layer: Layer) -> NDArray[np.float64]:
    field = next((name for name in ("score", "confidence") if name in layer.fields), "score")
    try:
        scores = _column([layer], field, np.nan)
    except ValueError:
        scores = np.array([np.nan])
    if not np.isfinite(scores).all():
        raise InputError(
            f"{layer} needs a number in the field `score` for every feature. Give the labels "
            "first, and then the detections."
        )
    return scores


def _class_names(labels: list[Layer], found: list[Layer], class_field: str | None) -> list[str]:
    """A layer with no classes is one class, named after it."""
    written = [layer.classes(class_field) for layer in labels] + [each.classes() for each in found]
    names = [
        own or [layer.name] * len(layer.shapes)
        for layer, own in zip(labels + found, written, strict=True)
    ]
    sides = slice(len(labels)), slice(len(labels), None)
    for side, other in (sides[::-1], sides):
        own, others = ({plain(n): n for each in names[s] for n in each} for s in (side, other))
        if not any(written[side]) and len(own) == 1 and others and own.keys().isdisjoint(others):
            if len(others) > 1:
                raise InputError(
                    f"{(labels + found)[side][0]} has no field `class`, so it is one class, but "
                    f"the other layer has {listed(sorted(others.values()))}. Add that field, or "
                    "name the labels' own with --class-field."
                )
            names[side] = [[*others.values()] * len(each) for each in names[side]]
    return [name for each in names for name in each]


def _refuse_mixed_kinds(models: list[list[Layer]]) -> None:
    """Among the layers that `detect` wrote, which tell their kind by their fields."""
    layers = (layer for each in models for layer in each if "x_min" in layer.fields)
    kinds = {"length_px" in layer.fields: layer for layer in layers}
    if len(kinds) > 1:
        raise InputError(
            f"{kinds[True]} has oriented boxes, but {kinds[False]} only upright ones. Give "
            "results of one kind."
        )


def _grids(features: Features, layers: list[Layer], count: int) -> tuple[Any, Any, Any, bool]:
    """Each feature's scene, that scene's angle and pixel, and whether the boxes are oriented."""
    scene = np.unique(_column(layers, "source", ""), return_inverse=True)[1]
    if count == len(features):
        return 0 * scene, np.zeros(count), np.ones(count), False
    tree = shapely.STRtree(features[count:])
    scene[:count] = scene[count + tree.query_nearest(features[:count], all_matches=False)[1]]
    x1, y1, x2, y2 = (_column(layers, f, np.nan) for f in ("x_min", "y_min", "x_max", "y_max"))
    own_areas = _column(layers, "length_px", np.nan) * _column(layers, "width_px", np.nan)
    said_oriented, grids = np.isfinite(own_areas), np.zeros((scene.max() + 1, 3))
    pixel_areas = np.where(said_oriented, own_areas, (x2 - x1) * (y2 - y1))
    order = count + np.argsort(scene[count:], kind="stable")
    for start, stop in pairwise([*np.unique(scene[order], return_index=True)[1], len(order)]):
        rows = order[start:stop]
        grids[scene[rows[0]]] = grid_of(
            features[rows], pixel_areas[rows], said_oriented[rows].all()
        )
    angle, pixel, oriented = grids[scene].T
    return scene, angle, pixel, bool(oriented[count:].mean() > 0.5)


def _leaders(rows: NDArray[np.intp], others: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """For each feature, the first of those that a chain of these pairs joins it to."""
    graph = coo_array((np.ones(len(rows), bool), (rows, others)), (count, count))
    component = connected_components(graph, directed=False)[1]
    return np.unique(component, return_index=True)[1][component]


def _refuse_renamed_class(
    classes: Classes,
    label: NDArray[np.int32],
    count: int,
    objects: NDArray[np.intp],
    found: NDArray[np.intp],
    file: Path,
) -> None:
    """A layer lists no classes, so one that a side lacks is a fault only if it has another name."""
    strange = ~np.isin(label[found], label[:count])
    for unfound in np.setdiff1d(label[:count], label[count:]):
        pairs = strange & (label[objects] == unfound)
        if len(np.unique(objects[pairs])) > np.count_nonzero(label[:count] == unfound) / 2:
            raise InputError(
                f"what {file} calls {classes.names[unfound]!r} the detections call "
                f"{classes.names[np.bincount(label[found[pairs]]).argmax()]!r}. Classes are "
                "matched by name, so rename one, or choose another field with --class-field."
            )


def _compare_ground(
    centres: NDArray[np.float64], score: NDArray[np.float64], count: int, margin: float, file: Path
) -> list[str]:
    """A layer does not say what ground it covers, so nothing is left aside unasked."""
    labelled, found = centres[:count], centres[count:]
    if not len(found):
        return []

    def far(points: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.bool_]:
        hull = shapely.convex_hull(shapely.multipoints(others)).buffer(margin)
        return ~shapely.contains_xy(hull, *points.T)

    unscanned = far(labelled, found)
    if unscanned.all() and len(found) >= 10:
        raise InputError(
            f"the detections lie on other ground than {file}; check that both are of the same "
            "scenes, and that each has its right CRS"
        )
    unlabelled = far(found[np.argsort(-score[count:])[:count]], labelled)
    shares = {
        "of the labels lie far from all detections, and count as missed": unscanned.mean(),
        "of the best detections lie far from all labels, and count as false": unlabelled.mean(),
    }
    return [
        f"{share:.0%} {text}. If the two cover different ground, give what they share as --within."
        for text, share in shares.items()
        if share > 0.1
    ]
