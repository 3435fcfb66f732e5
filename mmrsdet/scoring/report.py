"""Scores laid out for people and for programs."""

import math

from mmrsdet.scoring.scores import Scores
from mmrsdet.scoring.tables import Table

OVERLAP_NAMES = {"iou": "IoU", "giou": "GIoU"}


def percent(value: float, sign: str = "") -> str:
    return "n/a" if math.isnan(value) else f"{100 * value:{sign}.1f}"


def conditions(scores: Scores) -> str:
    cap = "no detection cap"
    if scores.max_dets is not None:
        cap = f"at most {scores.max_dets} detections for each image and class"
    return f"Split: {scores.split or 'not named'}; {scores.images:,} images; {cap}. Percentages."


def class_table(scores: Scores) -> Table:
    keys = [f"{overlap}/{name}" for overlap in scores.overlaps for name in ("mAP", "AP50", "AP75")]
    by_class, metrics = scores.by_class, scores.metrics
    rows = [
        [name, *(percent(by_class[key][label]) for key in keys)]
        for label, name in enumerate(scores.classes)
    ]
    rows.append(["mean", *(percent(metrics[key]) for key in keys)])
    return Table(["class", *keys], rows, [conditions(scores), "AP: COCO's 101-point."])


def describe(scores: Scores) -> str:
    return class_table(scores).text()
