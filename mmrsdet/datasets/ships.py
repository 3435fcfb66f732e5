"""HRSC2016 and SSDD for mmdet."""

from typing import Any, ClassVar

from mmdet.registry import DATASETS

from mmrsdet.annotations.hrsc import HRSC
from mmrsdet.annotations.ssdd import SSDD
from mmrsdet.datasets.base import TruthDataset


class _ShipDataset(TruthDataset):
    """Where the lists have no val, it is a tenth of train; trainval is then the listed train."""

    METAINFO: ClassVar = {"classes": ("ship",)}

    def __init__(
        self, *args: Any, oriented: bool = True, hold_out_val: bool = True, **kwargs: Any
    ) -> None:
        self.hold_out_val = hold_out_val
        super().__init__(*args, oriented=oriented, **kwargs)

    def source_options(self) -> dict[str, Any]:
        return super().source_options() | {"hold_out_val": self.hold_out_val}


@DATASETS.register_module()
class HRSCDataset(_ShipDataset):
    """HRSC2016 (Liu, Yuan, Weng and Yang): ships in optical images, split by its own lists."""

    SOURCE = HRSC


@DATASETS.register_module()
class SSDDDataset(_ShipDataset):
    """SSDD (Zhang et al.): 1,160 radar images with 2,587 ships, 928 for training and 232 for test.

    Some test images are among the training images too, and training leaves those out.
    `split="test_inshore"` and `"test_offshore"` give the two halves of test.
    """

    SOURCE = SSDD
