import mmrsdet.compat  # noqa: F401
from mmrsdet.metrics.giou_metric import GIoUMetric

__all__ = ["GIoUMetric"]
