"""An analysis as tables for people, and as CSV and JSON for programs."""

import csv
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from mmrsdet.annotations.arrays import Boxes, Truth
from mmrsdet.geometry.oriented import as_rectangles
from mmrsdet.scoring.analysis.costs import COSTS
from mmrsdet.scoring.analysis.summary import Analysis
from mmrsdet.scoring.kernels import Floats
from mmrsdet.scoring.report import percent
from mmrsdet.tables import Table, as_csv_cell

FORMAT_VERSION = 1
ALL_CLASSES = "all classes"
TITLES = {
    "class": "Wrong class",
    "place": "Wrong place",
    "both": "Wrong class and place",
    "duplicate": "Duplicate",
    "background": "Background",
    "miss": "Missed",
    "false_positives": "All false positives",
    "false_negatives": "All false negatives",
}

# The columns that say where on the ground some boxes lie.
OnGround = Callable[[Boxes], dict[str, Floats]]


def cost_table(models: Mapping[str, Analysis]) -> Table:
    """A row a kind of error. A single model's errors are counted too."""
    costs = [analysis.costs for analysis in models.values()]
    header = ["AP50 lost to", *models]
    rows = [[TITLES[name], *(percent(cost[name]) for cost in costs)] for name in COSTS]
    if len(models) == 1:
        header, counts = ["Error", "AP50 lost", "Count"], next(iter(models.values())).counts
        for row, name in zip(rows, COSTS, strict=True):
            row.append(str(counts.get(name, "")))
    note = "The AP50 that mending one kind alone would gain, so the rows do not add up."
    notes = [note, "Detections of any score count."]
    for name, analysis in models.items():
        if offset := analysis.offset:
            move = f"moved by {offset.x:+.1f} pixels in x and {offset.y:+.1f} in y"
            changes = [move] if offset.x or offset.y else []
            changes += [f"scaled by {offset.scale:.3f}"] if offset.scale != 1 else []
            whose = f" of {name}" if len(models) > 1 else ""
            notes.append(f"The hits{whose} would fit better if {', and '.join(changes)}.")
    return Table(header, rows, notes)


def class_table(analysis: Analysis, title: str = "Class") -> Table:
    """Precision, recall and the error in the count, at each class's threshold."""
    at, thresholds = analysis.at_thresholds, [*(f"{t:.3f}" for t in analysis.thresholds), ""]
    rows = [
        [
            *(name, str(at["objects"][row]), thresholds[row]),
            *(percent(at[key][row]) for key in ("precision", "recall", "f1")),
            *(percent(at["count_error"][row], "+"), percent(at["count_error_by_image"][row])),
        ]
        for row, name in enumerate([*analysis.truth.classes, ALL_CLASSES])
        if at["objects"][row] or at["detections"][row]
    ]
    # With one class, the sum would repeat it.
    rows = rows[:1] if len(rows) == 2 else rows
    header = [title, "Objects", "Threshold", "Precision", "Recall", "F1", "Count error", "By image"]
    notes = [
        f"Percentages at IoU 0.5, {threshold_words(analysis)}.",
        "Count error: detections less objects. By image: the same, summed without its sign.",
    ]
    return Table(header, rows, notes)


def threshold_words(analysis: Analysis) -> str:
    if analysis.min_score is None:
        return "from each class's best threshold on these images"
    return f"from the score {analysis.min_score:g}"


def to_json(analysis: Analysis) -> bytes:
    """Unrounded fractions, null for n/a."""
    truth, at = analysis.truth, analysis.at_thresholds
    classes = [
        {
            "name": name,
            "AP50": analysis.class_ap50[label].item(),
            "costs": {kind: gain[label].item() for kind, gain in analysis.class_costs.items()},
            "threshold": analysis.thresholds[label].item(),
            **{key: values[label].item() for key, values in at.items()},
        }
        for label, name in enumerate(truth.classes)
    ]
    report = {
        "format_version": FORMAT_VERSION,
        "split": truth.split,
        "fingerprint": truth.fingerprint,
        "min_score": analysis.min_score,
        "AP50": analysis.ap50,
        "costs": analysis.costs,
        "counts": analysis.counts,
        "offset": analysis.offset,
        **{key: values[-1].item() for key, values in at.items()},
        "classes": classes,
        "confusion": analysis.confusion.tolist(),
    }
    return msgspec.json.format(msgspec.json.encode(report)) + b"\n"


def confusion_csv(analysis: Analysis) -> bytes:
    names = [*analysis.truth.classes, "background"]
    rows = ([name, *row] for name, row in zip(names, analysis.confusion.tolist(), strict=True))
    return _csv(["labelled as / detected as", *names], rows)


def images_csv(analysis: Analysis) -> bytes:
    truth, worst = analysis.truth, analysis.worst_images
    rows = (
        [truth.image_ids[image], truth.image_files[image], *counts]
        for image, counts in zip(worst.tolist(), analysis.by_image[worst].tolist(), strict=True)
    )
    return _csv(["image_id", "file_name", "hits", "false_alarms", "misses"], rows)


def suspect_csvs(analysis: Analysis, on_ground: OnGround | None = None) -> dict[str, bytes]:
    """The three lists of likely faults in the labels."""
    truth, confused = analysis.truth, analysis.other_class
    unlabelled, other = map(analysis.detections.select, (analysis.unlabelled, confused))
    labelled_as = [truth.classes[label] for label in truth.label[analysis.confused[confused]]]
    lists: dict[str, tuple[Boxes, dict[str, Any]]] = {
        "unlabelled": (unlabelled, {"score": unlabelled.score.round(4).tolist()}),
        "other_class": (
            other,
            {"labelled_as": labelled_as, "score": other.score.round(4).tolist()},
        ),
        "unfound": (truth.select(analysis.unfound), {}),
    }
    files = {}
    for name, (boxes, more) in lists.items():
        columns = {"class": [truth.classes[label] for label in boxes.label], **more}
        if on_ground:
            columns |= {key: values.round(7).tolist() for key, values in on_ground(boxes).items()}
        else:
            columns |= _in_images(boxes, truth)
        files[name] = _csv(list(columns), zip(*columns.values(), strict=True))
    return files


def _in_images(boxes: Boxes, truth: Truth) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {
        "image_id": [truth.image_ids[image] for image in boxes.image],
        "file_name": [truth.image_files[image] for image in boxes.image],
    }
    if boxes.oriented is None:
        names, numbers = ["x", "y", "width", "height"], boxes.xywh.round(2)
    else:
        names = ["centre_x", "centre_y", "width", "height", "angle"]
        exact = as_rectangles(boxes.oriented).numbers
        numbers = np.hstack([exact[:, :4].round(2), exact[:, 4:].round(4)])
    return columns | dict(zip(names, numbers.T.tolist(), strict=True))


def _csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    output = io.StringIO()
    cells = (map(as_csv_cell, row) for row in (header, *rows))
    csv.writer(output, lineterminator="\n").writerows(cells)
    return output.getvalue().encode(errors="replace")
