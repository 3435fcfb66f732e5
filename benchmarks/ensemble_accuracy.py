"""Accuracy of `mmrsdet ensemble fit` beside ensemble-boxes' WBF, on any detectors' results.

    python benchmarks/ensemble_accuracy.py TRUTH.json RESULTS.json RESULTS.json RESULTS.json ...

Every triple of the results is fitted on a random half of the images and scored on the other half,
for several such splits. No detector may have been trained on these images.

Three columns show where the gains come from. "Mean score" is our clusters with no fit: boxes
averaged by score, and scores averaged with an absent model's as 0. The two that speak of offsets
give WBF's boxes the mean of the models' fitted offsets, and take those from the calibrated rule.
"""

import argparse
import os
from itertools import combinations
from pathlib import Path

import msgspec
import numpy as np
from ensemble_peer import wbf

from mmrsdet.annotations.arrays import Detections, Truth
from mmrsdet.annotations.coco import read_results, read_truth
from mmrsdet.annotations.select import select_images
from mmrsdet.ensemble import Ensemble, fit_ensemble
from mmrsdet.ensemble.clusters import IOU_THRESHOLD, find_clusters
from mmrsdet.scoring.offsets import Offset, moved
from mmrsdet.scoring.scores import score

METHODS = [
    "best single",
    "equal weights",
    "paper fit",
    "mean score",
    "WBF",
    "WBF, offsets removed",
    "calibrated, offsets left in",
    "calibrated fit",
    "auto",
]


def on_images(detections: Detections, images: np.ndarray) -> Detections:
    """The detections on these sorted images, numbered as `select_images` numbers them."""
    kept = detections.select(np.isin(detections.image, images))
    image = np.searchsorted(images, kept.image).astype(np.int32)
    return Detections(image, kept.label, kept.xywh, kept.score)


def without_mean_offset(fused: Detections, offsets: list[Offset]) -> Detections:
    mean = np.mean([msgspec.structs.astuple(offset) for offset in offsets], axis=0, keepdims=True)
    return fused.with_shapes(moved(fused.shapes, mean[:, :2], mean[:, 2:]))


def compare(truth: Truth, members: dict[str, Detections], splits: int) -> np.ndarray:
    """[split, method, mAP or AP50], in percent."""
    peer = wbf(list(members.values()))
    equal = Ensemble.from_weights(dict.fromkeys(members, 1)).fuse(members)
    clusters = find_clusters(members, IOU_THRESHOLD)
    table = []
    for seed in range(splits):
        shuffled = np.random.default_rng(seed).permutation(len(truth.image_ids))
        seen, unseen = map(np.sort, np.array_split(shuffled, 2))
        fit = fit_ensemble(
            select_images(truth, seen), {name: on_images(d, seen) for name, d in members.items()}
        )
        paper, calibrated = (fit.candidates[name].rule for name in ("paper", "calibrated"))
        fused = [
            *(equal, paper.fuse(clusters), clusters.consensus(), peer),
            without_mean_offset(peer, [calibrated.offsets.get(name, Offset()) for name in members]),
            msgspec.structs.replace(calibrated, offsets={}).fuse(clusters),
            *(rule.fuse(clusters) for rule in (calibrated, fit.ensemble.rule)),
        ]
        held_out = select_images(truth, unseen)
        scores = []
        for detections in [*members.values(), *fused]:
            metrics = score(held_out, on_images(detections, unseen), giou=False).metrics
            scores.append((100 * metrics["iou/mAP"], 100 * metrics["iou/AP50"]))
        table.append([max(scores[: len(members)]), *scores[len(members) :]])
    return np.array(table)


def report(truth: Truth, runs: dict[str, Detections], splits: int) -> None:
    print(f"mAP / AP50, mean of {splits} splits of {len(truth.image_ids)} images\n")
    print("| Models | " + " | ".join(METHODS) + " |\n" + "|---" * (len(METHODS) + 1) + "|")

    def print_row(title: str, table: np.ndarray) -> None:
        cells = [f"{mean_ap:.1f} / {ap50:.1f}" for mean_ap, ap50 in table.mean(axis=0)]
        print(f"| {title} | " + " | ".join(cells) + " |", flush=True)

    tables = []
    for names in combinations(runs, min(3, len(runs))):
        tables.append(compare(truth, {name: runs[name] for name in names}, splits))
        print_row(", ".join(names), tables[-1])
    trials = np.concatenate(tables)
    print_row("mean", trials)
    print()
    for rival in ("WBF", "WBF, offsets removed", "best single"):
        gain = trials[:, -1] - trials[:, METHODS.index(rival)]
        print(
            f"auto against {rival}: {gain[:, 0].mean():+.2f} mAP and {gain[:, 1].mean():+.2f} AP50 "
            f"on average; {gain[:, 0].min():+.2f} mAP in the worst of {len(trials)} trials"
        )
    gain = (trials[:, -1] - trials[:, METHODS.index("WBF")])[::splits].mean(axis=0)
    print(f"auto against WBF on the first split alone: {gain[0]:+.2f} mAP and {gain[1]:+.2f} AP50")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("truth", type=Path)
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--splits", type=int, default=10)
    arguments = parser.parse_args()
    if len(arguments.results) < 2:
        parser.error("give two or more results files")
    truth = read_truth(arguments.truth)
    names = [path.stem for path in arguments.results]
    if len(set(names)) < len(names):
        shared = os.path.commonpath([path.resolve() for path in arguments.results])
        names = [os.path.relpath(path.resolve(), shared) for path in arguments.results]
    runs = {
        name: read_results(path, truth, skip_unknown_images=True)
        for name, path in zip(names, arguments.results, strict=True)
    }
    report(truth, runs, arguments.splits)


if __name__ == "__main__":
    main()
