"""Exact detection metrics on flat arrays, with no torch."""

from mmrsdet.scoring.bootstrap import Comparison, Difference, compare
from mmrsdet.scoring.matching import Outcomes, find_outcomes
from mmrsdet.scoring.scores import Scores, evaluate

__all__ = ["Comparison", "Difference", "Outcomes", "Scores", "compare", "evaluate", "find_outcomes"]
