"""The `iou_calculator` of each stage's assigner."""

from mmdet.registry import TASK_UTILS
from mmdet.structures.bbox import bbox_overlaps, get_box_tensor
from torch import Tensor

from mmrsdet.models.proposals import footprints
from mmrsdet.ops import oriented_iou


@TASK_UTILS.register_module()
class EnclosingOverlaps:
    """Anchors are upright, so an oriented box counts as the upright one around it."""

    def __call__(
        self, first: Tensor, second: Tensor, mode: str = "iou", is_aligned: bool = False
    ) -> Tensor:
        first, second = footprints(get_box_tensor(first)), footprints(get_box_tensor(second))
        return bbox_overlaps(first, second, mode, is_aligned)


@TASK_UTILS.register_module()
class OrientedOverlaps:
    """The exact overlap of oriented boxes."""

    def __call__(
        self, first: Tensor, second: Tensor, mode: str = "iou", is_aligned: bool = False
    ) -> Tensor:
        return oriented_iou(get_box_tensor(first), get_box_tensor(second), mode, is_aligned)
