"""Our datasets' images come through `imagery`, although configs say `LoadImageFromFile`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from mmcv.transforms import LoadImageFromFile
from mmdet.datasets import BaseDetDataset

from mmrsdet.errors import InputError
from mmrsdet.imagery.learning import learn_kinds
from mmrsdet.imagery.rendering import META_KEY, ImageKind, Rendering, kinds_as_meta
from mmrsdet.imagery.whole import AS_IT_IS, read_bgr

# The key under which a dataset tells its pipeline how to show a sample's image.
RENDERING = "rendering"


class LoadImage(LoadImageFromFile):
    def transform(self, results: dict[str, Any]) -> dict[str, Any] | None:
        try:
            image = read_bgr(results["img_path"], results.pop(RENDERING, AS_IT_IS))
        except InputError:
            if self.ignore_empty:
                return None
            raise
        results["img"] = image.astype(np.float32) if self.to_float32 else image
        results["img_shape"] = results["ori_shape"] = image.shape[:2]
        return results


def use_our_reader(steps: Any) -> None:
    """Replace mmcv's loader in a built pipeline, however deeply it lies in other steps.

    One that is asked for something else than colour, such as the unchanged values, stays.
    """
    if not isinstance(steps, list):
        if (inner := getattr(steps, "transforms", None)) is not None:
            use_our_reader(inner)
        return
    for position, step in enumerate(steps):
        if type(step) is LoadImageFromFile and step.color_type == "color":
            steps[position] = LoadImage(step.to_float32, ignore_empty=step.ignore_empty)
        else:
            use_our_reader(step)


class ImageDataset(BaseDetDataset):
    """Shows all its images in one way, which a training set keeps in `metainfo`.

    Args:
        bands: Red, green and blue, or one grey band, counted from 1.
        value_range: The values shown as black and white. Default: measured over the images.
        nodata: A fill value that the files do not declare.
    """

    def __init__(
        self,
        *args: Any,
        bands: Sequence[int] | None = None,
        value_range: Sequence[float] | None = None,
        nodata: float | None = None,
        **kwargs: Any,
    ) -> None:
        if value_range is not None and len(value_range) != 2:
            raise InputError("value_range takes the value for black, then the value for white")
        limits = None if value_range is None else (value_range[0], value_range[1])
        self.choices = Rendering(None if bands is None else tuple(bands), limits, nodata)
        self._rendering: Rendering | None = None
        super().__init__(*args, **kwargs)
        use_our_reader(self.pipeline)

    def image_record(self, index: int) -> dict[str, Any]:
        """mmdet's record of one entry of `data_list`. Subclasses complete it."""
        return super().get_data_info(index)

    def image_records(self) -> Iterator[dict[str, Any]]:
        self.full_init()
        return map(self.image_record, range(len(self.data_list)))

    def image_files(self) -> list[str]:
        return [record["img_path"] for record in self.image_records()]

    def get_data_info(self, idx: int) -> dict[str, Any]:
        return self.image_record(idx)

    @property
    def rendering(self) -> Rendering:
        """By the dataset's own images, unless it has been told those of a model's training."""
        return self._rendering or self.show_as(learn_kinds(self.image_files(), self.choices))

    def show_as(self, kinds: tuple[ImageKind, ...]) -> Rendering:
        self._metainfo.pop(META_KEY, None)
        self._metainfo.update(kinds_as_meta(kinds))
        self._rendering = replace(self.choices, kinds=kinds)
        return self._rendering

    def full_init(self) -> None:
        super().full_init()
        # Now, so that it is in `metainfo` and workers inherit it. A test set waits to be told.
        if not self.test_mode and self._rendering is None:
            self.show_as(learn_kinds(self.image_files(), self.choices))

    def prepare_data(self, idx: int) -> Any:
        return self.pipeline(self.get_data_info(idx) | {RENDERING: self.rendering})
