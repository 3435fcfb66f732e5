"""IoU of one box with many, in float32 and rounded as mmdet's `bbox_overlaps` rounds it."""

import numpy as np
from torch import Tensor

from mmrsdet.jit import kernel
from mmrsdet.ops.numba_support import as_array


def box_columns(boxes: Tensor) -> np.ndarray:
    """(4, N) rows of x1, y1, x2 and y2, the layout in which `iou_with` vectorises."""
    return as_array(boxes.float().T.contiguous())


@kernel(error_model="numpy")
def iou_with(
    box: np.ndarray, columns: np.ndarray, start: int, overlaps: np.ndarray, min_union: np.float32
) -> None:
    """Fill `overlaps` for the boxes from `start` on."""
    left, top, right, bottom = box
    area = (right - left) * (bottom - top)
    x1, y1, x2, y2 = columns[0, start:], columns[1, start:], columns[2, start:], columns[3, start:]
    zero = np.float32(0)
    for i in range(len(overlaps)):
        width = max(min(right, x2[i]) - max(left, x1[i]), zero)
        height = max(min(bottom, y2[i]) - max(top, y1[i]), zero)
        shared = width * height
        overlaps[i] = shared / max(area + (x2[i] - x1[i]) * (y2[i] - y1[i]) - shared, min_union)
