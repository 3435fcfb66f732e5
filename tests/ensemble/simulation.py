"""Seeded stand-ins for detectors, whose faults are partly shared, as real ones' are."""

import numpy as np

from mmrsdet.annotations.arrays import Detections
from mmrsdet.annotations.coco import read_truth

CLASSES = ["ship", "storage tank", "bridge"]


def detections(*rows, image=0, label=0):
    """Detections of one image and class from rows of x, y, width, height and score."""
    table = np.array(rows, float).reshape(-1, 5)
    same = np.ones(len(table), np.int32)
    return Detections(image * same, label * same, table[:, :4], table[:, 4])


def random_truth(images=60, first_id=1, seed=0):
    rng = np.random.default_rng(seed)
    ids = range(first_id, first_id + images)
    return read_truth(
        {
            "images": [
                {"id": i, "file_name": f"{i}.jpg", "width": 900, "height": 900} for i in ids
            ],
            "categories": [{"id": i, "name": name} for i, name in enumerate(CLASSES, 1)],
            "annotations": [
                {
                    "image_id": i,
                    "category_id": rng.integers(1, 4),
                    "bbox": [*rng.uniform(50, 750, 2), *rng.uniform(20, 90, 2)],
                }
                for i in ids
                for _ in range(rng.integers(2, 10))
            ],
        }
    )


def simulate(truth, seed, noise=0.06, skill=3.0, boldness=1.0):
    """`noise` shakes the boxes, `skill` parts objects from decoys, `boldness` scales the logits."""
    shared, own = np.random.default_rng(len(truth)), np.random.default_rng([seed, 1])
    source = np.tile(np.arange(len(truth)), 4)
    real = np.arange(len(source)) < len(truth)
    xywh = truth.xywh[source]
    xywh[~real, :2] += shared.normal(0, 150, ((~real).sum(), 2))
    ease = shared.normal(0, 1.3, len(source)) + own.normal(0, 1.3, len(source))
    logit = np.where(real, skill, -3) + ease
    shake = shared.normal(0, 0.04, xywh.shape) + own.normal(0, noise, xywh.shape)
    xywh = xywh + shake * np.exp(-0.15 * ease)[:, None] * np.tile(xywh[:, 2:], 2)
    xywh[:, 2:] = xywh[:, 2:].clip(1)
    score = (1 / (1 + np.exp(-boldness * logit))).round(3)
    everything = Detections(truth.image[source], truth.label[source], xywh, score)
    return everything.select((logit > -4) & (own.random(len(source)) > 0.04))


def three_models(truth):
    return {
        "good": simulate(truth, 1, noise=0.05),
        "timid": simulate(truth, 2, noise=0.06, boldness=0.4),
        "sloppy": simulate(truth, 3, noise=0.13, skill=1, boldness=2),
    }
