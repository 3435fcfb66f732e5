"""Our loader in the place of mmcv's `LoadImageFromFile`, and what else concerns a pipeline."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from mmcv.transforms import LoadImageFromFile
from mmdet.datasets import transforms
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData

from mmrsdet.datasets.windows import Record, shapes_of
from mmrsdet.errors import InputError
from mmrsdet.geometry import to_rows
from mmrsdet.imagery.regions import Region
from mmrsdet.imagery.rendering import Rendering
from mmrsdet.imagery.whole import AS_IT_IS, read_bgr
from mmrsdet.models.oriented.boxes import BOX_TYPE

# The keys under which a dataset hands the loader its way of showing images, or a window's pixels.
RENDERING, WINDOW_PIXELS = "rendering", "window_pixels"
_FOR_THREE_BANDS = (
    transforms.PhotoMetricDistortion,
    transforms.YOLOXHSVRandomAug,
    transforms.Mosaic,
    transforms.CachedMixUp,
)


class LoadImage(LoadImageFromFile):
    def transform(self, results: dict[str, Any]) -> dict[str, Any] | None:
        image, rendering = results.pop(WINDOW_PIXELS, None), results.pop(RENDERING, AS_IT_IS)
        try:
            image = read_bgr(results["img_path"], rendering) if image is None else image
        except InputError:
            if self.ignore_empty:
                return None
            raise
        results["img"] = image.astype(np.float32) if self.to_float32 else image
        results["img_shape"] = results["ori_shape"] = image.shape[:2]
        return results


def use_our_reader(pipeline: Any) -> None:
    """A loader that is asked for something else than colour, such as unchanged values, stays."""
    for steps, position, step in _steps(pipeline):
        if type(step) is LoadImageFromFile and step.color_type == "color":
            steps[position] = LoadImage(step.to_float32, ignore_empty=step.ignore_empty)


def use_oriented_boxes(pipeline: Any) -> None:
    for *_, step in _steps(pipeline):
        if isinstance(step, transforms.LoadAnnotations):
            step.box_type = BOX_TYPE


def has_other_loader(pipeline: Any) -> bool:
    loaders = (step for *_, step in _steps(pipeline) if isinstance(step, LoadImageFromFile))
    return not all(isinstance(loader, LoadImage) for loader in loaders)


def refuse_steps_for_three_bands(pipeline: Any) -> None:
    for *_, step in _steps(pipeline):
        if isinstance(step, _FOR_THREE_BANDS):
            raise InputError(
                f"{type(step).__name__} takes only red, green and blue, and the dataset has more "
                "bands; take it out of the pipeline, or choose three with --bands"
            )


def input_size(pipeline: Any) -> tuple[int, int] | None:
    """The largest size that the pipeline resizes any image to; None if it names no size."""
    for *_, step in _steps(pipeline):
        sizes = getattr(step, "scale", None) or getattr(step, "scales", None)
        if "Resize" in type(step).__name__ and isinstance(sizes, tuple | list):
            width, height = np.resize(sizes, (max(np.size(sizes) // 2, 1), 2)).max(axis=0).tolist()
            return width, height
    return None


def _steps(pipeline: Any) -> Iterator[tuple[list[Any], int, Any]]:
    """Each step with its list and place, however deeply it lies in other steps."""
    if not isinstance(pipeline, list):
        if (inner := getattr(pipeline, "transforms", None)) is not None:
            yield from _steps(inner)
        return
    for position, step in enumerate(pipeline):
        yield pipeline, position, step
        yield from _steps(step)


def to_be_tiled(record: Record, region: Region, rendering: Rendering) -> dict[str, Any]:
    """What `PackDetInputs` would give, with the region in the place of its pixels."""
    shape = record["height"], record["width"]
    facts = {key: record[key] for key in ("img_id", "img_path")}
    sample = DetDataSample(metainfo=facts | {"ori_shape": shape, "img_shape": shape})
    sample.set_metainfo({"scale_factor": (1.0, 1.0), "region": region, "rendering": rendering})
    ignored = torch.tensor([each["ignore_flag"] for each in record["instances"]], dtype=torch.bool)
    instances = InstanceData(
        bboxes=torch.as_tensor(to_rows(shapes_of(record)), dtype=torch.float32),
        labels=torch.tensor([each["bbox_label"] for each in record["instances"]], dtype=torch.long),
    )
    sample.gt_instances, sample.ignored_instances = instances[~ignored], instances[ignored]
    return {"inputs": torch.empty(0), "data_samples": sample}
