"""mmdet 3.3's SSDHead trains, but cannot predict."""

from mmdet.models import SSDHead
from mmdet.registry import MODELS


@MODELS.register_module()
class RepairedSSDHead(SSDHead):
    """mmdet's `SSDHead`, mended so that it can predict as well as train."""

    # Prediction looks into `loss_cls`, which SSDHead alone among the dense heads never sets.
    loss_cls = None
