"""Augmentation for images taken from above, which have no upright side."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmcv.transforms.utils import cache_randomness
from mmdet.datasets.transforms import RandomCrop
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import autocast_box_type
from mmdet.structures.mask import BitmapMasks
from numpy.typing import NDArray

from mmrsdet.geometry import Oriented, Shapes, Turn
from mmrsdet.geometry.shapes import into_axes
from mmrsdet.models.instances import to_shapes

# More would place every object near a border in the same way.
_TRIES = 4


@TRANSFORMS.register_module()
class UndoLabelShift(BaseTransform):
    """Put boxes that all lie `shift` pixels from their objects, in x and y, back on them.

    A turned or mirrored image has such a shift in another direction, so to a network it is noise.
    This goes straight after `LoadAnnotations`. `GIoUMetric(label_shift=shift)` then scores the
    model against the labels as they are.
    """

    def __init__(self, shift: tuple[float, float]) -> None:
        self.shift = shift

    @autocast_box_type()
    def transform(self, results: dict) -> dict:
        results["gt_bboxes"].translate_([-distance for distance in self.shift])
        return results


@TRANSFORMS.register_module()
class RandomQuarterTurn(BaseTransform):
    """One of the eight quarter turns and mirror images, with equal chances.

    Pixels are moved, never resampled or cropped. Boxes, masks and segmentation maps follow.
    """

    @cache_randomness
    def _draw(self) -> Turn:
        return Turn(*map(bool, np.random.randint(2, size=3)))

    @autocast_box_type()
    def transform(self, results: dict) -> dict:
        turn = self._draw()
        matrix = turn.matrix(*results["img"].shape[1::-1]).astype(np.float32)
        results["img"] = turn.pixels(results["img"])
        height, width = results["img_shape"] = results["img"].shape[:2]
        results["homography_matrix"] = matrix @ results.get("homography_matrix", np.eye(3))
        if len(results.get("gt_bboxes", ())):
            results["gt_bboxes"].project_(matrix)
        if results.get("gt_masks") is not None:
            masks: Any = results["gt_masks"].to_ndarray()
            results["gt_masks"] = BitmapMasks(
                [turn.pixels(m.astype(np.uint8)) for m in masks], height, width
            )
        if results.get("gt_seg_map") is not None:
            results["gt_seg_map"] = turn.pixels(results["gt_seg_map"])
        return results


@TRANSFORMS.register_module()
class RandomRotation(BaseTransform):
    """With the chance `prob`, turn the image about its centre by any angle. It keeps its size.

    This is for oriented boxes: an upright one would grow to hold its own turned corners. Boxes of
    the `round_labels`, such as storage tanks, keep their angles. A box of which less than
    `min_visible` remains stops being a target.
    """

    def __init__(
        self, prob: float = 1.0, min_visible: float = 0.5, round_labels: Sequence[int] = ()
    ) -> None:
        self.prob = prob
        self.min_visible = min_visible
        self.round_labels = round_labels

    @cache_randomness
    def _draw(self) -> float:
        return np.random.uniform(-np.pi, np.pi) if np.random.random() < self.prob else 0.0

    @autocast_box_type()
    def transform(self, results: dict) -> dict:
        if not (angle := self._draw()):
            return results
        width, height = results["img"].shape[1::-1]
        view = Oriented([width / 2, height / 2, width, height, angle])
        return _cut_out(results, view, self.min_visible, self.round_labels)


@TRANSFORMS.register_module()
class RandomObjectCrop(RandomCrop):
    """A square crop that holds a randomly chosen object, anywhere within it.

    Most of an aerial image is background, so this shows a network more objects for the same
    work. Each class in the image is as likely to be chosen. A box of which less than
    `min_visible` remains stops being a target. With the chance `anywhere`, the crop is placed
    without regard to objects, so that the network also learns the ground far from them.

    With the chance `rotate`, the crop lies at any angle. That costs less than `RandomRotation`
    before a crop, and leaves fewer empty corners than one after it. `round_labels` are as there.
    """

    def __init__(
        self,
        size: int,
        min_visible: float = 0.5,
        anywhere: float = 0.0,
        rotate: float = 0.0,
        round_labels: Sequence[int] = (),
    ) -> None:
        super().__init__((size, size), allow_negative_crop=True)
        self.size = size
        self.min_visible = min_visible
        self.anywhere = anywhere
        self.rotate = rotate
        self.round_labels = round_labels

    @autocast_box_type()
    def transform(self, results: dict) -> dict:
        shapes, labels = to_shapes(results["gt_bboxes"]), results["gt_bboxes_labels"]
        extent, chosen = np.array(results["img"].shape[1::-1]), None
        if len(shapes) and not (self.anywhere and np.random.random() < self.anywhere):
            of_one_class = shapes[labels == np.random.choice(np.unique(labels))]
            chosen = of_one_class[np.random.randint(len(of_one_class))]
        if self.rotate and np.random.random() < self.rotate:
            view = self._turned_view(chosen, extent)
            return _cut_out(results, view, self.min_visible, self.round_labels)
        limit = np.maximum(extent - self.size, 0)
        low, high = np.zeros(2), limit
        if chosen is not None:
            box = chosen.corners[0]
            low, high = np.sort([box[2:] - self.size, box[:2]], axis=0).clip(0, limit)
        self._corner = np.random.uniform(low, high).round().astype(int)
        window = [*self._corner, *(self._corner + self.size)]
        visible = shapes.area_within(window) >= self.min_visible * shapes.area
        results["gt_ignore_flags"] = results.get("gt_ignore_flags", False) | ~visible
        return super().transform(results)

    def _rand_offset(self, margin: tuple[int, int]) -> tuple[int, int]:
        return int(self._corner[1]), int(self._corner[0])

    def _turned_view(self, chosen: Shapes | None, extent: NDArray) -> Oriented:
        """Of a few random crops that hold the object, the first that is fullest of the image."""
        angle, sides = np.random.uniform(-np.pi, np.pi, 1), np.minimum(extent, self.size)
        if chosen is None:
            centres = np.random.uniform(0, extent, (_TRIES, 2))
        else:
            points = into_axes(chosen.outlines, angle)[0]
            # In a narrow image, a long object may now lie across it.
            sides = np.ceil(np.ptp(points, axis=0)).clip(sides, self.size)
            low, high = np.sort([points.max(axis=0) - sides / 2, points.min(axis=0) + sides / 2], 0)
            centres = into_axes(np.random.uniform(low, high, (1, _TRIES, 2)), -angle)[0]
        views = Oriented(np.column_stack([centres, np.tile([*sides, *angle], (_TRIES, 1))]))
        return views[views.area_within([0, 0, *extent]).round().argmax()]


def _cut_out(
    results: dict, view: Oriented, min_visible: float, round_labels: Sequence[int]
) -> dict:
    """Make this rectangle of the image the whole image. What lies beyond the image is black."""
    x, y, width, height, angle = view.numbers[0].tolist()
    width, height, cos, sin = round(width), round(height), np.cos(angle), np.sin(angle)
    matrix = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    matrix[:2, 2] = (width / 2, height / 2) - matrix[:2, :2] @ (x, y)
    # OpenCV counts from the centre of the first pixel.
    of_pixels = np.column_stack([matrix[:2, :2], matrix[:2] @ (0.5, 0.5, 1) - 0.5])

    def warped(pixels: NDArray, method: int = cv2.INTER_NEAREST, fill: int = 0) -> NDArray:
        turned = cv2.warpAffine(pixels, of_pixels, (width, height), flags=method, borderValue=fill)
        return turned.reshape(height, width, *pixels.shape[2:])

    results["img"], results["img_shape"] = warped(results["img"], cv2.INTER_LINEAR), (height, width)
    before = results.get("homography_matrix", np.eye(3))
    results["homography_matrix"] = (matrix @ before).astype(np.float32)
    if results.get("gt_masks") is not None:
        masks = [warped(mask.astype(np.uint8)) for mask in results["gt_masks"].to_ndarray()]
        results["gt_masks"] = BitmapMasks(masks, height, width)
    if results.get("gt_seg_map") is not None:
        results["gt_seg_map"] = warped(results["gt_seg_map"], fill=results.get("ignore_index", 255))
    if not len(boxes := results.get("gt_bboxes", ())):
        return results
    unturned = boxes.clone()
    boxes.project_(matrix)
    for row in np.flatnonzero(np.isin(results["gt_bboxes_labels"], round_labels)).tolist():
        moved = unturned[row]
        moved.translate_((boxes[row].centers - moved.centers)[0].tolist())
        boxes[row : row + 1] = moved
    shapes = to_shapes(boxes)
    visible = shapes.area_within([0, 0, width, height])
    hidden = visible < min_visible * shapes.area
    results["gt_ignore_flags"] = results.get("gt_ignore_flags", False) | hidden
    for key in ("gt_bboxes", "gt_bboxes_labels", "gt_ignore_flags", "gt_masks"):
        if results.get(key) is not None:
            results[key] = results[key][np.flatnonzero(visible > 0)]
    results["gt_bboxes"].clip_((height, width))
    return results
