"""NWPU VHR-10 for mmdet."""

from typing import Any, ClassVar

from mmdet.registry import DATASETS

from mmrsdet.annotations.nwpu import NWPU
from mmrsdet.datasets.base import TruthDataset


@DATASETS.register_module()
class NWPUDataset(TruthDataset):
    """NWPU VHR-10 (Cheng, Han, Zhou and Guo): 650 images with 3,896 boxes in ten classes.

    The splits are fixed lists, 20-20-60 by default. `negatives=True` adds the 150 images that
    hold no object, which the papers' protocols leave out.
    """

    SOURCE = NWPU
    METAINFO: ClassVar = {"classes": NWPU.CLASSES}

    def __init__(self, *args: Any, negatives: bool = False, **kwargs: Any) -> None:
        self.negatives = negatives
        super().__init__(*args, **kwargs)

    def source_options(self) -> dict[str, Any]:
        return super().source_options() | {"negatives": self.negatives}
