"""Boxes that lie on no ground."""

import numpy as np
from numpy.typing import NDArray

from mmrsdet.geometry import Shapes
from mmrsdet.imagery.values import Mask

# A box is tried at this many points along each side. It is odd, so that one is the centre.
POINTS = 21


def mostly_on_nodata(shapes: Shapes, ground: Mask, is_unsure: bool) -> NDArray[np.bool_]:
    """Whether over half of each box is off `ground`, which is in the boxes' own pixels.

    Where nodata is only a guess from the colour, a box stays if its centre is on ground: the box
    of a slanting ship on a black sea is mostly black.
    """
    steps = (np.arange(POINTS) + 0.5) / POINTS
    along, across = (each.reshape(-1, 1) for each in np.meshgrid(steps, steps))
    first, second, _, last = shapes.outlines.transpose(1, 0, 2)[:, :, None]
    points = first + along * (second - first) + across * (last - first)
    x, y = points.astype(int).clip(0, np.array(ground.shape[::-1]) - 1).transpose(2, 0, 1)
    off = ~ground[y, x]
    return (off.mean(axis=1) > 0.5) & (off[:, POINTS**2 // 2] | (not is_unsure))
