"""Users' own data for mmdet. The classes come from the labels, unless `metainfo` gives them."""

import inspect
from typing import Any

from mmdet.registry import DATASETS

import mmrsdet.datasets.concat  # noqa: F401
from mmrsdet.annotations.formats import open_source
from mmrsdet.annotations.source import Source
from mmrsdet.datasets.base import TruthDataset

_DATASET_OPTIONS = {
    name for kind in TruthDataset.__mro__ for name in inspect.signature(kind).parameters
}


@DATASETS.register_module()
class FolderDataset(TruthDataset):
    """A folder of images and labels in any format of `annotations.formats.FORMATS`.

    The format is recognised from the files, unless `format` names it. Its own options, such as
    COCO's `annotations`, are given beside the others. Where the data's own split has no val, a
    tenth of train is held out for it, unless `hold_out_val` is False.
    """

    def __init__(self, *args: Any, format: str | None = None, **kwargs: Any) -> None:
        self.format = format
        kwargs.setdefault("hold_out_val", True)
        own = {name: kwargs.pop(name) for name in kwargs.keys() - _DATASET_OPTIONS}
        self.format_options = {name: value for name, value in own.items() if value is not None}
        super().__init__(*args, **kwargs)

    def open_source(self, **changes: Any) -> Source:
        options = self.source_options() | self.format_options | changes
        return open_source(self.data_root, self.format, **options)


class _OneFormatDataset(FolderDataset):
    FORMAT: str

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, format=self.FORMAT, **{"hold_out_val": False} | kwargs)

    def source_options(self) -> dict[str, Any]:
        # Configs of these types state the default, meaning "if the data has no split of its own".
        protocol = None if self.protocol == Source.DEFAULT_PROTOCOL else self.protocol
        return super().source_options() | {"protocol": protocol}


@DATASETS.register_module()
class VOCFolderDataset(_OneFormatDataset):
    """Images with a VOC XML file each, split by the folder's lists or subfolders, or `protocol`."""

    FORMAT = "voc"


@DATASETS.register_module()
class COCOFolderDataset(_OneFormatDataset):
    """Images with a COCO JSON file for each part, or with one that `protocol` divides.

    `annotations` names the file, or the files of each part, where their names do not tell.
    """

    FORMAT = "coco"
