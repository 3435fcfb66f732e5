"""Compare an exported file with the model that it came from."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from mmrsdet.annotations.arrays import Detections
from mmrsdet.exporting.graph import final_settings
from mmrsdet.imagery.colours import Pixels
from mmrsdet.runtime.onnx_model import OnnxModel
from mmrsdet.scenes.detector import TileDetector, as_detections

# Widths and heights, as the network sees them. None is that of the trace.
SIZES = ((333, 190), (128, 256), (41, 29))
BEST = 50
SAME_IOU, SAME_SCORE = 0.99, 1e-3
# Where two boxes all but tie, rounding decides which of them suppresses the other.
LEAST_SHARE = 0.9


class Agreement(NamedTuple):
    same: int
    compared: int


def agreement(detector: Any, tiles: TileDetector, exported: OnnxModel) -> Iterator[Agreement]:
    """For each size: how many of either one's best boxes the other has too.

    The pictures show no object, so the threshold on scores is taken away.
    """
    settings = final_settings(detector)
    usual, settings["score_thr"] = settings["score_thr"], 0.0
    try:
        for size in SIZES:
            width, height = np.ceil(np.divide(size, exported.description.resize)).astype(int)
            pixels = picture(int(width), int(height), exported.bands)
            ours, theirs = as_detections(tiles.detect(pixels)), exported.detect(pixels, 0.0)
            found = np.concatenate([_found_in(ours, theirs), _found_in(theirs, ours)])
            yield Agreement(int(found.sum()), len(found))
    finally:
        settings["score_thr"] = usual


def picture(width: int, height: int, bands: int) -> Pixels:
    """Blotches of every size. On a plain ground, many anchors would tie."""
    random = np.random.default_rng(0)
    layers = (
        cv2.resize(random.random((height // step + 2, width // step + 2, bands)), (width, height))
        for step in (1, 4, 16, 64)
    )
    return np.clip(128 + 160 * (sum(layers) - 2), 0, 255).astype(np.uint8)


def _found_in(wanted: Detections, others: Detections) -> np.ndarray:
    wanted = wanted.select(wanted.xywh[:, 2:].min(axis=1) > 1)
    wanted = wanted.select(np.argsort(-wanted.score, kind="stable")[:BEST])
    alike = np.isclose(wanted.score[:, None], others.score, rtol=SAME_SCORE, atol=0)
    rows, columns = np.nonzero(alike & (wanted.label[:, None] == others.label))
    same = wanted.shapes[rows].iou(others.shapes[columns]) > SAME_IOU
    return np.isin(np.arange(len(wanted)), rows[same])
