"""Fusion of several detectors' boxes, and its fit to validation data. Needs no torch."""

from mmrsdet.ensemble.fitting import Fit, fit_ensemble
from mmrsdet.ensemble.fusion import Ensemble
from mmrsdet.ensemble.results import fuse_results, read_members

__all__ = ["Ensemble", "Fit", "fit_ensemble", "fuse_results", "read_members"]
