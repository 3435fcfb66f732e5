import mmrsdet.compat  # noqa: F401
from mmrsdet.evaluation.giou_metric import GIoUMetric

__all__ = ["GIoUMetric"]
