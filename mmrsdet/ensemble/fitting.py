"""Fits both rules, compares them with the alternatives on held-out folds, and keeps one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Detections, Truth, id_order, refuse_mixed_kinds
from mmrsdet.ensemble.calibrated import fit_calibrated
from mmrsdet.ensemble.clusters import IOU_THRESHOLD, Clusters, find_clusters
from mmrsdet.ensemble.examples import Examples, TooLittleData, make_examples
from mmrsdet.ensemble.fusion import Category, Ensemble, FitImage, Rule
from mmrsdet.ensemble.weighted_mean import LONE_THRESHOLD, PaperRule, fit_paper, hand_set_weights
from mmrsdet.errors import InputError
from mmrsdet.scoring import evaluate
from mmrsdet.scoring.fit_images import fit_images_among
from mmrsdet.scoring.scores import score

FOLDS = 5
METHODS = ("auto", "paper", "calibrated")


@dataclass(frozen=True)
class Row:
    """One line of a comparison. `metrics` is empty for a fit that had too little data."""

    title: str
    weights: Mapping[str, float]
    metrics: dict[str, float]

    @classmethod
    def scored(
        cls, title: str, weights: Mapping[str, float], truth: Truth, detections: Detections
    ) -> "Row":
        return cls(title, weights, score(truth, detections, giou=False).metrics)


@dataclass(frozen=True)
class Fit:
    """The outcome of `fit_ensemble`: the ensemble, and the comparison that it was chosen by."""

    #: The chosen method, `paper` or `calibrated`.
    method: str
    #: By method, the ensemble fitted on all the images.
    candidates: dict[str, Ensemble]
    #: The `title`, `weights` and `metrics` of each model, each weighting set by hand and each fit.
    #: The fits are scored on held-out folds.
    rows: list[Row]

    @property
    def ensemble(self) -> Ensemble:
        """The chosen one of the candidates."""
        return self.candidates[self.method]


def fit_ensemble(
    truth: Truth,
    detections: Mapping[str, Detections],
    method: str = "auto",
    iou_threshold: float = IOU_THRESHOLD,
    lone_threshold: float = LONE_THRESHOLD,
) -> Fit:
    """Learn how to fuse two or more models, as `mmrsdet ensemble fit` does.

    Args:
        truth: The labels of validation images, on which no model was trained.
        detections: Each model's boxes on those images, as `read_members` gives them.
        method: `paper`, `calibrated`, or `auto` for the one with the higher cross-validated mAP.
        iou_threshold: Boxes cluster above this IoU.
        lone_threshold: The paper's rule keeps an unconfirmed box above this score.
    """
    if method not in METHODS:
        raise InputError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
    refuse_mixed_kinds(detections)
    for name, boxes in detections.items():
        if boxes.oriented is not None and truth.oriented is None:
            refuse_mixed_kinds({name: boxes, "the truth": truth})
        if seen := fit_images_among(truth, boxes):
            raise InputError(
                f"model {name!r} was trained or fitted on {len(seen)} of these images (such as "
                f"{seen[0]!r}), so the fit would trust it too far. Fit on images that no model "
                "has seen."
            )
    rules = _hand_set_rules(list(detections), lone_threshold)
    clusters = find_clusters(detections, iou_threshold)
    rows = _unfitted_rows(truth, detections, clusters, rules)
    fold_of_cluster = _folds(truth)[clusters.image]
    examples = make_examples(clusters, truth)
    categories = list(map(Category, truth.category_ids, truth.classes))
    pictures = (truth.pictures.get(id_, "") for id_ in truth.image_ids)
    fit_images = list(map(FitImage, truth.image_ids, truth.image_files, pictures))

    fits: dict[str, Callable[[Examples], Rule]] = {
        "paper": partial(fit_paper, lone_threshold=lone_threshold),
        "calibrated": fit_calibrated,
    }
    candidates, held_out_map, failures = {}, {}, {}
    for name, fit in fits.items():
        try:
            fused = _out_of_fold(fit, examples, fold_of_cluster)
        except TooLittleData as failure:
            failures[name] = failure
            rows.append(Row(f"{name} fit", {}, {}))
            continue
        rule = fit(examples)
        candidates[name] = Ensemble(
            rule=rule, iou_threshold=iou_threshold, categories=categories, fit_images=fit_images
        )
        rows.append(Row.scored(f"{name} fit", rule.weights, truth, fused))
        held_out_map[name] = rows[-1].metrics["iou/mAP"]
    if method == "auto":
        method = max(held_out_map, key=held_out_map.__getitem__, default="calibrated")
    if method in failures:
        raise failures[method]
    return Fit(method, candidates, rows)


def unfitted_rows(
    truth: Truth,
    detections: Mapping[str, Detections],
    iou_threshold: float = IOU_THRESHOLD,
    lone_threshold: float = LONE_THRESHOLD,
) -> list[Row]:
    """Each model alone, and the paper's rule with each hand-set weighting."""
    rules = _hand_set_rules(list(detections), lone_threshold)
    return _unfitted_rows(truth, detections, find_clusters(detections, iou_threshold), rules)


def _hand_set_rules(names: list[str], lone_threshold: float) -> dict[str, PaperRule]:
    return {title: PaperRule(k, lone_threshold) for title, k in hand_set_weights(names).items()}


def _unfitted_rows(
    truth: Truth,
    detections: Mapping[str, Detections],
    clusters: Clusters,
    rules: Mapping[str, PaperRule],
) -> list[Row]:
    alone = [
        Row(name, {}, evaluate(truth, boxes, giou=False, name=f"model {name!r}").metrics)
        for name, boxes in detections.items()
    ]
    return [
        *alone,
        *(Row.scored(t, rule.weights, truth, rule.fuse(clusters)) for t, rule in rules.items()),
    ]


def _folds(truth: Truth) -> NDArray[np.intp]:
    """Deal the images out by their rarest class, so that each fold gets its share of each class."""
    objects = truth.select(~(truth.crowd | truth.ignore))
    labelled = len(np.unique(objects.image))
    if labelled < FOLDS:
        raise InputError(
            f"too little data to fit: {FOLDS} folds need {FOLDS} images with objects, and the "
            f"truth has {labelled}. Use more images, or set weights by hand."
        )
    rarity = np.full(len(truth.image_ids), len(objects) + 1)
    np.minimum.at(rarity, objects.image, np.bincount(objects.label)[objects.label])
    order = sorted(range(len(rarity)), key=lambda i: (rarity[i], id_order(truth.image_ids[i])))
    return np.argsort(order) % FOLDS


def _out_of_fold(
    fit: Callable[[Examples], Rule], examples: Examples, fold_of_cluster: NDArray[np.intp]
) -> Detections:
    """Fuse each fold with a rule fitted on the others."""
    folds = (fold_of_cluster == fold for fold in range(FOLDS))
    return Detections.join([fit(examples[~own]).fuse(examples.clusters[own]) for own in folds])
