"""Losses on the exact overlap of oriented boxes, with the arguments of mmdet's `GIoULoss`."""

from mmdet.registry import MODELS

from mmrsdet.models.igiou_loss import OverlapLoss
from mmrsdet.ops import oriented_giou_loss, oriented_igiou_loss, oriented_iou_loss


@MODELS.register_module()
class OrientedIoULoss(OverlapLoss):
    """1 - IoU."""

    of_pairs = staticmethod(oriented_iou_loss)


@MODELS.register_module()
class OrientedGIoULoss(OrientedIoULoss):
    """1 - GIoU, whose enclosing box has the truth's axes."""

    of_pairs = staticmethod(oriented_giou_loss)


@MODELS.register_module()
class OrientedIGIoULoss(OrientedIoULoss):
    """The improved GIoU loss of Qian et al. (2020), from that GIoU."""

    of_pairs = staticmethod(oriented_igiou_loss)
