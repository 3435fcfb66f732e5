"""Augmentation for images taken from above, which have no upright side."""

from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmcv.transforms.utils import cache_randomness
from mmdet.datasets.transforms import RandomCrop
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import autocast_box_type
from mmdet.structures.mask import BitmapMasks

from mmrsdet.geometry import Turn, Upright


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
class RandomObjectCrop(RandomCrop):
    """A square crop that holds a randomly chosen object, anywhere within it.

    Most of an aerial image is background, so this shows a network more objects for the same
    work. Each class in the image is as likely to be chosen. A box of which less than
    `min_visible` remains stops being a target. With the chance `anywhere`, the crop is placed
    without regard to objects, so that the network also learns the ground far from them.
    """

    def __init__(self, size: int, min_visible: float = 0.5, anywhere: float = 0.0) -> None:
        super().__init__((size, size), allow_negative_crop=True)
        self.size = size
        self.min_visible = min_visible
        self.anywhere = anywhere

    @autocast_box_type()
    def transform(self, results: dict) -> dict:
        boxes, labels = results["gt_bboxes"].numpy(), results["gt_bboxes_labels"]
        limit = np.maximum(np.array(results["img"].shape[1::-1]) - self.size, 0)
        low, high = np.zeros(2), limit
        if len(boxes) and not (self.anywhere and np.random.random() < self.anywhere):
            of_one_class = boxes[labels == np.random.choice(np.unique(labels))]
            box = of_one_class[np.random.randint(len(of_one_class))]
            low, high = np.sort([box[2:] - self.size, box[:2]], axis=0).clip(0, limit)
        self._corner = np.random.uniform(low, high).round().astype(int)
        shapes, window = Upright.from_corners(boxes), [*self._corner, *(self._corner + self.size)]
        visible = shapes.area_within(window) >= self.min_visible * shapes.area
        results["gt_ignore_flags"] = results.get("gt_ignore_flags", False) | ~visible
        return super().transform(results)

    def _rand_offset(self, margin: tuple[int, int]) -> tuple[int, int]:
        return int(self._corner[1]), int(self._corner[0])
