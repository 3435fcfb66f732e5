from mmrsdet.evaluation.giou_metric import GIoUMetric

__all__ = ["GIoUMetric"]
