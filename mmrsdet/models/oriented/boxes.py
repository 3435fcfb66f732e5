"""Boxes at any angle, as a box type that mmdet's transforms can move.

A box is its centre's x and y, its width and height, and the angle of its width in radians,
clockwise on the screen. Its regular form is mmrotate's `le90`: the width is the longer side, and
the angle lies in [-pi/2, pi/2).
"""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from mmdet.structures.bbox import (
    BaseBoxes,
    HorizontalBoxes,
    register_box,
    register_box_converter,
)
from torch import Tensor

from mmrsdet.geometry import Oriented, Turn
from mmrsdet.ops.oriented import oriented_iou
from mmrsdet.ops.rectangles import turned

BOX_TYPE = "obox"

_FLIPS = {
    "horizontal": Turn(mirror_x=True),
    "vertical": Turn(mirror_y=True),
    "diagonal": Turn(mirror_x=True, mirror_y=True),
}


def wrapped(angle: Tensor) -> Tensor:
    """Into [-pi/2, pi/2)."""
    return (angle + math.pi / 2) % math.pi - math.pi / 2


def regularised(boxes: Tensor) -> Tensor:
    """The same (..., 5) rectangles in their regular form."""
    x, y, width, height, angle = boxes.unbind(-1)
    angle = wrapped(torch.where(width < height, angle + math.pi / 2, angle))
    return torch.stack([x, y, width.maximum(height), width.minimum(height), angle], dim=-1)


def corners_of(boxes: Tensor) -> Tensor:
    """From (..., 5) to (..., 4, 2), clockwise on the screen."""
    along, across = _half_sides(boxes)
    steps = [-along - across, along - across, along + across, across - along]
    return boxes[..., None, :2] + torch.stack(steps, dim=-2)


def to_upright(boxes: Tensor) -> Tensor:
    """x1, y1, x2, y2 of the upright box around each."""
    along, across = _half_sides(boxes)
    reach = along.abs() + across.abs()
    return torch.cat([boxes[..., :2] - reach, boxes[..., :2] + reach], dim=-1)


def from_upright(corners: Tensor) -> Tensor:
    """Boxes of x1, y1, x2, y2, with the angle 0."""
    boxes = HorizontalBoxes.xyxy_to_cxcywh(corners)
    return torch.cat([boxes, torch.zeros_like(boxes[..., :1])], dim=-1)


def _half_sides(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """The steps from the centre to the middles of two neighbouring sides."""
    cos, sin = boxes[..., 4].cos(), boxes[..., 4].sin()
    along, across = torch.stack([cos, sin], dim=-1), torch.stack([-sin, cos], dim=-1)
    return along * boxes[..., 2:3] / 2, across * boxes[..., 3:4] / 2


@register_box(BOX_TYPE)
class OrientedBoxes(BaseBoxes):
    """Whatever turns, mirrors, scales or cuts these boxes leaves them in their regular form."""

    box_dim = 5
    tensor: Tensor

    @property
    def centers(self) -> Tensor:
        return self.tensor[..., :2]

    @property
    def areas(self) -> Tensor:
        return self.widths * self.heights

    @property
    def widths(self) -> Tensor:
        return self.tensor[..., 2]

    @property
    def heights(self) -> Tensor:
        return self.tensor[..., 3]

    @property
    def corners(self) -> Tensor:
        return corners_of(self.tensor)

    @property
    def shapes(self) -> Oriented:
        return Oriented(self.tensor.cpu().double().numpy(force=True).reshape(-1, 5))

    def regularize_(self) -> None:
        self.tensor = regularised(self.tensor)

    def flip_(self, img_shape: tuple[int, int], direction: str = "horizontal") -> None:
        self.project_(_FLIPS[direction].matrix(img_shape[1], img_shape[0]))

    def translate_(self, distances: tuple[float, float]) -> None:
        self.tensor = self.tensor + self.new_tensor([*distances, 0, 0, 0])

    def clip_(self, img_shape: tuple[int, int]) -> None:
        """Shorten each box to the part of it that is in the image, as `Oriented.trimmed` does."""
        trimmed = self.shapes.trimmed([0, 0, img_shape[1], img_shape[0]])
        self.tensor = regularised(self.new_tensor(trimmed.numbers).view(self.shape))

    def rotate_(self, center: tuple[float, float], angle: float) -> None:
        """By degrees clockwise, as mmdet's transforms give them."""
        self.project_(np.vstack([cv2.getRotationMatrix2D(center, -angle, 1), [0, 0, 1]]))

    def project_(self, homography_matrix: Tensor | np.ndarray) -> None:
        """Where the map would skew a box, it keeps the skewed shape's centre, axis and area."""
        matrix = torch.as_tensor(homography_matrix).to(self.tensor)
        boxes = regularised(self.tensor)
        moved = (boxes[..., None, :2] * matrix[:, :2]).sum(-1) + matrix[:, 2]
        centre = moved[..., :2] / moved[..., 2:]
        # The map's derivative at each centre.
        local = (matrix[:2, :2] - centre[..., None] * matrix[2, :2]) / moved[..., 2:, None]
        a, b, c, d = local.flatten(-2).unbind(-1)
        cos, sin = boxes[..., 4].cos(), boxes[..., 4].sin()
        x, y = a * cos + b * sin, c * cos + d * sin
        stretch = x.hypot(y)
        sides = boxes[..., 2] * stretch, boxes[..., 3] * (a * d - b * c).abs() / stretch
        self.tensor = regularised(torch.stack([*centre.unbind(-1), *sides, y.atan2(x)], dim=-1))

    def rescale_(self, scale_factor: Sequence[float]) -> None:
        self.project_(np.diag([*scale_factor, 1.0]))

    def resize_(self, scale_factor: tuple[float, float]) -> None:
        """Scale the width and the height about the centre."""
        self.tensor = self.tensor * self.new_tensor([1, 1, *scale_factor, 1])

    def is_inside(
        self, img_shape: tuple[int, int], all_inside: bool = False, allowed_border: int = 0
    ) -> Tensor:
        """Whether any of each box is in the image, or all of it."""
        if all_inside:
            return self.convert_to("hbox").is_inside(img_shape, True, allowed_border)
        height, width = np.add(img_shape[:2], allowed_border)
        inside = self.shapes.area_within([-allowed_border, -allowed_border, width, height]) > 0
        return self.new_tensor(inside, dtype=torch.bool).view(self.shape[:-1])

    def find_inside_points(self, points: Tensor, is_aligned: bool = False) -> Tensor:
        """For M points and N boxes, (M, N); or (M,) if each point has a box of its own."""
        x, y = ((points if is_aligned else points[:, None]) - self.centers).unbind(-1)
        along, across = turned(x, y, self.tensor[:, 4].cos(), -self.tensor[:, 4].sin())
        return (along.abs() <= self.widths / 2) & (across.abs() <= self.heights / 2)

    @staticmethod
    def overlaps(
        boxes1: BaseBoxes,
        boxes2: BaseBoxes,
        mode: str = "iou",
        is_aligned: bool = False,
        eps: float = 1e-6,
    ) -> Tensor:
        """Exact, and without gradients. The mode `iof` divides by the area of the first box."""
        first, second = (boxes.convert_to(BOX_TYPE).tensor for boxes in (boxes1, boxes2))
        return oriented_iou(first, second, mode, is_aligned)

    @staticmethod
    def from_instance_masks(masks: Any) -> "OrientedBoxes":
        """The smallest rectangle around each mask's pixels."""
        boxes = np.zeros((len(masks), 5), np.float32)
        for box, mask in zip(boxes, masks.to_ndarray(), strict=True):
            if mask.any():
                pixels = cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8))).reshape(-1, 1, 2)
                corners = np.add(pixels, [[0, 0], [1, 0], [1, 1], [0, 1]], dtype=np.int32)
                outline = cv2.convexHull(corners.reshape(-1, 2))
                box[:] = Oriented.around(outline.reshape(1, -1, 2).astype(float)).numbers
        return OrientedBoxes(boxes)


register_box_converter(OrientedBoxes, HorizontalBoxes, to_upright)
register_box_converter(HorizontalBoxes, OrientedBoxes, from_upright)
