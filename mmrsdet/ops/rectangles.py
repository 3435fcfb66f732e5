"""Pairs of oriented boxes in plain torch: differentiable, with no sorting, loop or host sync.

A box is cx, cy, w, h and radians clockwise on the screen, on the last axis. The others broadcast.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from mmrsdet.geometry.rectangle_overlaps import NO_STEP


class Pair(NamedTuple):
    """A box as seen from another, which is then upright and at the origin."""

    x: Tensor
    y: Tensor
    cos: Tensor
    sin: Tensor
    half_width: Tensor
    half_height: Tensor
    other_half_width: Tensor
    other_half_height: Tensor

    @classmethod
    def of(cls, box: Tensor, other: Tensor) -> "Pair":
        """From the differences of the numbers, so that the thinnest box still equals its copy."""
        x, y, width, height, angle = box.unbind(-1)
        other_x, other_y, other_width, other_height, other_angle = other.unbind(-1)
        x, y = turned(x - other_x, y - other_y, other_angle.cos(), -other_angle.sin())
        angle = angle - other_angle
        halves = (side / 2 for side in (width, height, other_width, other_height))
        return cls(x, y, angle.cos(), angle.sin(), *halves)

    def overlaps(self) -> Tensor:
        """Two rectangles are apart if they are apart along one of their four axes."""
        reach_x, reach_y = self._reach(self.half_width, self.half_height)
        other_x, other_y = self._reach(self.other_half_width, self.other_half_height)
        x, y = turned(self.x, self.y, self.cos, -self.sin)
        return (
            (self.x.abs() < reach_x + self.other_half_width)
            & (self.y.abs() < reach_y + self.other_half_height)
            & (x.abs() < other_x + self.half_width)
            & (y.abs() < other_y + self.half_height)
        )

    def shared_area(self) -> Tensor:
        """Exact. Pushing every point of the one outline to the nearest point of the other box
        leaves an outline around what they share. Its area is the sum of x dy over the sides."""
        w, h = self.half_width, self.half_height
        corners = torch.stack([-w, w, w, -w], -1), torch.stack([-h, -h, h, h], -1)
        x, y = turned(*corners, self.cos[..., None], self.sin[..., None])
        x, y = x + self.x[..., None], y + self.y[..., None]
        next_x, next_y = x.roll(-1, -1), y.roll(-1, -1)
        top, bottom, above, below = _within(y, next_y, self.other_half_height)
        start, end = x + above * (next_x - x), next_x - below * (next_x - x)
        left, right, before, after = _within(start, end, self.other_half_width)
        mean_x = (left + right + (left - right) * (before - after)) / 2
        area = (mean_x * (bottom - top)).sum(-1)
        # Rounding must leave no trace between boxes that are apart, nor lift an IoU above 1.
        most = 4 * torch.minimum(w * h, self.other_half_width * self.other_half_height)
        return torch.minimum(area.clamp(min=0), most) * self.overlaps()

    def enclosing_area(self) -> Tensor:
        """Of the smallest rectangle that holds both, and has the axes of the other."""
        reach_x, reach_y = self._reach(self.half_width, self.half_height)
        width = _span(self.x, reach_x, self.other_half_width)
        return width * _span(self.y, reach_y, self.other_half_height)

    def _reach(self, half_width: Tensor, half_height: Tensor) -> tuple[Tensor, Tensor]:
        """How far either box reaches along the axes of the other."""
        cos, sin = self.cos.abs(), self.sin.abs()
        return half_width * cos + half_height * sin, half_width * sin + half_height * cos


def turned(x: Tensor, y: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    """Points turned clockwise about the origin."""
    return x * cos - y * sin, x * sin + y * cos


def with_sides_from(shortest: float, boxes: Tensor) -> Tensor:
    return torch.cat([boxes[..., :2], boxes[..., 2:4].clamp(min=shortest), boxes[..., 4:]], -1)


def area_of(boxes: Tensor) -> Tensor:
    return boxes[..., 2] * boxes[..., 3]


def _within(start: Tensor, end: Tensor, limit: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Both ends of a run, brought within +-limit, and the share of the run that each cuts off."""
    limit = limit[..., None]
    first, last = (torch.minimum(torch.maximum(each, -limit), limit) for each in (start, end))
    step = end - start
    moves = step.abs() > NO_STEP
    step = torch.where(moves, step, torch.ones_like(step))
    before, after = ((cut * moves / step).clamp(0, 1) for cut in (first - start, end - last))
    return first, last, before, after


def _span(centre: Tensor, reach: Tensor, other_reach: Tensor) -> Tensor:
    return torch.maximum(centre + reach, other_reach) + torch.maximum(reach - centre, other_reach)
