"""Operators on torch tensors. They need no compiler and know nothing of mmdet."""

from mmrsdet.ops.deformable import deform_conv2d
from mmrsdet.ops.igiou import igiou_loss, oriented_giou_loss, oriented_igiou_loss, oriented_iou_loss
from mmrsdet.ops.oriented import oriented_iou, oriented_nms
from mmrsdet.ops.roi_pooling import Sampling, pool_pyramid
from mmrsdet.ops.suppression import nms, soft_nms

__all__ = [
    "Sampling",
    "deform_conv2d",
    "igiou_loss",
    "nms",
    "oriented_giou_loss",
    "oriented_igiou_loss",
    "oriented_iou",
    "oriented_iou_loss",
    "oriented_nms",
    "pool_pyramid",
    "soft_nms",
]
