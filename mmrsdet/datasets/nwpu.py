"""NWPU VHR-10 for mmdet."""

from typing import Any, ClassVar, cast

from mmdet.registry import DATASETS

from mmrsdet.annotations.masks import polygons_of_boxes
from mmrsdet.annotations.nwpu import NWPU
from mmrsdet.datasets.base import TruthDataset


@DATASETS.register_module()
class NWPUDataset(TruthDataset):
    """NWPU VHR-10 (Cheng, Han, Zhou and Guo): 650 images with 3,896 boxes in ten classes.

    The splits are fixed lists, 20-20-60 by default. `negatives=True` adds the 150 images that
    hold no object, which the papers' protocols leave out. `masks` names a COCO file of polygons,
    in `data_root` or the folder above it, from which each box takes its mask. With
    `oriented=True` it takes the smallest rectangle around that, by default from
    instance_masks_coco.json.
    """

    SOURCE = NWPU
    METAINFO: ClassVar = {"classes": NWPU.CLASSES}

    def __init__(
        self, *args: Any, negatives: bool = False, masks: str | None = None, **kwargs: Any
    ) -> None:
        self.negatives = negatives
        self.masks = masks
        super().__init__(*args, **kwargs)

    def source_options(self) -> dict[str, Any]:
        return super().source_options() | {"negatives": self.negatives, "masks": self.masks}

    def load_data_list(self) -> list[dict[str, Any]]:
        samples = super().load_data_list()
        if self.masks:
            masks = cast(NWPU, self.open_source()).masks_file()
            self._polygons = polygons_of_boxes(self._whole, masks)
        return samples

    def image_record(self, index: int) -> dict[str, Any]:
        sample = super().image_record(index)
        if self.masks:
            first = self._first_box[self.data_list[index]["position"]]
            for row, instance in enumerate(sample["instances"], first):
                # LoadAnnotations ignores an instance whose list is empty.
                instance["mask"] = self._polygons.get(row, [])
        return sample
