"""DOTA, HRSC2016 and SSDD for mmdet. Their boxes are oriented, unless `oriented` is False."""

from typing import Any, ClassVar

from mmdet.registry import DATASETS

from mmrsdet.annotations.dota import DOTA
from mmrsdet.annotations.hrsc import HRSC
from mmrsdet.annotations.ssdd import SSDD
from mmrsdet.datasets.base import TruthDataset


class _OrientedSet(TruthDataset):
    """Where the data has no val, it is a tenth of train; trainval is then the data's own train."""

    def __init__(
        self, *args: Any, oriented: bool = True, hold_out_val: bool = True, **kwargs: Any
    ) -> None:
        self.hold_out_val = hold_out_val
        kwargs["oriented"] = oriented
        super().__init__(*args, **kwargs)

    def source_options(self) -> dict[str, Any]:
        return super().source_options() | {"hold_out_val": self.hold_out_val}


@DATASETS.register_module()
class DOTADataset(_OrientedSet):
    """DOTA (Xia, Ding et al.): large aerial images with 15, 16 or 18 classes, as downloaded.

    `version` chooses among the labels of 1.0, 1.5 and 2.0; by default it is the earliest there.
    The test part has no labels, and serves to write Task1 files.
    """

    SOURCE = DOTA

    def __init__(self, *args: Any, version: str | None = None, **kwargs: Any) -> None:
        self.version = version
        super().__init__(*args, **kwargs)

    def source_options(self) -> dict[str, Any]:
        return super().source_options() | {"version": self.version}


@DATASETS.register_module()
class HRSCDataset(_OrientedSet):
    """HRSC2016 (Liu, Yuan, Weng and Yang): ships in optical images, split by its own lists."""

    SOURCE = HRSC
    METAINFO: ClassVar = {"classes": HRSC.CLASSES}


@DATASETS.register_module()
class SSDDDataset(_OrientedSet):
    """SSDD (Zhang et al.): 1,160 radar images with 2,587 ships, 928 for training and 232 for test.

    Some test images are among the training images too, and training leaves those out.
    `split="test_inshore"` and `"test_offshore"` give the two halves of test.
    """

    SOURCE = SSDD
    METAINFO: ClassVar = {"classes": SSDD.CLASSES}
