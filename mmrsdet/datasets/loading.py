"""How a dataset's images become samples: their bands and stretch, resolution, and windows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from mmdet.datasets import BaseDetDataset

from mmrsdet.datasets import pipelines, windows
from mmrsdet.datasets.windows import CutImage, Epoch, Record, Size, size_of
from mmrsdet.errors import InputError
from mmrsdet.imagery.bands import swap_red_and_blue
from mmrsdet.imagery.colours import Window
from mmrsdet.imagery.headers import refuse_too_many_pixels
from mmrsdet.imagery.learning import learn_kinds
from mmrsdet.imagery.regions import Region, open_region
from mmrsdet.imagery.rendering import META_KEY, Rendering, kinds_as_meta, kinds_in
from mmrsdet.imagery.resolution import ALIKE, Gsd, common_resolution

# What a model must know of how it was shown its images.
SHOWN_KEYS = (META_KEY, "gsd", "window", "image_size")
# A model that was trained on whole images is tested by tiles on those so many times as long.
FAR_LARGER = 3


class ImageDataset(BaseDetDataset):
    """Shows all its images in one way, which a training set keeps in `metainfo`.

    A record of an image may have a `region`, for a block of a scene, and a `labelled` polygon.

    Args:
        bands: Red, green and blue, one grey band, or more than three, counted from 1; or "all".
        value_range: The values shown as black and white. Default: measured over the images.
        nodata: A fill value that the files do not declare.
        window: Width and height. Larger images are trained on in windows, and tested by tiles.
            By default that is done where whole images would shrink their objects out of reach.
        gsd: The metres to a pixel that georeferenced images are brought to. Default: the median.
    """

    has_oriented_boxes = False

    def __init__(
        self,
        *args: Any,
        bands: Sequence[int] | Literal["all"] | None = None,
        value_range: Sequence[float] | None = None,
        nodata: float | None = None,
        window: int | Sequence[int] | Literal["auto"] | None = "auto",
        gsd: float | Literal["auto"] | None = "auto",
        **kwargs: Any,
    ) -> None:
        self.choices = Rendering.chosen(bands, value_range, nodata)
        self.window: Any = _pair(window, "window", 32, int)
        self.gsd: Any = _pair(gsd, "gsd", 1e-6, float)
        self._shown: tuple[dict[str, Any], bool] | None = None
        self._rendering = self.choices
        # By the number of the image: those that are not simply loaded whole.
        self._regions: dict[int, Region] = {}
        self._epoch: Epoch | None = None
        self._least_size: Size = (0, 0)
        self._promised_length: int | None = None
        super().__init__(*args, **kwargs)
        pipelines.use_our_reader(self.pipeline)

    def image_record(self, index: int) -> Record:
        """mmdet's record of one entry of `data_list`. Subclasses complete it."""
        return super().get_data_info(index)

    def image_records(self) -> Iterator[Record]:
        self.full_init()
        return map(self.image_record, range(len(self.data_list)))

    def image_outlines(self) -> Iterator[Record]:
        """Enough of each record to measure by: its file, size, region, and boxes to go through."""
        return self.image_records()

    def full_init(self) -> None:
        if not self._fully_initialized:
            super().full_init()
            # Now, so that it is in `metainfo` and workers inherit it. A test set waits to be told.
            if not self.test_mode:
                self.show_as(self.measure([self]))

    def get_subset_(self, indices: Sequence[int] | int) -> None:
        super().get_subset_(indices)
        self._follow_subset()

    def get_subset(self, indices: Sequence[int] | int) -> Any:
        subset = super().get_subset(indices)
        subset._follow_subset()
        return subset

    def measure(self, parts: Sequence["ImageDataset"]) -> dict[str, Any]:
        """How the images of these datasets are to be shown together, under this one's choices."""
        records = [record for part in parts for record in part.image_outlines()]
        files = [record["img_path"] for record in records]
        meta = kinds_as_meta(learn_kinds(files, self.choices))
        gsd, scales = self._resolution(records, None)
        window = self.window
        if window == "auto":
            window = windows.window_for(records, scales, pipelines.input_size(self.pipeline))
        return meta | {key: value for key, value in (("gsd", gsd), ("window", window)) if value}

    def show_as(self, meta: Mapping[str, Any], by_tiles: bool = False) -> None:
        """Follow `measure`, or a checkpoint's `dataset_meta`, where the user has chosen nothing.

        With `by_tiles`, a large image's sample only names its region, for the caller to scan.
        """
        if self._shown != (meta, by_tiles):
            self._shown = dict(meta), by_tiles
            self._arrange(meta, by_tiles)

    def _arrange(self, meta: Mapping[str, Any], by_tiles: bool) -> None:
        self._rendering = replace(self.choices, kinds=kinds_in(meta))
        if self._rendering.channels > 3:
            pipelines.refuse_steps_for_three_bands(self.pipeline)
        for key in (META_KEY, "gsd", "window"):
            self._metainfo.pop(key, None)
            self._metainfo.update({key: meta[key]} if key in meta else {})
        records = list(self.image_outlines())
        window = meta.get("window") if self.window == "auto" else self.window
        if by_tiles and self.window == "auto" and not window and "image_size" in meta:
            longest = max(FAR_LARGER * max(meta["image_size"]), windows.LONGEST_WHOLE)
            window = (round(longest / windows.LARGE),) * 2
        has_gsd = meta.get("gsd") or self.gsd != "auto"
        scales = self._resolution(records, meta.get("gsd"))[1] if has_gsd else {}
        self._regions = windows.regions_of(records, scales, window)
        for index, record in enumerate(records):
            if index not in self._regions:
                refuse_too_many_pixels(record["img_path"], record["width"], record["height"])
        self._epoch = None
        if self._regions and not by_tiles and not self.test_mode:
            self._cut(list(self.image_records()), window)

    def join(self, meta: Mapping[str, Any]) -> None:
        """`show_as`, once wrappers and samplers have counted the samples.

        If there are then more or fewer, an epoch keeps its length and draws them at random.
        """
        length = len(self)
        self.show_as(meta)
        self._promised_length = None if self._sample_count() == length else length

    @property
    def rendering(self) -> Rendering:
        """By the dataset's own images, unless it has been told those of a model's training."""
        if self._shown is None:
            self.show_as(self.measure([self]))
        return self._rendering

    @property
    def regions(self) -> list[Region]:
        """Those of the images that are not simply loaded whole."""
        return list(self._regions.values())

    def __len__(self) -> int:
        return self._promised_length or self._sample_count()

    def get_data_info(self, idx: int) -> Record:
        self.full_init()
        idx = idx % self._sample_count() if self._promised_length else idx
        index, instances = (idx, None) if self._epoch is None else self._epoch.typical(idx)
        if self._epoch is None or instances is None:
            return self.image_record(index)
        image = self._epoch.cut[index]
        width, height = image.window.tolist()
        return image.record | {"width": width, "height": height, "instances": instances}

    def prepare_data(self, idx: int) -> Any:
        rendering = self.rendering
        idx = np.random.randint(self._sample_count()) if self._promised_length else idx
        index, window = (idx, None) if self._epoch is None else self._epoch.draw(idx)
        region = self._regions.get(range(len(self.data_list))[index])
        if region is not None and self._shown and self._shown[1]:
            return pipelines.to_be_tiled(self.image_record(index), region, rendering)
        if self._epoch is not None and window is not None:
            image = self._epoch.cut[index]
            record = image.record | {"instances": image.instances_in(window)}
            return self._on_window(record, image.region, window)
        record = self.image_record(index)
        if region is not None and "region" in record:
            # A block that nobody is there to tile is given whole, in its own pixels.
            return self._on_window(record, replace(region, scale=(1, 1)), (0, 0, *size_of(record)))
        return self.pipeline(record | {pipelines.RENDERING: rendering})

    def _on_window(self, record: Record, region: Region, window: Window) -> Any:
        with open_region(region, self.rendering) as image:
            patch = image.read(window)
        if patch is None and not self.test_mode:
            # mmengine then draws another sample.
            return None
        width, height = np.maximum(np.subtract(window[2:], window[:2]), self._least_size).tolist()
        pixels = np.zeros((height, width, image.channels), np.uint8)
        if patch is not None:
            pixels[: len(patch.pixels), : patch.pixels.shape[1]] = swap_red_and_blue(patch.pixels)
        record = {key: value for key, value in record.items() if key not in ("region", "labelled")}
        record |= {"width": width, "height": height, pipelines.WINDOW_PIXELS: pixels}
        return self.pipeline(record)

    def _sample_count(self) -> int:
        count = super().__len__()
        return count if self._epoch is None else len(self._epoch)

    def _cut(self, records: list[Record], window: Size | None) -> None:
        pipelines.use_our_reader(self.pipeline)
        if pipelines.has_other_loader(self.pipeline):
            raise InputError(
                f"{records[next(iter(self._regions))]['img_path']} is read in windows, which the "
                "pipeline's loader cannot do; use a plain LoadImageFromFile, or give the dataset "
                "window=None and gsd=None"
            )
        cut = {n: CutImage(records[n], region, window) for n, region in self._regions.items()}
        self._epoch = epoch = Epoch(len(records), cut)
        # Under a fixed size, a window that is cut short would be enlarged.
        self._least_size = window if window and pipelines.input_size(self.pipeline) else (0, 0)
        sizes = [
            np.maximum(cut[n].window, self._least_size) if n in cut else size_of(records[n])
            for n, _ in map(epoch.typical, range(len(epoch)))
        ]
        if sizes:
            self._metainfo["image_size"] = tuple(
                np.median(np.array(sizes), axis=0).astype(int).tolist()
            )

    def _resolution(
        self, records: list[Record], known: Gsd | None
    ) -> tuple[Gsd | None, dict[str, Gsd]]:
        if self.gsd is None:
            return None, {}
        files, weights = [r["img_path"] for r in records], [len(r["instances"]) for r in records]
        gsd, scales = common_resolution(files, weights, known if self.gsd == "auto" else self.gsd)
        may_choose = self.has_oriented_boxes and self.gsd == "auto" and not known
        if may_choose and gsd and max(gsd) > (1 + ALIKE) * min(gsd):
            # Only in square pixels is a turned rectangle on the ground a rectangle.
            return common_resolution(files, weights, (min(gsd), min(gsd)))
        return gsd, scales

    def _follow_subset(self) -> None:
        if self._shown is not None:
            self._arrange(*self._shown)


def _pair(value: Any, name: str, least: float, kind: type) -> Any:
    if value is None or value == "auto":
        return value
    try:
        across, down = map(kind, np.broadcast_to(value, 2))
        if least <= min(across, down) <= max(across, down) < np.inf:
            return across, down
    except (TypeError, ValueError):
        pass
    raise InputError(f'{name} takes one or two numbers of {least:g} or more, "auto" or None')
