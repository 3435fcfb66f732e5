"""DIOR for mmdet."""

from typing import ClassVar

from mmdet.registry import DATASETS

from mmrsdet.annotations.dior import DIOR
from mmrsdet.datasets.base import TruthDataset


@DATASETS.register_module()
class DIORDataset(TruthDataset):
    """DIOR (Li, Wan, Cheng, Meng and Han): 23,463 images with 192,465 usable boxes in 20 classes.

    The split is the official one: 5,862 images for train, 5,863 for val and 11,738 for test.
    `oriented=True` reads DIOR-R, the download's oriented boxes.
    """

    SOURCE = DIOR
    METAINFO: ClassVar = {"classes": DIOR.CLASSES}
