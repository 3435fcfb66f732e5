"""Users' own data for mmdet. The classes come from the labels, unless `metainfo` gives them."""

from typing import Any

from mmdet.registry import DATASETS

from mmrsdet.annotations.coco_folder import COCO, AnnotationFiles
from mmrsdet.annotations.voc import VOC
from mmrsdet.datasets.base import TruthDataset


@DATASETS.register_module()
class VOCFolderDataset(TruthDataset):
    """Images with a VOC XML file each, split by the folder's lists or subfolders, or `protocol`."""

    SOURCE = VOC


@DATASETS.register_module()
class COCOFolderDataset(TruthDataset):
    """Images with a COCO JSON file for each part, or with one that `protocol` divides.

    `annotations` names the file, or the file of each part, where their names do not tell.
    """

    SOURCE = COCO

    def __init__(
        self, *args: Any, annotations: AnnotationFiles | None = None, **kwargs: Any
    ) -> None:
        self.annotations = annotations
        super().__init__(*args, **kwargs)

    def source_options(self) -> dict[str, Any]:
        return super().source_options() | {"annotations": self.annotations}
