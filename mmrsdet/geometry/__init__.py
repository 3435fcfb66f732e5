"""Kinds of box behind one interface. Needs no torch, and imports Numba only when it is used."""

from mmrsdet.geometry.oriented import Oriented, Quadrilaterals
from mmrsdet.geometry.pairs import candidate_pairs, overlapping_pairs
from mmrsdet.geometry.rows import from_rows, to_rows
from mmrsdet.geometry.shapes import Shapes
from mmrsdet.geometry.turns import TURNS, Turn
from mmrsdet.geometry.upright import Upright

__all__ = [
    "TURNS",
    "Oriented",
    "Quadrilaterals",
    "Shapes",
    "Turn",
    "Upright",
    "candidate_pairs",
    "from_rows",
    "overlapping_pairs",
    "to_rows",
]
