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
from mmrsdet.annotations.gis_layers import Layer
from mmrsdet.annotations.names import Classes
from mmrsdet.errors import InputError
from mmrsdet.geometry import Quadrilaterals, Shapes, Upright, overlapping_pairs
from mmrsdet.geometry.shapes import into_axes
from mmrsdet.scoring.ground_plane import (
    Features,
    as_drawn,
    boxes_along,
    common_angle,
    coordinates,
    grid_of,
    on_one_plane,
)
from mmrsdet.scoring.layer_checks import (
    compare_ground,
    note_threshold,
    refuse_mixed_kinds,
    refuse_renamed_class,
)
from mmrsdet.scoring.layer_fields import class_names, numbers, polygon_layers, scores, texts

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
    """Only what lies in the ground of `within`, which are layers or rasters, is scored.

    By default that is the labelled area, if the file of labels has such a layer.
    """
    notes: list[str] = []
    files = [polygon_layers(file, notes) for file in (labels, *results.values(), *within)]
    plane = iter(on_one_plane([layer for layers in files for layer in layers]))
    files = [[next(plane) for _ in layers] for layers in files]
    found = files[1 : len(results) + 1]
    labelled = [layer for layer in files[0] if not layer.is_area] or files[0]
    if not labelled:
        raise InputError(f"{labels} holds no polygons; give the layer of labels")
    areas = [layer for layers in files[len(results) + 1 :] for layer in layers]
    areas = areas or [layer for layer in files[0] if layer.is_area and not labelled[0].is_area]
    detected = [layer for layers in found for layer in layers]
    layers = labelled + detected

    # From here on a row is any feature: the labels first, and then each model's detections.
    features = np.concatenate([layer.shapes for layer in layers])
    counts = [sum(len(layer.shapes) for layer in each) for each in (labelled, *found)]
    owner, count = np.repeat(np.arange(len(counts)), counts), counts[0]
    names = class_names(labelled, detected, class_field)
    classes = Classes.found([*sorted(set(names[:count])), *sorted(set(names[count:]))])
    label = np.array([classes[name] for name in names], np.int32)
    score = np.concatenate([np.zeros(count), *map(scores, detected)])

    refuse_mixed_kinds(found)
    scene, angle, pixel, is_oriented = _grids(features, layers, count)
    notes += note_threshold(found)
    of_labels = common_angle(features[:count]) if is_oriented and count >= _TELLS_UPRIGHT else None
    if of_labels is not None and common_angle(features[count:]) is None:
        angle, is_oriented = np.full(len(features), of_labels), False
        notes += [f"The boxes of {labels} are all upright, so upright boxes are compared."]
    boxes = as_drawn(features) if is_oriented else boxes_along(features, angle)
    i, j = overlapping_pairs(boxes[:count], boxes[count:], min_shares=(0.49, 0.49))
    refuse_renamed_class(classes, label, count, i, j + count, labels)
    leader = _leaders(i, j + count, len(features))
    centres = boxes.outlines.mean(axis=1)[leader]
    side = _BLOCK * np.sqrt(np.median(boxes.area[:count]))
    kept = np.ones(len(features), bool)
    if areas:
        ground = shapely.STRtree(np.concatenate([layer.shapes for layer in areas]))
        kept = np.isin(np.arange(len(kept)), ground.query(shapely.points(centres), "intersects")[0])
        if not kept[:count].any():
            raise InputError(f"no label of {labels} lies within {areas[0]}; check its ground")
    else:
        notes += compare_ground(centres, score, count, side, labels)

    cells = np.column_stack([scene[leader], centres // side])
    blocks, block = np.unique(cells[kept], axis=0, return_inverse=True)
    image = np.full(len(features), -1, np.int32)
    image[kept] = block.ravel()
    outlines = into_axes(boxes.outlines, angle[leader]) / pixel[leader, None, None]
    shapes: Shapes = (Quadrilaterals if is_oriented else Upright).around(outlines)
    every = Detections.of(shapes, score, label, image)
    objects, marked = every.select(kept & (owner == 0)), texts(layers, "fitted_on") != ""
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


def _grids(features: Features, layers: list[Layer], count: int) -> tuple[Any, Any, Any, bool]:
    """Each feature's scene, that scene's angle and pixel, and whether the boxes are oriented."""
    scene = np.unique(texts(layers, "source"), return_inverse=True)[1]
    if count == len(features):
        return 0 * scene, np.zeros(count), np.ones(count), False
    tree = shapely.STRtree(features[count:])
    scene[:count] = scene[count + tree.query_nearest(features[:count], all_matches=False)[1]]
    x1, y1, x2, y2 = (numbers(layers, f) for f in ("x_min", "y_min", "x_max", "y_max"))
    own_areas = numbers(layers, "length_px") * numbers(layers, "width_px")
    said_oriented, grids = np.isfinite(own_areas), np.zeros((scene.max() + 1, 3))
    pixel_areas = np.where(said_oriented, own_areas, (x2 - x1) * (y2 - y1))
    order = count + np.argsort(scene[count:], kind="stable")
    for start, stop in pairwise([*np.unique(scene[order], return_index=True)[1], len(order)]):
        rows = order[start:stop]
        grids[scene[rows[0]]] = grid_of(
            features[rows], pixel_areas[rows], bool(said_oriented[rows].all())
        )
    angle, pixel, oriented = grids[scene].T
    return scene, angle, pixel, bool(oriented[count:].mean() > 0.5)


def _leaders(rows: NDArray[np.intp], others: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """For each feature, the first of those that a chain of these pairs joins it to."""
    graph = coo_array((np.ones(len(rows), bool), (rows, others)), (count, count))
    component = connected_components(graph, directed=False)[1]
    return np.unique(component, return_index=True)[1][component]
