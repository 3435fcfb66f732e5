"""Table 1 of the ensemble paper, with a row for WBF: train, fit on val, and score on test.

    python benchmarks/ensemble_table.py --data-root data/nwpu

Run it again after an interruption: it resumes training, and skips whatever is finished.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from ensemble_peer import wbf

from mmrsdet.annotations.coco import read_truth
from mmrsdet.cli.run_options import add_run_options, configure
from mmrsdet.engine.ensemble_detector import final_checkpoint
from mmrsdet.ensemble import fit_ensemble, read_members
from mmrsdet.ensemble.fitting import Row, unfitted_rows
from mmrsdet.ensemble.report import format_rows

CONFIGS = Path(__file__).resolve().parents[1] / "configs" / "ensemble"
# In the order of the paper's k1, k2 and k3.
MODELS = {"ssd": "ssd", "retinanet": "retinanet", "frcnn": "improved-frcnn"}
SPLITS = ("val", "test")


def mmrsdet(*arguments: object) -> None:
    print("$ mmrsdet", *arguments, flush=True)
    before = os.times().children_user + os.times().children_system
    status = subprocess.call([sys.executable, "-m", "mmrsdet", *map(str, arguments)])
    if status:
        sys.exit(status)
    spent = os.times().children_user + os.times().children_system - before
    print(f"mmrsdet {arguments[0]} took {spent / 60:.1f} CPU minutes", flush=True)


def train_and_predict(name: str, arguments: argparse.Namespace) -> dict[str, Path]:
    """One model's results file for each split."""
    config, work_dir = CONFIGS / f"{name}.py", arguments.work_dir / name
    options = ["--data-root", arguments.data_root, "--work-dir", work_dir]
    options += ["--cfg-options", *arguments.cfg_options] if arguments.cfg_options else []
    parser = argparse.ArgumentParser()
    add_run_options(parser)
    checkpoint = final_checkpoint(configure(parser.parse_args(map(str, [config, *options]))))
    if not checkpoint.exists():
        mmrsdet("train", config, "--resume", *options)
    results = {split: work_dir / f"{split}.json" for split in SPLITS}
    for split, path in results.items():
        if not path.exists() or path.stat().st_mtime < checkpoint.stat().st_mtime:
            mmrsdet("test", config, checkpoint, "--split", split, "--out", path, *options)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data-root", required=True)
    tiers = ["small_nwpu", "r50_nwpu", "r50_rsod", "r50_dior"]
    parser.add_argument("--tier", choices=tiers, default=tiers[0])
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs"))
    parser.add_argument("--cfg-options", nargs="+", metavar="KEY=VALUE", help="for each model")
    arguments = parser.parse_args()

    folder = arguments.work_dir / f"ensemble_{arguments.tier}"
    dataset = arguments.tier.split("_")[1]
    protocol = [] if dataset == "dior" else ["--protocol", "50-20-30"]
    for split in SPLITS:
        options = [*protocol, "--split", split, "--out", folder / f"{split}_truth.json"]
        mmrsdet("export-coco", dataset, arguments.data_root, *options)
    results = {
        name: train_and_predict(f"{stem}_{arguments.tier}", arguments)
        for name, stem in MODELS.items()
    }
    val, test = (read_truth(folder / f"{split}_truth.json") for split in SPLITS)

    fit = fit_ensemble(val, read_members(val, {name: results[name]["val"] for name in MODELS}))
    fit.ensemble.save(folder / "ensemble.json")
    print(f"\nval, {len(val.image_ids)} images; the fits are cross-validated\n")
    print(format_rows(fit.rows, list(MODELS)))

    members = read_members(test, {name: results[name]["test"] for name in MODELS})
    rows = unfitted_rows(test, members)
    rows.append(Row.scored("WBF", dict.fromkeys(MODELS, 1), test, wbf(list(members.values()))))
    for method, ensemble in fit.candidates.items():
        title = f"{method} fit" + (" (auto)" if method == fit.method else "")
        rows.append(Row.scored(title, ensemble.rule.weights, test, ensemble.fuse(members)))
    print(f"\ntest, {len(test.image_ids)} images; fitted on val\n")
    print(format_rows(rows, list(MODELS)))


if __name__ == "__main__":
    main()
