"""The rules that choose a run's settings. Sizes are in pixels."""

import math
from dataclasses import dataclass

import numpy as np

from mmrsdet.annotations.arrays import Truth
from mmrsdet.errors import InputError
from mmrsdet.geometry.oriented import as_rectangles

# After resizing, a typical object should lie in this range, and a small one be at least this.
# Enlarging adds no detail, and a crop then shows less ground.
TYPICAL_SIDES, SMALL_SIDE, SMALLEST_SIDE = (32, 48), 16, 12
# With fewer images, a short run already shows each of them many times.
MANY_IMAGES = 500
MOST_ENLARGEMENT = 3
# An image that is longer than this after resizing is taken in windows of that side.
LONGEST_IMAGE, WINDOW = 2000, 1024
STRIDE = 32


@dataclass(frozen=True)
class Hardware:
    network: str
    # The end of the name of its config in _base_/models.
    size: str
    batch: int
    # The usual side of a crop, and the most that large objects can raise it to.
    crops: tuple[int, int]
    most_steps: int


CPU = Hardware("ConvNeXt-Pico", "convnext_pico", 2, (352, 640), 10_000)
GPU = Hardware("ConvNeXt-T", "convnext", 4, (640, 1024), 60_000)


@dataclass(frozen=True)
class Choices:
    hardware: Hardware
    oriented: bool
    scale: float
    crop: int
    # Before resizing. None where the images are small enough to be taken whole.
    window: int | None
    anchor_scale: float
    anchor_ratios: list[float]
    # For each crop in training, and for each image or tile in testing.
    rois: int
    proposals: int
    steps: int

    @property
    def base(self) -> str:
        return f"{'oriented' if self.oriented else 'cascade'}_{self.hardware.size}"

    @property
    def schedule(self) -> str:
        return "adamw_oriented" if self.oriented else "adamw_recipe"


def sides_of(truth: Truth) -> np.ndarray:
    """Each box's width and height, along its own axes."""
    if truth.oriented is None:
        return truth.xywh[:, 2:]
    return as_rectangles(truth.oriented).numbers[:, 2:4]


def choose(truth: Truth, hardware: Hardware) -> Choices:
    """From the labels of the training part."""
    targets = truth.select(~(truth.ignore | truth.crowd))
    if not len(targets):
        raise InputError(f"the split {truth.split} holds no object to learn; check its labels")
    sizes = sides_of(targets)
    small, typical = np.percentile(np.sqrt(sizes.prod(axis=1)), [10, 50])
    # With room for the random scale.
    large = 1.15 * np.percentile(sizes.max(axis=1), 95)
    usual_crop, largest_crop = hardware.crops

    scale = np.clip(typical, *TYPICAL_SIDES) / typical
    scale = min(max(scale, SMALL_SIDE / small), largest_crop / large)
    # Where the sizes are too far apart for one scale, the small objects stay within reach.
    scale = _two_digits(min(max(scale, SMALLEST_SIDE / small), MOST_ENLARGEMENT))
    crop = min(max(STRIDE * math.ceil(large * scale / STRIDE), usual_crop), largest_crop)
    is_large = truth.image_sizes.max() * scale > LONGEST_IMAGE
    window = round(max(WINDOW, 1.5 * crop) / scale) if is_large else None

    elongation = np.percentile(sizes.max(axis=1) / sizes.min(axis=1), 90)
    densest = _most_in_a_square(targets, window or int(truth.image_sizes.max()))
    in_a_crop = _most_in_a_square(targets, crop / scale)
    return Choices(
        hardware=hardware,
        oriented=truth.oriented is not None,
        scale=scale,
        crop=crop,
        window=window,
        # The finest level's anchors, at stride 4, are a little under the small objects' size.
        anchor_scale=float(np.clip(round(0.85 * small * scale / 4), 3, 8)),
        anchor_ratios=[0.25, 0.5, 1.0, 2.0, 4.0] if elongation > 3.5 else [0.5, 1.0, 2.0],
        rois=128 if in_a_crop <= 100 and hardware is CPU else 256,
        proposals=int(np.clip(100 * math.ceil(densest / 25), 500, 4000)),
        steps=int(np.clip(120 * math.sqrt(len(targets)), 1000, hardware.most_steps)),
    )


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def _most_in_a_square(truth: Truth, side: float) -> int:
    cells = np.column_stack([truth.image, truth.xywh[:, :2] // side])
    return int(np.unique(cells, axis=0, return_counts=True)[1].max())
