"""Layers that would get a misleading score: each is refused, or gets a note."""

from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from mmrsdet.annotations.gis_layers import Layer
from mmrsdet.annotations.names import Classes
from mmrsdet.errors import InputError
from mmrsdet.scoring.layer_fields import numbers

# Detectors report boxes from a score of 0.05 or less.
_WEAK = 0.15


def refuse_mixed_kinds(models: list[list[Layer]]) -> None:
    """Among the layers that `detect` wrote, which tell their kind by their fields."""
    layers = (layer for each in models for layer in each if "x_min" in layer.fields)
    kinds = {"length_px" in layer.fields: layer for layer in layers}
    if len(kinds) > 1:
        raise InputError(
            f"{kinds[True]} has oriented boxes, but {kinds[False]} only upright ones. Give "
            "results of one kind."
        )


def note_threshold(models: list[list[Layer]]) -> list[str]:
    """For a map, `detect` leaves out weak boxes, and they would have added to the AP."""
    written = [layers for layers in models if layers and layers[0].is_detections]
    return [
        f"No detection of {layers[0].file} scores under {least:.2f}, and weaker ones add to AP. "
        "For an AP to compare with others, run `mmrsdet detect` with --min-score 0."
        for layers in written
        if (least := numbers(layers, "score").min()) > _WEAK
    ]


def refuse_renamed_class(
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


def compare_ground(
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
