"""`mmrsdet sweep`."""

import argparse
import os
from pathlib import Path

from mmrsdet.cli.process import import_plugin
from mmrsdet.cli.run_options import add_config_options, parse_settings
from mmrsdet.errors import InputError
from mmrsdet.files import write_atomically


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
    add_config_options(parser)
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
    runs = plan(
        arguments.configs, arguments.seeds, grid, options, arguments.data_root, arguments.work_dir
    )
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


def _devices() -> list[str | None]:
    import torch

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    count = torch.cuda.device_count()
    ids = visible.split(",")[:count] if visible else map(str, range(count))
    return [*ids] or [None]
