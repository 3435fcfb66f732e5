"""From deep or float values to 8 bits. A sample is [bands, n], and holds no nodata."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# [2, bands]: the value shown as black, and the value shown as white.
Limits = NDArray[np.float64]

PERCENTILES = (1, 99)
# The percentage of a set's images that lose no more at either end than under their own limits.
IMAGES_KEPT = 90
# How far beyond the limits values must lie to be in other units, and not just bright or dark.
FAR_ABOVE, FAR_BELOW = 8, 64


def limits_of(samples: Sequence[NDArray]) -> Limits:
    """One stretch for all of these images.

    Among chips that are mostly sea, the percentiles of all pixels together would span the waves
    alone. So the limits are widened to those that most of the chips would get by themselves.
    """
    pooled = np.concatenate(samples, axis=1, dtype=np.float64)
    if not pooled.size:
        return np.tile([[0.0], [1.0]], len(pooled))
    limits = np.percentile(pooled, PERCENTILES, axis=1)
    if len(samples) > 1:
        own = np.array([_percentiles(sample) for sample in samples if sample.size])
        limits[0] = np.minimum(limits[0], np.percentile(own[:, 0], 100 - IMAGES_KEPT, axis=0))
        limits[1] = np.maximum(limits[1], np.percentile(own[:, 1], IMAGES_KEPT, axis=0))
    # A few objects on an even background lie wholly outside the percentiles.
    flat = limits[0] == limits[1]
    limits[:, flat] = pooled[flat].min(axis=1), pooled[flat].max(axis=1)
    limits[1, limits[0] == limits[1]] += 1
    return limits


def is_in_other_units(sample: NDArray, limits: Limits) -> bool:
    """As 16-bit values are beside 11-bit ones, or reflectance beside raw counts."""
    if not sample.size:
        return False
    middle, high = np.percentile(sample.astype(np.float64), (50, PERCENTILES[1]), axis=1)
    black, white = limits
    above = (middle > white) & (high > white + FAR_ABOVE * (white - black))
    below = (black > 0) & (high < black / FAR_BELOW)
    return bool(above.all() or below.all())


def stretch(values: NDArray, limits: Limits) -> NDArray[np.uint8]:
    """Map [bands, height, width] linearly so that `limits` become 0 and 255."""
    black, white = limits.astype(np.result_type(values, np.float32))[:, :, None, None]
    # Fill values overflow or are NaN here; the caller blanks them.
    with np.errstate(all="ignore"):
        shown = values - black
        shown *= 255 / (white - black)
        shown += 0.5
        return shown.clip(0, 255, out=shown).astype(np.uint8)


def _percentiles(sample: NDArray) -> Limits:
    return np.percentile(sample.astype(np.float64), PERCENTILES, axis=1)
