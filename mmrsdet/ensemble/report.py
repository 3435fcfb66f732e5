"""The table that compares single models and ensembles."""

from collections.abc import Sequence

from mmrsdet.ensemble.fitting import Row
from mmrsdet.tables import Table

# The last is what the ensemble paper calls mAP.
COLUMNS = {"mAP": "iou/mAP", "AP50": "iou/AP50", "AP50 all-point": "iou/AP50_all_point"}


def format_rows(rows: Sequence[Row], names: Sequence[str]) -> str:
    """Aligned text, with the weights in the order of `names` and the scores in percent."""
    lines = [["", " : ".join(names), *COLUMNS]]
    for row in rows:
        weights = " : ".join(f"{round(row.weights[name], 3):g}" for name in names if row.weights)
        scores = [f"{100 * row.metrics[k]:.1f}" if row.metrics else "-" for k in COLUMNS.values()]
        lines.append([row.title, weights if row.metrics else "too little data", *scores])
    return Table(lines[0], lines[1:]).text()
