"""RSOD for mmdet."""

from typing import ClassVar

from mmdet.registry import DATASETS

from mmrsdet.annotations.rsod import RSOD
from mmrsdet.datasets.base import TruthDataset


@DATASETS.register_module()
class RSODDataset(TruthDataset):
    """RSOD (Long, Gong, Xiao and Liu): 976 images of aircraft, tanks, overpasses and playgrounds.

    The split, 60-20-20 by default, is computed from the files. The set holds some images twice
    under different names, and those always share a part.
    """

    SOURCE = RSOD
    METAINFO: ClassVar = {"classes": RSOD.CLASSES}
