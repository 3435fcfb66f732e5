"""Augmentation for images taken from above, which have no upright side."""

from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmcv.transforms.utils import cache_randomness
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import autocast_box_type
from mmdet.structures.mask import BitmapMasks


@TRANSFORMS.register_module()
class RandomQuarterTurn(BaseTransform):
    """One of the eight quarter turns and mirror images, with equal chances.

    Pixels are moved, never resampled or cropped. Boxes, masks and segmentation maps follow.
    """

    @cache_randomness
    def _draw(self) -> tuple[bool, ...]:
        return tuple(map(bool, np.random.randint(2, size=3)))

    @autocast_box_type()
    def transform(self, results: dict) -> dict:
        transpose, mirror_x, mirror_y = self._draw()

        def move(pixels: np.ndarray) -> np.ndarray:
            moved = cv2.transpose(pixels) if transpose else pixels
            if mirror_x or mirror_y:
                moved = cv2.flip(moved, -1 if mirror_x and mirror_y else int(mirror_x))
            return moved.reshape(moved.shape[:2] + pixels.shape[2:])

        results["img"] = move(results["img"])
        height, width = results["img_shape"] = results["img"].shape[:2]
        matrix = np.eye(3, dtype=np.float32)[[1, 0, 2] if transpose else [0, 1, 2]]
        for axis, mirror, size in ((0, mirror_x, width), (1, mirror_y, height)):
            if mirror:
                matrix[axis] = size * matrix[2] - matrix[axis]
        results["homography_matrix"] = matrix @ results.get("homography_matrix", np.eye(3))
        if len(results.get("gt_bboxes", ())):
            results["gt_bboxes"].project_(matrix)
        if results.get("gt_masks") is not None:
            masks: Any = results["gt_masks"].to_ndarray()
            results["gt_masks"] = BitmapMasks(
                [move(m.astype(np.uint8)) for m in masks], height, width
            )
        if results.get("gt_seg_map") is not None:
            results["gt_seg_map"] = move(results["gt_seg_map"])
        return results
