"""Average precision and recall under IoU and GIoU matching."""

import os
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mmrsdet.annotations.arrays import Detections, Truth, check_numbers
from mmrsdet.annotations.coco import ResultsSource, TruthSource, read_results, read_truth
from mmrsdet.scoring import kernels
from mmrsdet.scoring.conventions import CLEARLY_RIGHT, refuse_other_convention
from mmrsdet.scoring.fit_images import refuse_fit_images
from mmrsdet.scoring.kernels import RECALLS, THRESHOLDS, Floats
from mmrsdet.scoring.matching import ClassMatches, match

OVERLAPS = ("iou", "giou")
SIZES = ("", "_small", "_medium", "_large")
# By whether the truth and the results are oriented.
_BOXES = {
    (True, True): "oriented boxes",
    (True, False): "upright boxes, as the results have no others",
    (False, True): "upright boxes, as the truth has no others",
}


@dataclass(frozen=True)
class Scores:
    """One model's metrics, and the curves behind them. Where there is no truth they are NaN."""

    #: The name of each class.
    classes: list[str]
    #: As `[class, overlap, size, threshold, recall point]`. The sizes are all, small, medium and
    #: large, and the thresholds run from 0.50 to 0.95.
    precision: Floats
    #: As `[class, overlap, size, threshold]`.
    recall: Floats
    #: Pascal VOC's AP50, as `[class, overlap, all-point or 11-point]`.
    voc_ap: Floats
    #: The name of the truth's split, if it has one.
    split: str | None
    #: The split's fingerprint, if the truth has one.
    fingerprint: str | None
    #: The number of images.
    images: int
    #: The cap on the detections of each image and class, or None.
    max_dets: int | None
    #: Which boxes were compared, if either side has oriented ones.
    boxes: str | None = None

    @property
    def overlaps(self) -> tuple[str, ...]:
        """`iou` and, unless it was left out, `giou`: the overlap axis of the curves."""
        return OVERLAPS[: self.precision.shape[1]]

    @cached_property
    def by_class(self) -> dict[str, Floats]:
        """Each metric's value for every class, in the order of `classes`."""
        values: dict[str, Floats] = {}
        for kind, overlap in enumerate(self.overlaps):
            ap, recall = self.precision[:, kind].mean(-1), self.recall[:, kind]
            values |= name_aps(overlap, ap[:, 0].T, self.voc_ap[:, kind].T)
            for size in (1, 2, 3):
                values[f"{overlap}/mAP{SIZES[size]}"] = ap[:, size].mean(-1)
            for size, suffix in enumerate(SIZES):
                values[f"{overlap}/AR{suffix}"] = recall[:, size].mean(-1)
            values[f"{overlap}/recall50"] = recall[:, 0, 0]
        return values

    @cached_property
    def metrics(self) -> dict[str, float]:
        """`iou/mAP`, `giou/AP50` and the rest: fractions, averaged over the classes with truth."""
        by_class = self.by_class
        means = mean_over_classes(np.array(list(by_class.values())))
        return dict(zip(by_class, means.tolist(), strict=True))


def evaluate(
    truth: Truth | TruthSource,
    results: Detections | ResultsSource,
    *,
    max_dets: int | None = None,
    giou: bool = True,
    allow_fit_images: bool = False,
    name: str | None = None,
) -> Scores:
    """Score results against the truth. Each is flat arrays, a COCO file, or that file's content.

    `max_dets` keeps the best so many detections of each class in each image, as pycocotools does
    with 100. `giou=False` matches by IoU alone. Results on images that the model was trained or
    fitted on are refused without `allow_fit_images`, and so are those that are evidently in another
    convention. `name` stands for the results in that message.
    """
    name = name or (os.fspath(results) if isinstance(results, str | os.PathLike) else "results")
    if not isinstance(truth, Truth):
        truth = read_truth(truth)
    if isinstance(results, Detections):
        check_numbers(results.xywh, results.score, "score", "detections: entry")
    else:
        results = read_results(results, truth)
    if not allow_fit_images:
        refuse_fit_images(truth, results)
    scores = score(truth, results, max_dets, giou)
    if scores.metrics["iou/AP50"] < CLEARLY_RIGHT:
        refuse_other_convention(truth, results, name)
    return scores


def score(
    truth: Truth, detections: Detections, max_dets: int | None = None, giou: bool = True
) -> Scores:
    """`evaluate` without its checks, for detections that come straight from a model or a fusion."""
    curves = match(truth, detections, max_dets, giou, _integrate)
    precision, recall, voc_ap = zip(*curves, strict=True) if curves else ((), (), ())
    shape = (len(truth.classes), 2 if giou else 1, len(SIZES), len(THRESHOLDS))
    return Scores(
        classes=truth.classes,
        precision=np.reshape(precision, (*shape, len(RECALLS))),
        recall=np.reshape(recall, shape),
        voc_ap=np.reshape(voc_ap, (*shape[:2], 2)),
        split=truth.split,
        fingerprint=truth.fingerprint,
        images=len(truth.image_ids),
        max_dets=max_dets,
        boxes=_BOXES.get((truth.oriented is not None, detections.oriented is not None)),
    )


def name_aps(overlap: str, by_threshold: Floats, voc: Floats) -> dict[str, Floats]:
    """The metrics that AP at the ten thresholds, and VOC's two, give over objects of any size."""
    at = zip(THRESHOLDS, by_threshold, strict=True)
    return {
        f"{overlap}/mAP": by_threshold.mean(0),
        **{f"{overlap}/AP{threshold * 100:.0f}": ap for threshold, ap in at},
        f"{overlap}/AP50_all_point": voc[0],
        f"{overlap}/AP50_voc07": voc[1],
    }


def mean_over_classes(values: Floats) -> Floats:
    """The mean along the last axis without its NaNs, and with no warning if that leaves none."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, -1) / np.isfinite(values).sum(-1)


def _integrate(matches: ClassMatches) -> tuple[Floats, Floats, Floats]:
    kinds = len(matches.hit)
    precision = np.full((kinds, kernels.VOC_COLUMN, len(RECALLS)), np.nan)
    recall = np.full((kinds, kernels.VOC_COLUMN), np.nan)
    voc_ap = np.full((kinds, 2), np.nan)
    for kind in range(kinds):
        kernels.integrate_class(
            *(matches.counted, matches.matched[kind], matches.hit[kind], matches.truth_counted),
            *(precision[kind], recall[kind], voc_ap[kind]),
        )
    return precision, recall, voc_ap
