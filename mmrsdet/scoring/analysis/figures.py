"""The figures of an analysis, sized for one column of a paper."""

import math
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from mmrsdet.scoring.analysis.costs import COSTS
from mmrsdet.scoring.analysis.kinds import Kind
from mmrsdet.scoring.analysis.summary import Analysis
from mmrsdet.scoring.analysis.tables import ALL_CLASSES, TITLES, threshold_words
from mmrsdet.scoring.figures import COLOURS, STYLE, files_of_figures, pages, save_figure
from mmrsdet.scoring.kernels import Integers
from mmrsdet.scoring.report import percent

_WIDTH_INCHES = 3.4
_STYLE = STYLE | {"font.size": 7, "axes.titlesize": 7, "axes.linewidth": 0.6}
_NOTE: dict[str, Any] = {"fontsize": 6, "color": "0.3"}
_PANELS_A_ROW, _PANELS_A_PAGE = 3, 21
# A matrix with more classes than the first shows as many as the second.
_WHOLE_MATRIX, _PART_OF_MATRIX = 20, 12
_CURVES: dict[str, dict[str, Any]] = {
    "Precision": {"color": COLOURS[0], "linestyle": "--"},
    "Recall": {"color": COLOURS[1], "linestyle": ":"},
    "F1": {"color": "black", "linestyle": "-"},
}


def figure_paths(classes: int, folder: Path) -> list[Path]:
    """All that `save_model_figures` may write for so many classes."""
    stems = pages(folder / "by_score", range(classes + 1), _PANELS_A_PAGE)
    return files_of_figures(folder / "confusion", *stems)


def save_cost_figure(models: Mapping[str, Analysis], stem: Path) -> list[Path]:
    with matplotlib.rc_context(_STYLE):
        return save_figure(_costs(models), stem)


def save_model_figures(analysis: Analysis, folder: Path) -> list[Path]:
    panels = [label for label, tally in enumerate(analysis.tallies) if tally.objects]
    if len(panels) != 1:
        panels.insert(0, len(analysis.tallies))
    with matplotlib.rc_context(_STYLE):
        written = save_figure(_confusion(analysis), folder / "confusion")
        for stem, some in pages(folder / "by_score", panels, _PANELS_A_PAGE).items():
            written += save_figure(_by_score(analysis, some), stem)
    return written


def _shortened(name: str, most: int) -> str:
    """Long names mostly differ at their ends."""
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def _costs(models: Mapping[str, Analysis]) -> Figure:
    count = len(models)
    figure = Figure((_WIDTH_INCHES, 1.25 + 0.9 * count), layout="constrained")
    axes = figure.add_subplot()
    # The two sums stand apart from the six kinds.
    places = np.arange(len(COSTS)) + 0.6 * (np.arange(len(COSTS)) >= len(Kind))
    bars: list[Any] = []
    names = []
    for model, (name, analysis) in enumerate(models.items()):
        lost = np.nan_to_num(list(analysis.costs.values()))
        centres = places + 0.8 * ((model + 0.5) / count - 0.5)
        bars.append(
            axes.barh(centres, 100 * lost, 0.8 / count, color=COLOURS[model % len(COLOURS)])
        )
        axes.bar_label(bars[-1], list(map(percent, lost)), padding=2, fontsize=6.5)
        names.append(f"{_shortened(name, 36)}: AP50 {percent(analysis.ap50)}")
    axes.set_yticks(places, [TITLES[name] for name in COSTS])
    axes.set(xlabel="Points of AP50 lost", xlim=(0, max(1, 1.12 * axes.get_xlim()[1])))
    axes.invert_yaxis()
    axes.set_axisbelow(True)
    axes.yaxis.grid(False)
    axes.tick_params(axis="y", length=0)
    figure.legend(bars, names, loc="outside upper center", borderpad=0)
    return figure


def _shown_matrix(analysis: Analysis) -> tuple[Integers, list[str]]:
    """Without the classes that nothing names. Of too many, all but the most confused become one."""
    matrix, names = analysis.confusion, analysis.truth.classes
    shown = np.flatnonzero((matrix.sum(axis=0) + matrix.sum(axis=1))[:-1])
    rest = []
    if len(shown) > _WHOLE_MATRIX:
        shown = _most_confused(matrix)
        rest = [f"{len(names) - len(shown)} others"]
    place = np.full(len(matrix), len(shown))
    place[shown], place[-1] = np.arange(len(shown)), len(shown) + len(rest)
    merged = np.zeros((place[-1] + 1, place[-1] + 1), np.int64)
    np.add.at(merged, (place[:, None], place), matrix)
    return merged, [*(names[label] for label in shown), *rest, "background"]


def _most_confused(matrix: Integers) -> Integers:
    """Pair by pair, so that both sides of a confusion show; then those with most errors."""
    wrong = matrix - np.diag(matrix.diagonal())
    pairs = np.argwhere(wrong[:-1, :-1])
    pairs = pairs[np.argsort(-wrong[tuple(pairs.T)], kind="stable")]
    by_errors = np.argsort(-(wrong.sum(axis=0) + wrong.sum(axis=1))[:-1], kind="stable")
    return np.sort(list(dict.fromkeys(np.r_[pairs.ravel(), by_errors]))[:_PART_OF_MATRIX])


def _confusion(analysis: Analysis) -> Figure:
    matrix, names = _shown_matrix(analysis)
    cells, is_part = len(matrix), len(matrix) > 1 and names[-2] not in analysis.truth.classes
    names = [_shortened(name, 24) for name in names]
    size, is_slanted = 8 if cells <= 4 else 6.5 if cells <= 14 else 6, cells > 3
    # In inches: the longest name, and the matrix.
    longest = max(_inches(name, size) for name in names)
    side = min(_WIDTH_INCHES - longest - 0.3, 0.7 * cells)
    # A digit is 0.64 of the font's size wide.
    room = 72 * side / cells / 0.68
    counts_fit = room / len(str(matrix.max())) >= 5.5
    note = (
        f"{'Boxes, shaded by their share' if counts_fit else 'Percent'} of a class's objects; in "
        f"the last row, of its detections. At IoU 0.5, {threshold_words(analysis)}."
    )
    if is_part:
        note += " The most confused classes are named; confusions among the others count as right."
    lines = textwrap.wrap(note, 74)
    left = max(longest + 0.26, (_WIDTH_INCHES - side) / 2)
    below = 0.1 * len(lines) + 0.36 + (0.77 * longest if is_slanted else 0.2)
    height = below + side + 0.04
    figure = Figure((_WIDTH_INCHES, height))
    axes = figure.add_axes(
        (left / _WIDTH_INCHES, below / height, side / _WIDTH_INCHES, side / height)
    )
    _draw_cells(axes, matrix, counts_fit, size, room)
    if is_slanted:
        slant: dict[str, Any] = {
            "rotation": 50,
            "ha": "right",
            "va": "center",
            "rotation_mode": "anchor",
        }
        axes.set_xticks(range(cells), names, size=size, **slant)
    else:
        axes.set_xticks(range(cells), [textwrap.fill(name, 12) for name in names], size=size)
    axes.set_yticks(range(cells), names, size=size)
    axes.set(xlabel="Detected as", ylabel="Labelled as", ylim=(cells - 0.5, -0.5), frame_on=False)
    axes.grid(False)
    axes.tick_params(length=0, pad=3)
    figure.text(0.01, 0.03 / height, "\n".join(lines), va="bottom", **_NOTE)
    return figure


def _inches(text: str, size: float) -> float:
    font = FontProperties(size=size)
    return text_to_path.get_text_width_height_descent(text, font, False)[0] / 72


def _draw_cells(axes: Axes, matrix: Integers, as_counts: bool, size: float, room: float) -> None:
    """`room` is the size of the font in which one digit would fill a cell."""
    share = matrix / matrix.sum(axis=1, keepdims=True).clip(1)
    share[-1] = matrix[-1] / matrix.sum(axis=0).clip(1)
    hues = np.where(np.eye(len(matrix))[..., None], to_rgb(COLOURS[0]), to_rgb(COLOURS[1]))
    # The root makes a rare confusion visible.
    colours = 1 - np.sqrt(share)[..., None] * (1 - hues)
    colours[-1, -1] = 0.85
    edges = np.arange(len(matrix) + 1) - 0.5
    axes.pcolormesh(edges, edges, colours, edgecolors="0.85", linewidth=0.2)
    numbers = matrix if as_counts else np.rint(100 * share).astype(int)
    for row, column in np.argwhere(numbers):
        text, colour = str(numbers[row, column]), "white" if share[row, column] > 0.6 else "black"
        fitting = min(size, room / len(text))
        axes.text(column, row, text, size=fitting, color=colour, ha="center", va="center_baseline")


def _by_score(analysis: Analysis, panels: list[int]) -> Figure:
    columns = 2 if len(panels) == 4 else min(len(panels), _PANELS_A_ROW)
    rows = math.ceil(len(panels) / columns)
    # In inches: over the first row's titles, a title, a panel, and under the last row.
    top, title, panel, bottom = 0.2, 0.34, 0.62 if columns == 3 else 1.7 / columns, 0.62
    height = top + rows * (title + panel) + bottom
    figure = Figure((_WIDTH_INCHES, height))
    grid = figure.add_gridspec(
        rows,
        columns,
        left=0.085,
        right=0.98,
        top=1 - (top + title) / height,
        bottom=bottom / height,
        wspace=0.14,
        hspace=title / panel,
    )
    scores = analysis.tally.score
    span = (scores.min(initial=0), scores.max(initial=1))
    for place, label in enumerate(panels):
        axes = figure.add_subplot(grid[place])
        _draw_rates(axes, analysis, label, span, 60 // columns)
        # Ticks take most of a figure's time, so only the outer panels have them.
        lowest = np.linspace(*span, 3).tolist() if place + columns >= len(panels) else []
        axes.set_xticks(lowest, [f"{tick:.3g}" for tick in lowest], size=6)
        leftmost = [] if place % columns else [0, 50, 100]
        axes.set_yticks(leftmost, list(map(str, leftmost)), size=6)
        axes.tick_params(length=2, pad=1)
    lines = figure.axes[0].lines[: len(_CURVES)]
    figure.legend(lines, [f"{c} (%)" for c in _CURVES], loc="upper center", ncols=3, borderpad=0)
    figure.text(0.53, (bottom - 0.27) / height, "Lowest score kept", ha="center")
    note = f"At IoU 0.5. F1 and the error in the count are {threshold_words(analysis)} (grey line)."
    figure.text(0.01, 0.03 / height, textwrap.fill(note, 74), va="bottom", **_NOTE)
    return figure


def _draw_rates(
    axes: Axes, analysis: Analysis, label: int, span: tuple[float, float], letters: int
) -> None:
    """`label` may be one past the last, for all classes together."""
    tally, at = [*analysis.tallies, analysis.tally][label], analysis.at_thresholds
    thresholds = np.linspace(*span, 201)
    for rate, style in zip(tally.rates(thresholds), _CURVES.values(), strict=True):
        axes.plot(thresholds, 100 * rate, linewidth=1, clip_on=False, **style)
    if label < len(analysis.tallies):
        threshold = analysis.thresholds[label]
        axes.axvline(threshold, color="0.6", linewidth=0.7, zorder=1)
        side, shift = ("right", -1.5) if threshold > np.mean(span) else ("left", 1.5)
        beside: dict[str, Any] = {"xytext": (shift, 2), "textcoords": "offset points", "ha": side}
        axes.annotate(f"{threshold:.2f}", (threshold, 0), **beside, **_NOTE)
    name = _shortened([*analysis.truth.classes, ALL_CLASSES][label], letters)
    figures = (
        f"F1 {100 * at['f1'][label]:.0f}, count {np.rint(100 * at['count_error'][label]) + 0:+.0f}%"
    )
    place: dict[str, Any] = {
        "xy": (0.5, 1),
        "xycoords": "axes fraction",
        "textcoords": "offset points",
    }
    axes.annotate(name, xytext=(0, 11), ha="center", size=6.5 if letters < 30 else 8, **place)
    axes.annotate(figures, xytext=(0, 3.5), ha="center", **place, **_NOTE)
    axes.set(xlim=span, ylim=(0, 100))
    axes.grid(False)
