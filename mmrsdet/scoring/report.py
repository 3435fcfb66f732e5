"""Scores laid out for people and for programs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

import msgspec

from mmrsdet.scoring.bootstrap import Comparison, Difference
from mmrsdet.scoring.scores import Scores
from mmrsdet.tables import Table

FORMAT_VERSION = 1
OVERLAP_NAMES = {"iou": "IoU", "giou": "GIoU"}
DEFINITIONS = {
    "AP": "AP is COCO's 101-point AP; mAP is its mean over the thresholds 0.50 to 0.95.",
    "AP50_all_point": "AP50_all_point is the area under the whole curve, as in VOC 2010.",
    "AP50_voc07": "AP50_voc07 is VOC 2007's 11-point AP.",
    "AR": "AR is the recall, averaged over the thresholds 0.50 to 0.95.",
}
_PAPER_METRICS = ("mAP", "AP50", "AP75")


def percent(value: float, sign: str = "") -> str:
    return "n/a" if math.isnan(value) else f"{100 * value:{sign}.1f}"


def conditions(scores: Scores) -> str:
    cap = "no detection cap"
    if scores.max_dets is not None:
        cap = f"at most {scores.max_dets} detections for each image and class"
    split = scores.split or "not named"
    if scores.fingerprint:
        split += f" (fingerprint {scores.fingerprint})"
    boxes = f"; {scores.boxes}" if scores.boxes else ""
    return f"Split: {split}; images: {scores.images:,}; {cap}{boxes}."


def class_table(scores: Scores) -> Table:
    """One model's six figures for each class."""
    keys = paper_keys(scores.overlaps)
    rows = [
        [name, *(percent(scores.by_class[key][label]) for key in keys)]
        for label, name in enumerate(scores.classes)
    ]
    rows.append(["mean", *(percent(scores.metrics[key]) for key in keys)])
    return Table(["Class", *keys.values()], rows, _notes(scores, "AP"))


def describe(scores: Scores) -> str:
    """One model's report for a terminal or a log."""
    names = ["mAP_small", "mAP_medium", "mAP_large", "AR", "AP50_all_point", "AP50_voc07"]
    rows = [
        [OVERLAP_NAMES[overlap], *(percent(scores.metrics[f"{overlap}/{name}"]) for name in names)]
        for overlap in scores.overlaps
    ]
    means = Table(["Mean", *names], rows, _notes(scores, *DEFINITIONS))
    return f"{replace(class_table(scores), notes=[]).text()}\n\n{means.text()}"


def mlff_table(comparison: Comparison) -> Table:
    """A row a model and the six figures, GIoU first, as in the MLFF paper."""
    keys = paper_keys(["giou", "iou"])
    first = next(iter(comparison.scores))
    rows = [
        [name, *(percent(scores.metrics[key]) for key in keys)]
        for name, scores in comparison.scores.items()
    ]
    columns = [[(row, column) for row in range(len(rows))] for column in range(1, len(keys) + 1)]
    best = _best(rows, columns)
    for name, differences in comparison.differences.items():
        rows += _difference_rows(f"{name} vs {first}", [differences[k] for k in keys], comparison)
    notes = _notes(comparison.first, "AP") + _bootstrap_notes(comparison)
    return Table(["Method", *keys.values()], rows, notes, best)


def ensemble_table(comparison: Comparison) -> Table:
    """A row a class and a column a model, in all-point AP50, as in the ensemble paper."""
    key = "iou/AP50_all_point"
    names, models = list(comparison.scores), comparison.scores.values()
    rows = [
        [name, *(percent(scores.by_class[key][label]) for scores in models)]
        for label, name in enumerate(comparison.first.classes)
    ]
    rows.append(["mean", *(percent(scores.metrics[key]) for scores in models)])
    lines = [[(row, column + 1) for column in range(len(names))] for row in range(len(rows))]
    best = _best(rows, lines)
    if comparison.differences:
        differences = [of_model[key] for of_model in comparison.differences.values()]
        for title, *cells in _difference_rows(f"mean vs {names[0]}", differences, comparison):
            rows.append([title, "", *cells])
    notes = _notes(comparison.first, "AP50_all_point") + _bootstrap_notes(comparison)
    return Table(["Class (IoU AP50_all_point)", *names], rows, notes, best)


def to_json(comparison: Comparison) -> bytes:
    """Unrounded fractions, null for n/a. A single model's metrics stand at the top level."""
    first = comparison.first
    report: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "split": first.split,
        "fingerprint": first.fingerprint,
        "images": first.images,
        "max_dets": first.max_dets,
        "definitions": DEFINITIONS,
    }
    models = {name: _record(scores) for name, scores in comparison.scores.items()}
    for name, differences in comparison.differences.items():
        models[name]["differences"] = {key: asdict(value) for key, value in differences.items()}
    if len(models) == 1:
        report |= _record(first)
    else:
        report |= {"resamples": comparison.resamples, "seed": comparison.seed, "models": models}
    return msgspec.json.format(msgspec.json.encode(report)) + b"\n"


def _record(scores: Scores) -> dict[str, Any]:
    classes = [
        {"name": name} | {key: float(values[label]) for key, values in scores.by_class.items()}
        for label, name in enumerate(scores.classes)
    ]
    return {**scores.metrics, "classes": classes}


def paper_keys(overlaps: Iterable[str]) -> dict[str, str]:
    return {
        f"{overlap}/{name}": f"{OVERLAP_NAMES[overlap]} {name}"
        for overlap in overlaps
        for name in _PAPER_METRICS
    }


def _notes(scores: Scores, *defined: str) -> list[str]:
    return [f"{conditions(scores)} Figures are percentages.", *(DEFINITIONS[d] for d in defined)]


def _bootstrap_notes(comparison: Comparison) -> list[str]:
    if not comparison.resamples:
        return []
    return [
        f"Intervals: paired bootstrap over images, {comparison.resamples:,} resamples. "
        "One that holds 0 may be noise.",
        "They leave out the variation between training runs.",
    ]


def _difference_rows(
    title: str, differences: Sequence[Difference], comparison: Comparison
) -> list[list[str]]:
    rows = [[title, *(percent(difference.value, "+") for difference in differences)]]
    if comparison.resamples:
        intervals = (f"[{percent(d.low, '+')}, {percent(d.high, '+')}]" for d in differences)
        rows.append(["  95% interval", *intervals])
    return rows


def _best(rows: list[list[str]], rivals: list[list[tuple[int, int]]]) -> list[tuple[int, int]]:
    """In each group of cells, those that show the highest figure."""
    best = []
    for cells in rivals:
        shown = {(r, c): float(rows[r][c]) for r, c in cells if rows[r][c] != "n/a"}
        if len(shown) > 1:
            best += [cell for cell, value in shown.items() if value == max(shown.values())]
    return best
