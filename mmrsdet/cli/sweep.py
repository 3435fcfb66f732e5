"""`mmrsdet sweep`."""

import argparse
import os
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mmrsdet.cli.process import import_plugin
from mmrsdet.cli.run_options import (
    add_config_options,
    add_data_options,
    apply_data_options,
    parse_settings,
)
from mmrsdet.errors import InputError
from mmrsdet.files import write_atomically

if TYPE_CHECKING:
    from mmengine.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("configs", nargs="+", metavar="CONFIG", help="the first is the baseline")
    parser.add_argument(
        "--work-dir", type=Path, required=True, metavar="DIR", help="for the runs and their table"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], metavar="N", help="default: 0")
    parser.add_argument(
        "--grid",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=A,B",
        help="run every combination of these values",
    )
    parser.add_argument(
        "--split",
        choices=["val", "test"],
        help="the part to score on; with val, training keeps to train (default: val with --grid, "
        "so that no value is chosen on the test images, and else test)",
    )
    add_config_options(parser)
    add_data_options(parser)
    parser.add_argument(
        "--slurm",
        nargs="*",
        metavar="KEY=VALUE",
        help="submit a job a run, with options such as partition=gpu time=MINUTES gpus_per_node=1",
    )
    parser.add_argument("--dry-run", action="store_true", help="list the runs and write nothing")


def run(arguments: argparse.Namespace) -> None:
    import_plugin()
    from mmrsdet.sweeps.launch import launch
    from mmrsdet.sweeps.plan import as_text, plan
    from mmrsdet.sweeps.records import CONFIG, LOG, Record, read_record
    from mmrsdet.sweeps.summary import save_summary

    if not all(0 <= seed < 2**32 for seed in arguments.seeds):
        raise InputError("--seeds must lie between 0 and 4294967295")
    grid = {
        key: values if isinstance(values, list | tuple) else [values]
        for key, values in parse_settings(arguments.grid).items()
    }
    options = parse_settings(arguments.cfg_options)
    if arguments.slurm is not None and not arguments.dry_run:
        # Importing submitit closes every log file that is open.
        from mmrsdet.sweeps.slurm import executor_for, launch_on_slurm

        slurm = executor_for(arguments.work_dir / "slurm", parse_settings(arguments.slurm))
    names_a_split = any(re.match(r"test_dataloader\..*split$", key) for key in (*options, *grid))
    on_val = arguments.split == "val" or bool(grid and not arguments.split and not names_a_split)
    choose_data = partial(_choose_data, arguments=arguments, on_val=on_val)
    runs = plan(arguments.configs, arguments.seeds, grid, options, arguments.work_dir, choose_data)
    for each in runs:
        print(f"{each.state:11}{each.folder}", flush=True)
    if arguments.dry_run:
        return
    waiting = [each for each in runs if each.state != "finished"]
    for each in waiting:
        write_atomically(each.folder / CONFIG, as_text(runs[each]))
    if waiting:
        print(
            f"{len(waiting)} to run. Each writes its progress to {LOG} in its folder.", flush=True
        )
    if arguments.slurm is None:
        ending = launch(waiting, _devices())
    else:
        ending = launch_on_slurm(waiting, slurm)
    for count, each in enumerate(ending, 1):
        outcome = "finished" if each.state == "finished" else f"FAILED; see {each.folder / LOG}"
        print(f"[{count}/{len(waiting)}] {each.name}, seed {each.seed}: {outcome}", flush=True)

    rows: dict[str, list[Record]] = {each.name: [] for each in runs}
    for each in runs:
        if each.state == "finished":
            rows[each.name].append(read_record(each.folder))
    if finished := {name: records for name, records in rows.items() if records}:
        print(save_summary(finished, next(iter(rows)), arguments.work_dir).text())
    if failures := len(runs) - sum(map(len, rows.values())):
        raise InputError(
            f"{failures} of {len(runs)} runs failed; the same command takes them up again"
        )


def _choose_data(config: "Config", arguments: argparse.Namespace, on_val: bool) -> None:
    from mmrsdet.engine.validation import hold_out_val
    from mmrsdet.settings.tree import datasets_of

    apply_data_options(config, arguments)
    splits = {dataset.get("split") for dataset in datasets_of(config.get("test_dataloader"))}
    # By default, a config that already names other images than the test part keeps them.
    if on_val and (arguments.split or "test" in splits):
        hold_out_val(config, "test_dataloader", "give --split test")


def _devices() -> list[str | None]:
    import torch

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    count = torch.cuda.device_count()
    ids = visible.split(",")[:count] if visible else map(str, range(count))
    return [*ids] or [None]
