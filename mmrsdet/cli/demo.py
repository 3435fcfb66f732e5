"""`mmrsdet demo`."""

import argparse
from pathlib import Path

from mmrsdet.cli.process import import_plugin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data-root", metavar="DIR", help="NWPU VHR-10; default: drawn scenes")
    parser.add_argument(
        "--work-dir",
        metavar="DIR",
        type=Path,
        default=Path("work_dirs/demo"),
        help="each run gets a new folder in here (default: work_dirs/demo)",
    )


def run(arguments: argparse.Namespace) -> None:
    import_plugin()
    from mmrsdet.engine.demo import run_demo

    run_demo(arguments.work_dir, arguments.data_root)
