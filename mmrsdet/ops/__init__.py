"""Operators on torch tensors. They need no compiler and know nothing of mmdet."""

from mmrsdet.ops.deformable import deform_conv2d
from mmrsdet.ops.igiou import igiou_loss
from mmrsdet.ops.roi_pooling import Sampling, pool_pyramid
from mmrsdet.ops.suppression import nms, soft_nms

__all__ = ["Sampling", "deform_conv2d", "igiou_loss", "nms", "pool_pyramid", "soft_nms"]
