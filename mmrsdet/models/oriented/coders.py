"""What the two stages of Oriented R-CNN (Xie et al., 2021) regress, in mmrotate's conventions."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmdet.models.task_modules import BaseBBoxCoder
from mmdet.registry import TASK_UTILS
from mmdet.structures.bbox import get_box_tensor
from torch import Tensor

from mmrsdet.models.oriented.boxes import corners_of, regularised, wrapped
from mmrsdet.ops.rectangles import turned

# As in mmdet, one step scales a side by at most 62.5.
_MOST_LOG_SCALE = math.log(1000 / 16)
# A box counts as upright if its long side's ends are level to within so many pixels.
_LEVEL = 0.1


class _StandardisingCoder(BaseBBoxCoder):
    def __init__(self, target_stds: Sequence[float], target_means: Sequence[float]) -> None:
        super().__init__()
        self.stds = tuple(target_stds)
        self.means = tuple(target_means)

    def _standardised(self, *parts: Tensor) -> Tensor:
        deltas = torch.cat(parts, -1)
        return (deltas - deltas.new_tensor(self.means)) / deltas.new_tensor(self.stds)

    def _parts(self, deltas: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The centre's shift, the sides' factors and the rest, in float32 or wider."""
        deltas = deltas.to(torch.promote_types(deltas.dtype, torch.float32))
        deltas = deltas * deltas.new_tensor(self.stds) + deltas.new_tensor(self.means)
        shift, log_scale, rest = deltas.split([2, 2, self.encode_size - 4], -1)
        return shift, log_scale.clamp(-_MOST_LOG_SCALE, _MOST_LOG_SCALE).exp(), rest


@TASK_UTILS.register_module()
class MidpointCoder(_StandardisingCoder):
    """From an upright anchor to an oriented box, in six numbers.

    Four are the usual deltas to the enclosing box. Two say how far from the midpoints of its top
    and right edges the corners lie, as shares of those edges.
    """

    encode_size = 6

    def __init__(
        self, target_stds: Sequence[float] = (1.0,) * 6, target_means: Sequence[float] = (0.0,) * 6
    ) -> None:
        super().__init__(target_stds, target_means)

    def encode(self, bboxes: Tensor, gt_bboxes: Tensor) -> Tensor:
        centre, sides = _centre_and_sides(get_box_tensor(bboxes))
        # For an image with no object, mmdet's sampler gives four columns.
        truths = get_box_tensor(gt_bboxes).reshape(-1, 5)
        corners = corners_of(F.pad(truths[:, 2:], (2, 0)))
        x, y = corners.unbind(-1)
        reach = corners.amax(1)
        # An upright box has two corners on each edge. The allowance is for both edges or neither,
        # as with it on one alone, the two that are chosen can be opposite corners.
        tilt = truths[:, 2:4].amax(1, keepdim=True) * (2 * truths[:, 4:]).sin().abs() / 2
        slack = 2 * _LEVEL * (tilt <= _LEVEL)
        along_top = x.masked_fill(y > slack - reach[:, 1:], -math.inf).amax(1)
        along_right = y.masked_fill(x < reach[:, :1] - slack, -math.inf).amax(1)
        return self._standardised(
            (truths[:, :2] - centre) / sides,
            torch.log(2 * reach / sides),
            torch.stack([along_top, along_right], -1) / (2 * reach),
        )

    def decode(
        self, bboxes: Tensor, bboxes_pred: Tensor, max_shape: Sequence[int] | None = None
    ) -> Tensor:
        """The four corners make a parallelogram, whose shorter diagonal is drawn out to match."""
        centre, sides = _centre_and_sides(get_box_tensor(bboxes))
        shift, scale, offsets = self._parts(bboxes_pred)
        width, height = (sides * scale).unbind(-1)
        along_top, along_right = offsets.clamp(-0.5, 0.5).unbind(-1)
        top = torch.stack([along_top * width, -height / 2], -1)
        right = torch.stack([width / 2, along_right * height], -1)
        radius = torch.maximum(_length(top), _length(right))
        top, right = top * (radius / _length(top)), right * (radius / _length(right))
        first, second = right - top, right + top
        # The longer side gives the angle, as the other may have no length.
        longer = torch.where(_length(first) > _length(second), first, second)
        shorter = torch.minimum(_length(first), _length(second))
        angle = wrapped(torch.atan2(longer[:, 1:], longer[:, :1]))
        return torch.cat([centre + shift * sides, _length(longer), shorter, angle], -1)


@TASK_UTILS.register_module()
class OrientedDeltaCoder(_StandardisingCoder):
    """From one oriented box to another, in five numbers.

    The centre moves along the first box's axes (mmrotate's `proj_xy`). The turn is at most 45
    degrees, as the sides may swap names (its `edge_swap`).
    """

    encode_size = 5

    def __init__(
        self, target_stds: Sequence[float] = (1.0,) * 5, target_means: Sequence[float] = (0.0,) * 5
    ) -> None:
        super().__init__(target_stds, target_means)

    def encode(self, bboxes: Tensor, gt_bboxes: Tensor) -> Tensor:
        centre, sides, angle = get_box_tensor(bboxes).split([2, 2, 1], -1)
        true_centre, true_sides, true_angle = get_box_tensor(gt_bboxes).split([2, 2, 1], -1)
        turn = wrapped(true_angle - angle)
        swap = turn.abs() >= math.pi / 4
        return self._standardised(
            _turned(true_centre - centre, -angle[:, 0]) / sides,
            torch.log(torch.where(swap, true_sides.flip(-1), true_sides) / sides),
            torch.where(swap, wrapped(turn + math.pi / 2), turn),
        )

    def decode(
        self, bboxes: Tensor, bboxes_pred: Tensor, max_shape: Sequence[int] | None = None
    ) -> Tensor:
        """`bboxes_pred` is (N, 5), or (N, 5 * classes). Centres stay within `max_shape`."""
        centre, sides, angle = get_box_tensor(bboxes)[:, None].split([2, 2, 1], -1)
        shift, scale, turn = self._parts(bboxes_pred.reshape(-1, bboxes_pred.shape[1] // 5, 5))
        x, y = (centre + _turned(shift * sides, angle[..., 0])).unbind(-1)
        if max_shape is not None:
            x, y = x.clamp(0, max_shape[1] - 1), y.clamp(0, max_shape[0] - 1)
        boxes = torch.cat([torch.stack([x, y], -1), sides * scale, angle + turn], -1)
        return regularised(boxes).flatten(1)


def _centre_and_sides(upright: Tensor) -> tuple[Tensor, Tensor]:
    return (upright[:, :2] + upright[:, 2:]) / 2, upright[:, 2:] - upright[:, :2]


def _length(vectors: Tensor) -> Tensor:
    return torch.linalg.vector_norm(vectors, dim=-1, keepdim=True)


def _turned(vectors: Tensor, angle: Tensor) -> Tensor:
    """Each of `vectors` (..., 2), clockwise on the screen."""
    x, y = vectors.unbind(-1)
    return torch.stack(turned(x, y, angle.cos(), angle.sin()), -1)
