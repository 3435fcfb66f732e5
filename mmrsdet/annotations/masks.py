"""The polygons of a COCO file: for its own boxes, or matched to those of another labelling."""

from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

import msgspec
import numpy as np

from mmrsdet.annotations import outlines
from mmrsdet.annotations.arrays import Id, Truth
from mmrsdet.annotations.coco import MAX_JSON_MIB
from mmrsdet.annotations.coco_entries import parse
from mmrsdet.annotations.names import plain
from mmrsdet.errors import InputError
from mmrsdet.files import read_limited

# Two people's boxes around one small object can overlap this little.
MIN_IOU = 0.3

_Pixel = Annotated[float, msgspec.Meta(gt=-1e6, lt=1e6)]
Polygons = list[list[_Pixel]]


class _Image(msgspec.Struct):
    id: Id
    file_name: str


class _Category(msgspec.Struct):
    id: Id
    name: str


class _Outline(msgspec.Struct):
    image_id: Id
    category_id: Id
    bbox: tuple[_Pixel, _Pixel, _Pixel, _Pixel]
    segmentation: Polygons


class _File(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Outline]


class _Object(msgspec.Struct):
    segmentation: list[list[_Pixel] | _Pixel] | dict[str, Any] | None = None
    iscrowd: Any = None
    obb: Any = None


class _Objects(msgspec.Struct):
    annotations: list[_Object] = []


def rectangles_of_polygons(path: Path) -> dict[int, outlines.Outline]:
    """By row, the smallest rectangle around each annotation that has polygons and no `obb`."""
    content = parse(read_limited(path, MAX_JSON_MIB), _Objects, str(path), "COCO truth")
    rectangles = {}
    for row, each in enumerate(content.annotations):
        if each.obb or not each.segmentation:
            continue
        if isinstance(each.segmentation, list):
            # Some converters leave out the outer list.
            bare = [number for number in each.segmentation if isinstance(number, float)]
            parts = [part for part in each.segmentation if isinstance(part, list)]
            if points := outlines.points_of([bare, *parts]):
                rectangles[row] = outlines.around(points)
        elif not each.iscrowd:
            raise InputError(
                f"{path}: annotation {row} is a run-length mask, and oriented boxes are made from "
                "polygons; export the masks as polygons"
            )
    return rectangles


def polygons_of_boxes(truth: Truth, path: Path) -> dict[int, Polygons]:
    """By row of `truth`. Images are matched by file name and classes by name."""
    from pycocotools.mask import iou
    from scipy.optimize import linear_sum_assignment

    content = parse(read_limited(path, MAX_JSON_MIB), _File, str(path), "COCO JSON with polygons")
    images = {image.id: PureWindowsPath(image.file_name).stem for image in content.images}
    classes = {category.id: plain(category.name) for category in content.categories}
    drawings, boxes = defaultdict(list), defaultdict(list)
    for outline in content.annotations:
        drawings[images.get(outline.image_id), classes.get(outline.category_id)].append(outline)
    for row, (image, label) in enumerate(zip(truth.image, truth.label, strict=True)):
        boxes[Path(truth.image_files[image]).stem, plain(truth.classes[label])].append(row)
    polygons = {}
    for group in boxes.keys() & drawings.keys():
        rows, drawn = boxes[group], drawings[group]
        overlaps = iou(truth.xywh[rows], np.array([each.bbox for each in drawn]), [0] * len(drawn))
        overlaps = np.where(overlaps >= MIN_IOU, overlaps, 0)
        for box, match in zip(*linear_sum_assignment(overlaps, maximize=True), strict=True):
            if overlaps[box, match]:
                polygons[rows[box]] = drawn[match].segmentation
    if 2 * len(polygons) < len(truth):
        raise InputError(
            f"{path} has masks for only {len(polygons):,} of the {len(truth):,} boxes; give "
            "the masks of these images, under the same file names and class names"
        )
    return polygons
