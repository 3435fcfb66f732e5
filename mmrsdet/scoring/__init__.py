"""Exact detection metrics on flat arrays, with no torch."""

from mmrsdet.scoring.matching import Outcomes, find_outcomes
from mmrsdet.scoring.scores import Scores, evaluate

__all__ = ["Outcomes", "Scores", "evaluate", "find_outcomes"]
