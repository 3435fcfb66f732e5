"""AP against threshold and precision against recall, sized for a paper's full text width."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from mmrsdet.files import StrPath, atomic_path
from mmrsdet.scoring.kernels import RECALLS, THRESHOLDS
from mmrsdet.scoring.report import OVERLAP_NAMES, conditions, percent
from mmrsdet.scoring.scores import Scores

_WIDTH_INCHES = 7.0
_CLASSES_A_PAGE = 20
_BY_THRESHOLD, _PRECISION_RECALL = "ap_by_threshold", "precision_recall"
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^Dv"
STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.grid": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "0.9",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    # Names of classes and models are plain text.
    "text.parse_math": False,
    "text.usetex": False,
    # Many publishers refuse matplotlib's default, Type 3 fonts.
    "pdf.fonttype": 42,
}


def save_figures(models: Mapping[str, Scores], folder: StrPath) -> list[Path]:
    """Write every figure as PDF and PNG. The models were scored on the same truth."""
    first = next(iter(models.values()))
    labels = np.flatnonzero(np.isfinite(first.by_class["iou/AP50"])).tolist()
    metrics = {name: scores.metrics for name, scores in models.items()}
    written = save_threshold_figure(metrics, conditions(first), folder)
    with matplotlib.rc_context(STYLE):
        for stem, some in pages(Path(folder, _PRECISION_RECALL), labels, _CLASSES_A_PAGE).items():
            written += _save(_precision_recall(models, some), list(models), conditions(first), stem)
    return written


def figure_paths(classes: int, folder: StrPath) -> list[Path]:
    """All that `save_figures` may write for so many classes."""
    stems = pages(Path(folder, _PRECISION_RECALL), range(classes), _CLASSES_A_PAGE)
    return files_of_figures(Path(folder, _BY_THRESHOLD), *stems)


def files_of_figures(*stems: Path) -> list[Path]:
    return [stem.with_suffix(suffix) for stem in stems for suffix in (".pdf", ".png")]


def pages(stem: Path, panels: Sequence[int], a_page: int) -> dict[Path, list[int]]:
    """The panels of STEM, STEM_2 and so on."""
    return {
        Path(f"{stem}_{page}") if page > 1 else stem: list(panels[start : start + a_page])
        for page, start in enumerate(range(0, len(panels), a_page), 1)
    }


def save_threshold_figure(
    models: Mapping[str, Mapping[str, float]], footnote: str, folder: StrPath
) -> list[Path]:
    """Write AP against the threshold, from each model's metrics."""
    overlaps = [name for name in OVERLAP_NAMES if f"{name}/AP50" in next(iter(models.values()))]
    with matplotlib.rc_context(STYLE):
        figure = Figure((_WIDTH_INCHES, 2.9), layout="constrained")
        panels = figure.subplots(1, len(overlaps), squeeze=False)[0]
        for overlap, axes in zip(overlaps, panels, strict=True):
            for model, metrics in enumerate(models.values()):
                ap = [100 * metrics[f"{overlap}/AP{round(100 * t)}"] for t in THRESHOLDS]
                marker = _MARKERS[model % len(_MARKERS)]
                axes.plot(THRESHOLDS, ap, marker=marker, clip_on=False, **_line(model))
            axes.set(xlabel=f"{OVERLAP_NAMES[overlap]} threshold", ylabel="AP (%)")
            axes.set(xticks=THRESHOLDS, xlim=(0.49, 0.96), ylim=(0, 100))
        return _save(figure, list(models), footnote, Path(folder, _BY_THRESHOLD))


def _save(figure: Figure, names: list[str], footnote: str, stem: Path) -> list[Path]:
    _add_legend_and_footnote(figure, names, footnote)
    return save_figure(figure, stem, bbox_inches="tight")


def save_figure(figure: Figure, stem: Path, **options: Any) -> list[Path]:
    written = files_of_figures(stem)
    for destination in written:
        with atomic_path(destination) as path:
            figure.savefig(path, dpi=300, **options)
    return written


def _line(model: int) -> dict[str, Any]:
    return {"color": COLOURS[model % len(COLOURS)], "linestyle": _DASHES[model % len(_DASHES)]}


def _precision_recall(models: Mapping[str, Scores], labels: list[int]) -> Figure:
    rows = math.ceil(len(labels) / 5)
    columns = math.ceil(len(labels) / rows)
    width = _WIDTH_INCHES * max(columns, 2) / 5 if columns < 3 else _WIDTH_INCHES
    figure = Figure((width, 1.05 * rows * width / columns + 0.4), layout="constrained")
    first = next(iter(models.values()))
    for place, label in enumerate(labels):
        axes = figure.add_subplot(rows, columns, place + 1)
        for model, scores in enumerate(models.values()):
            axes.plot(RECALLS, scores.precision[label, 0, 0, 0], **_line(model))
        title = textwrap.fill(first.classes[label], 110 // columns)
        if len(models) == 1:
            title += f"\nAP50 {percent(first.by_class['iou/AP50'][label])}"
        axes.set(title=title, xlim=(0, 1.02), ylim=(0, 1.02))
        ticks = [0, 0.25, 0.5, 0.75, 1], ["0", "", "0.5", "", "1"]
        axes.set_xticks(*ticks)
        axes.set_yticks(*ticks)
        if place % columns == 0:
            axes.set_ylabel("Precision")
        if place + columns >= len(labels):
            axes.set_xlabel("Recall at IoU 0.5")
    return figure


def _add_legend_and_footnote(figure: Figure, names: list[str], footnote: str) -> None:
    columns = max(1, min(len(names), 6, 100 // (max(map(len, names)) + 8)))
    figure.legend(figure.axes[0].lines, names, loc="outside upper center", ncols=columns)
    text = f"{footnote} COCO's 101-point interpolation."
    figure.supxlabel(text, fontsize=6, color="0.4")
