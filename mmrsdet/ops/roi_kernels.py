"""RoIAlign on the CPU, as a weighted gather of rows from a channels-last map.

A bin is a few taps, each a pixel and a weight. Samples that share a pixel are merged, which on
coarse levels leaves 4 of the 16 taps. An upright bin's taps are a few rows times a few columns.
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
def _no_taps(bins: int, room: int, like: np.ndarray) -> Taps:
    shape = bins, room
    return np.empty(shape, np.uint32), np.empty(shape, like.dtype), np.zeros(bins, np.int64)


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
    pixels, weights, counts = _no_taps(bins, 2 * samples, like)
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


@kernel()
def _upright_taps(
    box: np.ndarray, height: int, width: int, bins_y: int, bins_x: int, samples: int
) -> Taps:
    x1, y1, x2, y2 = box
    ys, y_weights, y_counts = _axis_taps(y1, y2, height, bins_y, samples, box)
    xs, x_weights, x_counts = _axis_taps(x1, x2, width, bins_x, samples, box)
    pixels, weights, counts = _no_taps(bins_y * bins_x, y_counts.max() * x_counts.max(), box)
    for bin_y in range(bins_y):
        for bin_x in range(bins_x):
            cell, tap = bin_y * bins_x + bin_x, 0
            for i in range(y_counts[bin_y]):
                row, y_weight = ys[bin_y, i] * width, y_weights[bin_y, i]
                for j in range(x_counts[bin_x]):
                    pixels[cell, tap] = row + xs[bin_x, j]
                    weights[cell, tap] = y_weight * x_weights[bin_x, j]
                    tap += 1
            counts[cell] = tap
    return pixels, weights, counts


@kernel(error_model="numpy")
def _oriented_taps(
    box: np.ndarray, height: int, width: int, bins_y: int, bins_x: int, samples: int
) -> Taps:
    centre_x, centre_y, box_width, box_height, angle = box
    cos, sin, share = math.cos(angle), math.sin(angle), 1 / samples**2
    step_x, step_y = box_width / (bins_x * samples), box_height / (bins_y * samples)
    pixels, weights, counts = _no_taps(bins_y * bins_x, 4 * samples**2, box)
    # Where each pixel's latest tap lies, by a hash of its place. A clash only leaves one unmerged.
    slots = np.zeros(64, np.int64)
    for cell in range(bins_y * bins_x):
        bin_y, bin_x, count = cell // bins_x, cell % bins_x, 0
        for i in range(bin_y * samples, (bin_y + 1) * samples):
            down = (i + 0.5) * step_y - box_height / 2
            for j in range(bin_x * samples, (bin_x + 1) * samples):
                across = (j + 0.5) * step_x - box_width / 2
                x, y = centre_x + across * cos - down * sin, centre_y + across * sin + down * cos
                if not (-1 <= x <= width and -1 <= y <= height):
                    continue
                x, y = min(max(x, 0), width - 1), min(max(y, 0), height - 1)
                left, top = int(x), int(y)
                for row, y_weight in ((top, top + 1 - y), (top + 1, y - top)):
                    for column, x_weight in ((left, left + 1 - x), (left + 1, x - left)):
                        weight = y_weight * x_weight * share
                        if weight == 0:
                            continue
                        pixel, key = row * width + column, (row & 7) * 8 + (column & 7)
                        if slots[key] < count and pixels[cell, slots[key]] == pixel:
                            weights[cell, slots[key]] += weight
                        else:
                            pixels[cell, count], weights[cell, count] = pixel, weight
                            slots[key] = count
                            count += 1
        counts[cell] = count
    return pixels, weights, counts


@kernel()
def _taps(box: np.ndarray, height: int, width: int, bins_y: int, bins_x: int, samples: int) -> Taps:
    """Each bin's pixels, counted row by row through the map, their weights and how many."""
    if len(box) == 4:
        return _upright_taps(box, height, width, bins_y, bins_x, samples)
    return _oriented_taps(box, height, width, bins_y, bins_x, samples)


@kernel(parallel=True, fastmath=VECTOR_MATH)
def pool(feature: np.ndarray, pooled: np.ndarray, plan: Plan) -> None:
    """Fill `pooled` (R, channels, bins) from `feature` (N, H, W, C)."""
    images, boxes, rows, sampling_ratio, (bins_y, bins_x), first_channel = plan
    _, height, width, channels = feature.shape
    for position in numba.prange(len(rows)):
        row = rows[position]
        pixels, weights, counts = _taps(boxes[row], height, width, bins_y, bins_x, sampling_ratio)
        image = feature[images[row]].reshape(height * width, channels)
        tile = np.zeros((len(counts), channels + _TILE_PADDING), boxes.dtype)
        for cell in range(len(counts)):
            total = tile[cell]
            for tap in range(counts[cell]):
                weight, pixel = weights[cell, tap], image[pixels[cell, tap]]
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
            box = boxes[row]
            pixels, weights, counts = _taps(box, height, width, bins_y, bins_x, sampling_ratio)
            image = feature[images[row]].reshape(height * width, channels)
            for channel in range(stop - start):
                plane = pooled[row, first_channel + start + channel]
                for cell in range(len(plane)):
                    tile[cell, channel] = load(plane[cell])
            for cell in range(len(counts)):
                gradient = tile[cell]
                for tap in range(counts[cell]):
                    weight, pixel = weights[cell, tap], image[pixels[cell, tap], start:stop]
                    for channel in range(len(pixel)):
                        pixel[channel] += weight * gradient[channel]
