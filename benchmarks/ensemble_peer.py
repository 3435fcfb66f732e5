"""ensemble-boxes' Weighted Boxes Fusion, with its default settings, on mmrsdet's arrays."""

import warnings
from collections.abc import Sequence

import numpy as np
from ensemble_boxes import weighted_boxes_fusion

from mmrsdet.annotations.arrays import Detections


def wbf(models: Sequence[Detections], weights: Sequence[float] | None = None) -> Detections:
    # WBF wants coordinates in [0, 1]. One frame for all images clips nothing and keeps every IoU.
    corners = [model.corners for model in models]
    low, high = np.vstack(corners).min(), np.vstack(corners).max()
    parts = []
    for image in np.unique(np.concatenate([model.image for model in models])):
        rows = [np.flatnonzero(model.image == image) for model in models]
        # It warns of each box with no area, and of 0/0 where a cluster's scores are all 0.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            boxes, scores, labels = weighted_boxes_fusion(
                [(boxes[at] - low) / (high - low) for boxes, at in zip(corners, rows, strict=True)],
                [model.score[at] for model, at in zip(models, rows, strict=True)],
                [model.label[at] for model, at in zip(models, rows, strict=True)],
                weights,
            )
        parts.append((np.full(len(boxes), image), labels, boxes * (high - low) + low, scores))
    image, label, boxes, score = map(np.concatenate, zip(*parts, strict=True))
    boxes[:, 2:] -= boxes[:, :2]
    fused = Detections(image.astype(np.int32), label.astype(np.int32), boxes, score)
    return fused.select(np.isfinite(boxes).all(axis=1))
