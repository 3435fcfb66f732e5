"""RoIAlign on the CPU, as a weighted gather of rows from a channels-last map.

Bilinear sampling is separable, so a bin is a few rows times a few columns. Samples that share a
pixel are merged, which on coarse levels leaves 4 of the 16 taps.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from mmrsdet.jit import kernel
from mmrsdet.ops.numba_support import VECTOR_MATH, channel_share, load, stored

# Bounds the work that a wild box can ask for under adaptive sampling.
MAX_SAMPLES_PER_BIN = 4096
# A tile is also walked down its columns. Rows of 256 numbers would all share four sets of the
# cache, and evict each other.
_TILE_PADDING = 16

Taps = tuple[np.ndarray, np.ndarray, np.ndarray]


class Plan(NamedTuple):
    """One level's work: which `rows` of the RoIs read it, and where its channels go."""

    images: np.ndarray
    boxes: np.ndarray
    rows: np.ndarray
    sampling_ratio: int
    bins: tuple[int, int]
    first_channel: int


@kernel()
def _axis_taps(
    low: np.floating, high: np.floating, size: int, bins: int, sampling_ratio: int, like: np.ndarray
) -> Taps:
    """Along one axis, each bin's pixels, their weights and how many there are."""
    real = like.dtype.type
    step = real(high - low) / real(bins)
    samples = sampling_ratio
    if samples <= 0:
        samples = math.ceil(min(step, MAX_SAMPLES_PER_BIN)) if step > 0 else 0
    pixels = np.empty((bins, 2 * samples), np.int64)
    weights = np.empty((bins, 2 * samples), like.dtype)
    counts = np.zeros(bins, np.int64)
    for cell in range(bins):
        for sample in range(samples):
            at = low + real(cell) * step + real(sample + 0.5) * step / real(samples)
            if not -1 <= at <= size:
                continue
            at = min(max(at, real(0)), real(size - 1))
            before = int(at)
            for pixel, weight in ((before, before + 1 - at), (before + 1, at - before)):
                if weight == 0:
                    continue
                slot = max(counts[cell] - 2, 0)
                while slot < counts[cell] and pixels[cell, slot] != pixel:
                    slot += 1
                if slot == counts[cell]:
                    pixels[cell, slot], weights[cell, slot] = pixel, 0
                    counts[cell] += 1
                weights[cell, slot] += weight / samples
    return pixels, weights, counts


@kernel(parallel=True, fastmath=VECTOR_MATH)
def pool(feature: np.ndarray, pooled: np.ndarray, plan: Plan) -> None:
    """Fill `pooled` (R, channels, bins) from `feature` (N, H, W, C)."""
    images, boxes, rows, sampling_ratio, (bins_y, bins_x), first_channel = plan
    _, height, width, channels = feature.shape
    for position in numba.prange(len(rows)):
        row = rows[position]
        x1, y1, x2, y2 = boxes[row]
        ys, y_weights, y_counts = _axis_taps(y1, y2, height, bins_y, sampling_ratio, boxes)
        xs, x_weights, x_counts = _axis_taps(x1, x2, width, bins_x, sampling_ratio, boxes)
        image = feature[images[row]]
        tile = np.zeros((bins_y * bins_x, channels + _TILE_PADDING), boxes.dtype)
        for bin_y in range(bins_y):
            for bin_x in range(bins_x):
                total = tile[bin_y * bins_x + bin_x]
                for i in range(y_counts[bin_y]):
                    for j in range(x_counts[bin_x]):
                        weight = y_weights[bin_y, i] * x_weights[bin_x, j]
                        pixel = image[ys[bin_y, i], xs[bin_x, j]]
                        for channel in range(channels):
                            total[channel] += weight * load(pixel[channel])
        for channel in range(channels):
            plane = pooled[row, first_channel + channel]
            for cell in range(len(plane)):
                plane[cell] = stored(tile[cell, channel], pooled)


@kernel(parallel=True, fastmath=VECTOR_MATH)
def unpool(feature: np.ndarray, pooled: np.ndarray, plan: Plan, threads: int) -> None:
    """The transpose of `pool`: add the gradient `pooled` onto `feature`."""
    images, boxes, rows, sampling_ratio, (bins_y, bins_x), first_channel = plan
    _, height, width, channels = feature.shape
    for thread in numba.prange(threads):
        start, stop = channel_share(channels, np.int64(thread), threads)
        tile = np.empty((bins_y * bins_x, stop - start + _TILE_PADDING), boxes.dtype)
        for row in rows:
            x1, y1, x2, y2 = boxes[row]
            ys, y_weights, y_counts = _axis_taps(y1, y2, height, bins_y, sampling_ratio, boxes)
            xs, x_weights, x_counts = _axis_taps(x1, x2, width, bins_x, sampling_ratio, boxes)
            image = feature[images[row]]
            for channel in range(stop - start):
                plane = pooled[row, first_channel + start + channel]
                for cell in range(len(plane)):
                    tile[cell, channel] = load(plane[cell])
            for bin_y in range(bins_y):
                for bin_x in range(bins_x):
                    gradient = tile[bin_y * bins_x + bin_x]
                    for i in range(y_counts[bin_y]):
                        for j in range(x_counts[bin_x]):
                            weight = y_weights[bin_y, i] * x_weights[bin_x, j]
                            pixel = image[ys[bin_y, i], xs[bin_x, j], start:stop]
                            for channel in range(len(pixel)):
                                pixel[channel] += weight * gradient[channel]
