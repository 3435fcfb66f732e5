"""A picture's local contrast on a small grid, which re-encoding and resizing leave much as it was.

A 64-bit perceptual hash cannot stand in for it. Over NWPU, RSOD, SSDD and HRSC2016, a distance
that admits the real twins admits hundreds of other pairs, and once the images are gone nothing is
left to take a second look at.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from mmrsdet.geometry import TURNS

SIDE = 28
CELLS = SIDE * SIDE
# Two cells a byte.
BYTES = CELLS // 2

# One row of cells, from -7 to 7, a picture.
Sketches = NDArray[np.int8]

_LEVELS = 7
# Of a picture that is known in other ways. It is like nothing.
UNDRAWN = bytes([_LEVELS << 4 | _LEVELS]) * BYTES
# Cells left out at each edge, where unrelated images share frames and white rows.
_RIM = 2
# Contrast is scaled to its peak, but never so far that an eighth of a grey level would show.
_LEAST_PEAK = 5.0
_FAINTEST = 1 / 8
# Fewer marks than this are one small object on a blank, which many pictures are.
_LEAST_MARKS = 40
# In those four sets the twins reach 0.87, and no other pair passes 0.77.
_LEAST_LIKENESS = 0.8
# A bright object in the same place passes that test alone. By signs the faint ground counts too.
_LEAST_LIKENESS_OF_SIGNS = 0.4


def draw(grey: NDArray[np.uint8]) -> bytes:
    import cv2

    size = (SIDE + 2 * _RIM,) * 2
    small = cv2.resize(grey.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    contrast = (small - cv2.blur(small, (3, 3)))[_RIM:-_RIM, _RIM:-_RIM].ravel()
    # The root keeps a few bright cells from outweighing all the others.
    strength = np.sqrt(np.abs(contrast))
    levels = np.rint(strength * _LEVELS / max(strength.max(), _LEAST_PEAK))
    # However bright a ship is, the sea around it keeps its signs.
    levels = np.sign(contrast) * np.maximum(levels, np.abs(contrast) > _FAINTEST)
    halves = (levels + _LEVELS).astype(np.uint8)
    return (halves[::2] << 4 | halves[1::2]).tobytes()


def unpack(sketches: Sequence[bytes]) -> Sketches:
    packed = np.frombuffer(b"".join(sketches), np.uint8)
    halves = np.stack([packed >> 4, packed & 15], axis=-1)
    return halves.reshape(-1, CELLS).astype(np.int8) - _LEVELS


def are_telling(sketches: Sketches) -> NDArray[np.bool_]:
    return np.count_nonzero(sketches, axis=1) >= _LEAST_MARKS


def are_alike(first: Sketches, second: Sketches) -> NDArray[np.bool_]:
    """Whether each row shows what the other's row does, in one of the eight orientations."""
    ones = first.astype(np.float32)
    # Sums of these small whole numbers are exact, so every machine gives the same answer.
    turned = second.take(_turned_cells(), axis=1)
    best = np.einsum("pc,ptc->pt", ones, turned.astype(np.float32)).argmax(axis=1)
    others = turned[np.arange(len(best)), best].astype(np.float32)
    return (_cosine(ones, others) >= _LEAST_LIKENESS) & (
        _cosine(np.sign(ones), np.sign(others)) >= _LEAST_LIKENESS_OF_SIGNS
    )


def without_orientation(sketches: Sketches) -> NDArray[np.float32]:
    """The sum of a sketch's eight orientations: 105 numbers that no turn or mirroring changes."""
    cells = _turned_cells()
    orbits = cells[:, np.unique(cells.min(axis=0))]
    return sketches.take(orbits, axis=1).sum(axis=1, dtype=np.float32)


@cache
def _turned_cells() -> NDArray[np.intp]:
    grid = np.arange(CELLS).reshape(SIDE, SIDE)
    return np.stack([turn.pixels(grid).ravel() for turn in TURNS])


def _cosine(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float64]:
    pairs = ((first, second), (first, first), (second, second))
    cross, *squares = (np.einsum("pc,pc->p", *pair).astype(np.float64) for pair in pairs)
    return cross / np.sqrt(squares[0] * squares[1])
