"""Why a model errs, and what each kind of error costs."""

from mmrsdet.scoring.analysis.kinds import Kind
from mmrsdet.scoring.analysis.summary import Analysis, analyse

__all__ = ["Analysis", "Kind", "analyse"]
