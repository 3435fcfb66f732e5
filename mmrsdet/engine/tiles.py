"""A model's step on tiles: for `detect`, and for the large images of validation and testing."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from mmcv.transforms import Compose

from mmrsdet.errors import InputError
from mmrsdet.imagery.bands import swap_red_and_blue
from mmrsdet.imagery.colours import Pixels
from mmrsdet.imagery.regions import open_region
from mmrsdet.models.instances import to_instances
from mmrsdet.scenes.detector import Found, TileDetector, as_trained
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.scenes.scene import find_objects, tiling_for
from mmrsdet.scenes.tiling import TILE_SIDES

# `test_step` or `val_step`.
Step = Callable[[dict[str, Any]], list[Any]]

# For a model that tells neither its input size nor that of its training images.
DEFAULT_TILE = (800, 800)
# Backbones pad their input to a multiple of this, so a tile may as well fill it.
STRIDE = 32


def on_tiles(
    step: Step,
    steps: list[dict],
    meta: Mapping[str, Any],
    tile: tuple[int, int] | None = None,
    is_ensemble: bool = False,
) -> TileDetector:
    """`steps` are those of `array_pipeline`, and `meta` is the training set's.

    Where the steps resize images and keep their shape, the scene is resampled instead, so that a
    tile of any size is seen at the same scale.
    """
    resize = next((each for each in steps if str(each["type"]).endswith("Resize")), {})
    image_size, limits = meta.get("image_size"), resize.get("scale")
    limits = (limits, limits) if isinstance(limits, int) else limits
    scale, is_fixed = 1.0, False
    if limits and resize.get("keep_ratio"):
        size = max(limits), min(limits)
        if image_size:
            long, short = max(image_size), min(image_size)
            scale = min(size[0] / long, size[1] / short)
            size = _fill_stride(long * scale, size[0]), _fill_stride(short * scale, size[1])
        resize.clear()
        resize.update(type="mmdet.Resize", scale_factor=1.0)
    else:
        # SSD squeezes any image to one size, and an ensemble's members each resize for themselves.
        is_fixed = bool(limits) or is_ensemble
        size = image_size or limits or DEFAULT_TILE
        if not is_fixed:
            size = np.clip(meta.get("window") or size, *TILE_SIDES).tolist()
        size = size[0], size[1]
    if is_fixed and tile not in (None, size):
        raise InputError(f"this model takes tiles of {size[0]} by {size[1]} only; leave out --tile")
    pipeline = Compose(steps)

    def detect_tile(pixels: Pixels) -> Found:
        # mmdet loads images as BGR; the model's preprocessor takes it from there.
        image = swap_red_and_blue(pixels)
        if is_fixed:
            below, right = size[1] - image.shape[0], size[0] - image.shape[1]
            image = np.pad(image, ((0, below), (0, right), (0, 0)))
        packed = pipeline({"img": image, "img_id": 0})
        with torch.no_grad():
            [sample] = step({key: [value] for key, value in packed.items()})
        found = sample.pred_instances.cpu()
        return Found(
            found.bboxes.double().numpy(), found.scores.double().numpy(), found.labels.numpy()
        )

    return TileDetector(detect_tile, tile=tile or size, scale=scale, **as_trained(meta))


def tiling_step(step: Step, detector: TileDetector) -> Step:
    """`step`, except that samples which only name a region are scanned as `detect` would."""
    tiling = tiling_for(detector, SceneOptions())

    def run(batch: dict[str, Any]) -> list[Any]:
        samples = list(batch["data_samples"])
        whole = [n for n, sample in enumerate(samples) if "region" not in sample]
        if len(whole) == len(samples):
            return step(batch)
        for sample in samples:
            if "region" in sample:
                with open_region(sample.region, sample.rendering, detector.scale) as image:
                    found = find_objects(image, detector, tiling)
                sample.pred_instances = to_instances(found, torch.device("cpu"))
        if whole:
            results = step({key: [values[n] for n in whole] for key, values in batch.items()})
            for n, result in zip(whole, results, strict=True):
                samples[n] = result
        return samples

    return run


def _fill_stride(length: float, limit: int) -> int:
    return min(STRIDE * math.ceil(round(length) / STRIDE), limit)
