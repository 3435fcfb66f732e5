"""Table 1 of the ensemble paper, with rows for WBF and for one network under one loss.

    python benchmarks/ensemble_table.py --data-root data/nwpu

It trains, fits on val and scores on test. Run it again after an interruption: it resumes training,
and skips whatever is finished. The test scores and the times are kept as WORK_DIR/TIER.json.
"""

import argparse
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from timeit import timeit

import cv2
import msgspec
import numpy as np
from ensemble_peer import wbf

from mmrsdet.annotations.arrays import Truth
from mmrsdet.annotations.coco import read_truth
from mmrsdet.annotations.nwpu import NWPU
from mmrsdet.cli.run_options import parse_settings
from mmrsdet.engine.config import read_config
from mmrsdet.engine.devices import choose_device, hardware_name
from mmrsdet.engine.ensemble_detector import final_checkpoint
from mmrsdet.engine.inference import load_detector
from mmrsdet.engine.model_files import find_checkpoint
from mmrsdet.ensemble import fit_ensemble, read_members
from mmrsdet.ensemble.fitting import Row, unfitted_rows
from mmrsdet.ensemble.report import format_rows
from mmrsdet.files import write_atomically
from mmrsdet.sweeps.code import own_commit

CONFIGS = Path(__file__).resolve().parents[1] / "configs" / "ensemble"
# In the order of the paper's k1, k2 and k3.
MODELS = {"ssd": "ssd", "retinanet": "retinanet", "frcnn": "improved-frcnn"}
SPLITS = ("val", "test")
TIMED_IMAGES = 40


def mmrsdet(*arguments: object) -> None:
    print("$ mmrsdet", *arguments, flush=True)
    before = os.times().children_user + os.times().children_system
    status = subprocess.call([sys.executable, "-m", "mmrsdet", *map(str, arguments)])
    if status:
        sys.exit(status)
    spent = os.times().children_user + os.times().children_system - before
    print(f"mmrsdet {arguments[0]} took {spent / 60:.1f} CPU minutes", flush=True)


def train_and_predict(
    name: str, arguments: argparse.Namespace, member: str | None = None
) -> dict[str, Path]:
    """One model's results file for each split; or those of one `member` of a joint model."""
    config, work_dir = CONFIGS / f"{name}.py", arguments.work_dir / name
    options = ["--data-root", arguments.data_root, "--work-dir", work_dir]
    options += [f"--cfg-options={setting}" for setting in arguments.cfg_options]
    settings = parse_settings(arguments.cfg_options) | {"work_dir": str(work_dir)}
    checkpoint = final_checkpoint(read_config(config, settings))
    if not checkpoint.exists():
        mmrsdet("train", config, "--resume", *options)
    if member:
        options.append(f"--cfg-options=model.test_cfg.member={member}")
    results = {
        split: work_dir / "_".join(filter(None, [member, f"{split}.json"])) for split in SPLITS
    }
    for split, path in results.items():
        if not path.exists() or path.stat().st_mtime < checkpoint.stat().st_mtime:
            mmrsdet("test", config, checkpoint, "--split", split, "--out", path, *options)
    return results


def joint_rows(name: str, val: Truth, test: Truth, arguments: argparse.Namespace) -> list[Row]:
    """Each member of the joint model alone, and then their fitted fusion."""
    results = {member: train_and_predict(name, arguments, member) for member in MODELS}
    fit = fit_ensemble(val, read_members(val, {m: results[m]["val"] for m in MODELS}))
    fit.ensemble.save(arguments.work_dir / name / "ensemble.json")
    members = read_members(test, {m: results[m]["test"] for m in MODELS})
    rows = [Row.scored(f"joint, {m} alone", {}, test, found) for m, found in members.items()]
    fused = fit.ensemble.fuse(members)
    title = f"joint, {fit.method} fit (auto)"
    return [*rows, Row.scored(title, fit.ensemble.rule.weights, test, fused)]


def seconds_an_image(joint: str, arguments: argparse.Namespace) -> dict[str, float]:
    """From an image in memory to fused boxes. The two sides take turns."""
    from mmdet.apis import inference_detector  # After mmrsdet, which lets it import.

    separate = read_config(f"ensemble_{arguments.tier}")
    separate.model.fusion.fitted = arguments.work_dir / f"ensemble_{arguments.tier}/ensemble.json"
    for name, stem in MODELS.items():
        separate.model.members[name].checkpoint = find_checkpoint(
            arguments.work_dir / f"{stem}_{arguments.tier}"
        )
    run = arguments.work_dir / joint
    fitted = read_config(joint, {"model.fusion.fitted": str(run / "ensemble.json")})
    detectors = load_detector(separate, None), load_detector(fitted, find_checkpoint(run))
    seconds = np.zeros((TIMED_IMAGES + 1, 2))
    paths = NWPU(arguments.data_root, protocol="50-20-30").read("val").image_paths
    for row, path in zip(seconds, paths, strict=False):
        image = cv2.imread(str(path))
        for side, detector in enumerate(detectors):
            row[side] = timeit(partial(inference_detector, detector, image), number=1)
    return dict(zip(("separate", "joint"), seconds[1:].mean(axis=0).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data-root", required=True)
    tiers = ["small_nwpu", "r50_nwpu", "r50_rsod", "r50_dior"]
    parser.add_argument("--tier", choices=tiers, default=tiers[0])
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs"))
    parser.add_argument("--cfg-options", nargs="+", default=[], help="KEY=VALUE for each model")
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
    joint = f"joint_{arguments.tier}"
    if has_joint := (CONFIGS / f"{joint}.py").exists():
        rows += joint_rows(joint, val, test, arguments)
    print(f"\ntest, {len(test.image_ids)} images; fitted on val\n")
    print(format_rows(rows, list(MODELS)))
    seconds = seconds_an_image(joint, arguments) if has_joint else {}
    for side, time in seconds.items():
        print(f"{side}: {1000 * time:.0f} ms an image")
    record = {
        "rows": rows,
        "seconds_an_image": seconds,
        "hardware": hardware_name(choose_device()),
        "commit": own_commit(),
    }
    text = msgspec.json.format(msgspec.json.encode(record, enc_hook=float), indent=1).decode()
    write_atomically(arguments.work_dir / f"{arguments.tier}.json", f"{text}\n")


if __name__ == "__main__":
    main()
