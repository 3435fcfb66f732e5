"""Whether the difference between two models is more than the luck of the test images."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Detections, Truth, refuse_mixed_kinds
from mmrsdet.scoring import kernels
from mmrsdet.scoring.kernels import Floats
from mmrsdet.scoring.matching import for_each_class, match
from mmrsdet.scoring.scores import OVERLAPS, Scores, evaluate, mean_over_classes, name_aps

_RESAMPLES_AT_ONCE = 128


@dataclass(frozen=True)
class Difference:
    """How far a model's metric lies above the first model's."""

    #: The difference, as a fraction.
    value: float
    #: The lower end of its 95% interval; NaN if there is none.
    low: float
    #: The upper end.
    high: float


@dataclass(frozen=True)
class Comparison:
    """Several models' scores on one truth, and each one's difference from the first."""

    #: By the model's name.
    scores: dict[str, Scores]
    #: By the name of each model but the first, and then by each AP over all sizes, as `iou/mAP`.
    differences: dict[str, dict[str, Difference]]
    #: How many times the images were drawn for the intervals.
    resamples: int
    #: The seed of those draws.
    seed: int

    @property
    def first(self) -> Scores:
        """The scores of the model that the others are compared with."""
        return next(iter(self.scores.values()))


def compare(
    truth: Truth,
    models: Mapping[str, Detections],
    *,
    max_dets: int | None = None,
    resamples: int = 1000,
    seed: int = 0,
    allow_fit_images: bool = False,
) -> Comparison:
    """Score several models, and tell whether their differences exceed the luck of the images.

    The images are drawn with replacement `resamples` times, and all models are scored on the same
    draws. `models` holds each one's detections by its name. The other options are `evaluate`'s.
    """
    if truth.oriented is not None:
        refuse_mixed_kinds(models)
    scores = {
        name: evaluate(
            truth, boxes, max_dets=max_dets, allow_fit_images=allow_fit_images, name=name
        )
        for name, boxes in models.items()
    }
    first, *others = models
    images = len(truth.image_ids)
    if not others:
        return Comparison(scores, {}, 0, seed)
    if images < 2 or len(truth) == 0:
        resamples = 0
    drawn = {
        name: resample(truth, detections, _draw(images, resamples, seed), max_dets)
        for name, detections in models.items()
    }
    differences = {
        name: {
            key: Difference(
                scores[name].metrics[key] - scores[first].metrics[key],
                *_interval(values - drawn[first][key]),
            )
            for key, values in drawn[name].items()
        }
        for name in others
    }
    return Comparison(scores, differences, resamples, seed)


def resample(
    truth: Truth,
    detections: Detections,
    draws: Iterable[NDArray[np.uint16]],
    max_dets: int | None = None,
) -> dict[str, Floats]:
    """Each AP in each resample. A draw holds the number of copies, as `[image, resample]`."""
    # Images are matched apart from one another, so one matching serves every resample.
    matches = match(truth, detections, max_dets, True, lambda matched: matched)

    def class_ap(copies: NDArray[np.uint16], label: int) -> Floats:
        found, ap = matches[label], np.zeros((len(OVERLAPS), 12, copies.shape[1]))
        image, truth_image = detections.image[found.rows], truth.image[found.truth_rows]
        for kind in range(len(OVERLAPS)):
            kernels.resample_class(
                *(image, found.counted, found.matched[kind], found.hit[kind]),
                *(truth_image, found.truth_counted, copies, ap[kind]),
            )
        return ap

    means = [np.empty((len(OVERLAPS), 12, 0))]
    for copies in draws:
        work = len(detections) * copies.shape[1]
        ap = np.stack(for_each_class(partial(class_ap, copies), len(matches), work), -1)
        means.append(mean_over_classes(ap))
    by_overlap = zip(OVERLAPS, np.concatenate(means, -1), strict=True)
    named = [name_aps(overlap, ap[:10], ap[10:]) for overlap, ap in by_overlap]
    return named[0] | named[1]


def _draw(images: int, resamples: int, seed: int) -> Iterator[NDArray[np.uint16]]:
    generator = np.random.default_rng(seed)
    for start in range(0, resamples, _RESAMPLES_AT_ONCE):
        copies = np.empty((images, min(_RESAMPLES_AT_ONCE, resamples - start)), np.uint16)
        for column in copies.T:
            column[:] = np.bincount(generator.integers(images, size=images), minlength=images)
        yield copies


def _interval(values: Floats) -> list[float]:
    values = values[np.isfinite(values)]
    return np.percentile(values, [2.5, 97.5]).tolist() if len(values) else [np.nan, np.nan]
