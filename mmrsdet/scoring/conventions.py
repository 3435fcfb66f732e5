"""Results that score next to nothing only because they are written in another convention.

The most confident detections are read in each other way. A way is evident if it finds many
objects, and several times as many as the results do as they stand. A bad model gains from none.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Detections, Id, Truth
from mmrsdet.annotations.matching_classes import dummy_label
from mmrsdet.errors import InputError
from mmrsdet.geometry import Oriented, Shapes, Upright, candidate_pairs
from mmrsdet.geometry.oriented import as_rectangles
from mmrsdet.geometry.shapes import Floats
from mmrsdet.scoring.matching import comparable_shapes

# With an AP50 this high, results are right as they stand.
CLEARLY_RIGHT = 0.3
_SAMPLE = 2000
_TIMES_AS_MANY = 4
_NO_ACCIDENT = 10
_AS_COCO = "Write each bbox as [x, y, width, height] in pixels, from the top left corner."


def refuse_other_convention(truth: Truth, detections: Detections, name: str) -> None:
    objects = truth.select(~(truth.crowd | truth.ignore))
    count = min(len(objects), len(detections), _SAMPLE)
    if count < 2:
        return
    best = detections.select(np.argpartition(-detections.score, count - 1)[:count])
    # In a file too small for that many hits, most boxes must fit, and closely.
    tiny = math.ceil(0.6 * max(len(objects), len(detections)))
    least, min_iou = (tiny, 0.9) if tiny < _NO_ACCIDENT else (max(_NO_ACCIDENT, count // 50), 0.5)
    if best.oriented is not None and objects.oriented is not None:
        # Boxes along the axes look the same whichever way their angles run, so they tell nothing.
        best = best.select(best.oriented.iou(_mirrored(best.oriented)) < 0.5)
    found = len(_objects_found(objects, best))
    readings = [
        (len(_objects_found(objects, other, min_iou)), cause, remedy)
        for other, cause, remedy in _other_readings(objects, best)
    ]
    instead, cause, remedy = max(readings, key=lambda reading: reading[0])
    if instead >= _TIMES_AS_MANY * found + least:
        raise InputError(
            f"{name}: {cause}. Allowing for that, {len(best):,} of its best detections find "
            f"{instead:,} objects; as they stand, {found:,}. {remedy}"
        )
    _refuse_fractions(objects, detections, name)


def _other_readings(objects: Truth, best: Detections) -> Iterator[tuple[Detections, str, str]]:
    """The detections as they may have been meant, the cause, and the remedy."""
    if best.oriented is None or objects.oriented is None:
        for cause, boxes in _other_boxes(objects, best):
            yield best.with_shapes(boxes), cause, _AS_COCO
    else:
        yield (
            best.with_shapes(_mirrored(best.oriented)),
            "its angles seem to run the other way",
            "Write them as radians, clockwise on the screen.",
        )
    for shift in (1, -1):
        image = _renumbered(objects.image_ids, shift)[best.image]
        yield (
            replace(best, image=image).select(image >= 0),
            "its image_id numbering seems to be off by one",
            f"Add {shift:+} to each, so that they are the truth's ids.",
        )
        label = _renumbered(objects.category_ids, shift)[best.label]
        relabelled = replace(best, label=label).select(label >= 0)
        if _is_more_than_confusion(objects, best, relabelled):
            yield (
                relabelled,
                "its category_id numbering seems to be off by one",
                f"Add {shift:+} to each, or give each entry its category_name.",
            )


def _other_boxes(truth: Truth, detections: Detections) -> Iterator[tuple[str, Upright]]:
    as_written = detections.xywh
    forms: dict[str, Callable[[Floats], Upright]] = {
        "[x, y, width, height]": Upright,
        "corners, [x1, y1, x2, y2]": Upright.from_corners,
        "corners with y first, [y1, x1, y2, x2]": lambda b: Upright.from_corners(
            b[:, [1, 0, 3, 2]]
        ),
        "centres and sizes, [cx, cy, width, height]": lambda b: Upright(
            np.hstack([b[:, :2] - b[:, 2:] / 2, b[:, 2:]])
        ),
    }
    in_pixels = as_written * np.tile(truth.image_sizes[detections.image], 2)
    for form, read in forms.items():
        yield f"its boxes seem to be {form}", read(as_written)
        yield f"its boxes seem to be {form}, normalised by the image's size", read(in_pixels)
    yield "the truth's boxes seem to be corners, [x1, y1, x2, y2]", Upright(detections.corners)


def _mirrored(shapes: Shapes) -> Oriented:
    return Oriented(as_rectangles(shapes).numbers * [1, 1, 1, 1, -1])


def _refuse_fractions(objects: Truth, detections: Detections, name: str) -> None:
    """Where the images' sizes are unknown, the numbers alone must tell."""
    sides = {"its": (detections, objects), "the truth's": (objects, detections)}
    for whose, (tiny, other) in sides.items():
        if 0 < tiny.xywh.max() < 1.5 and np.median(other.xywh[:, 2:]) > 3:
            raise InputError(
                f"{name}: {whose} boxes seem to be normalised by the image's size, for no number "
                f"in them is above {tiny.xywh.max():.2f}. {_AS_COCO}"
            )


def _renumbered(ids: list[Id], shift: int) -> NDArray[np.int32]:
    """For each id, the place of that id plus `shift`, or -1."""
    places = {id_: place for place, id_ in enumerate(ids)}
    return np.array(
        [places.get(i + shift, -1) if isinstance(i, int) else -1 for i in ids], np.int32
    )


def _is_more_than_confusion(objects: Truth, best: Detections, relabelled: Detections) -> bool:
    """A model may take one class for its neighbour, but not nearly every class for the next."""
    classes = objects.label[_objects_found(objects, relabelled)]
    located = len(_objects_found(objects, best, any_class=True))
    on_dummy = dummy_label(objects) is not None and (best.label == 0).mean() > 0.5
    return len(classes) >= 0.6 * located and (len(np.unique(classes)) > 1 or bool(on_dummy))


def _objects_found(
    objects: Truth, detections: Detections, min_iou: float = 0.5, any_class: bool = False
) -> NDArray[np.intp]:
    found, labelled = comparable_shapes(detections, objects)
    hit = np.zeros(len(objects), bool)
    groups = detections.image, objects.image
    for rows, boxes in candidate_pairs(found, labelled, groups, (min_iou, min_iou)):
        same = any_class | (detections.label[rows] == objects.label[boxes])
        hit[boxes[same & (found[rows].iou(labelled[boxes]) >= min_iou)]] = True
    return np.flatnonzero(hit)
