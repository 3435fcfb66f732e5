"""The table and the figure of a sweep: each row's mean and spread over its seeds."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from mmrsdet.files import write_atomically
from mmrsdet.scoring.figures import save_threshold_figure
from mmrsdet.scoring.report import DEFINITIONS, paper_keys, percent
from mmrsdet.scoring.scores import OVERLAPS
from mmrsdet.sweeps.records import Record
from mmrsdet.tables import Table

Rows = Mapping[str, Sequence[Record]]
_FORMATS = {"markdown": "md", "csv": "csv", "latex": "tex"}


def summary_table(rows: Rows, baseline: str) -> Table:
    """A row has no difference from the baseline unless both were scored on the same split."""
    keys = paper_keys(reversed(OVERLAPS))
    has_flops = any(record.flops is not None for records in rows.values() for record in records)
    cells = []
    for name, records in rows.items():
        comparable = baseline in rows and records[0].test_split == rows[baseline][0].test_split
        difference = ""
        if comparable and name != baseline:
            means = [values_of(each, "iou/mAP").mean() for each in (records, rows[baseline])]
            difference = percent(means[0] - means[1], "+")
        minutes = np.mean([record.training_seconds for record in records]) / 60
        figures = [mean_and_spread(values_of(records, key)) for key in keys]
        costs = [f"{records[0].parameters / 1e6:.1f}", *[_mean_gflops(records)] * has_flops]
        cells.append([name, *figures, difference, str(len(records)), *costs, f"{minutes:.1f}"])
    costs = ["Parameters (M)", *["GFLOPs"] * has_flops]
    header = ["Config", *keys.values(), "IoU mAP gain", "Seeds", *costs, "Minutes"]
    meaning = f"Percentages, as mean ± standard deviation over seeds; gains are over {baseline}."
    if has_flops:
        meaning += " GFLOPs are for one test image, and a multiply-add is two FLOPs."
    return Table(header, cells, [_splits(rows), meaning, DEFINITIONS["AP"]])


def save_summary(rows: Rows, baseline: str, folder: Path) -> Table:
    table = summary_table(rows, baseline)
    for form, suffix in _FORMATS.items():
        write_atomically(folder / f"table.{suffix}", getattr(table, form)() + "\n")
    means = {
        name: {key: float(values_of(records, key).mean()) for key in records[0].metrics}
        for name, records in rows.items()
    }
    save_threshold_figure(means, f"{_splits(rows)} Means over seeds.", folder)
    return table


def values_of(records: Sequence[Record], key: str) -> np.ndarray:
    return np.array([record.metrics.get(key) for record in records], float)


def mean_and_spread(values: np.ndarray) -> str:
    spread = f" ± {percent(values.std(ddof=1))}" if len(values) > 1 else ""
    return percent(values.mean()) + spread


def _mean_gflops(records: Sequence[Record]) -> str:
    known = [record.flops for record in records if record.flops is not None]
    return f"{np.mean(known) / 1e9:.1f}" if known else ""


def _splits(rows: Rows) -> str:
    splits = dict.fromkeys(records[0].test_split for records in rows.values())
    return f"Split: {', '.join(f'{s.name} (fingerprint {s.fingerprint})' for s in splits)}."
