"""The arguments that name a dataset, shared by check-data and export-coco."""

import argparse
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from mmrsdet.annotations.splits import PROTOCOLS
from mmrsdet.errors import InputError
from mmrsdet.files import refuse_overwriting

if TYPE_CHECKING:
    from mmrsdet.annotations.source import Source

_MODULES = {"nwpu": "nwpu", "dior": "dior", "rsod": "rsod", "voc": "voc", "coco": "coco_folder"}


def add_dataset_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dataset", type=str.lower, choices=_MODULES, help="voc and coco are for your own data"
    )
    parser.add_argument("root", type=Path, help="the dataset as unpacked, or a folder above it")
    parser.add_argument(
        "--protocol",
        choices=PROTOCOLS,
        help="percentages of train, val and test (default: 20-20-60 for nwpu, else 60-20-20)",
    )
    parser.add_argument("--negatives", action="store_true", help="nwpu: add the negative images")
    parser.add_argument(
        "--annotations",
        nargs="+",
        metavar="[PART=]FILE",
        help="coco: the JSON in the root, as one file or as train=FILE val=FILE test=FILE",
    )


def open_source(arguments: argparse.Namespace) -> "Source":
    options: dict[str, object] = {"protocol": arguments.protocol}
    for option, dataset in (("negatives", "nwpu"), ("annotations", "coco")):
        if getattr(arguments, option) and arguments.dataset != dataset:
            raise InputError(f"--{option} is only for {dataset}; leave it out")
    if arguments.negatives:
        options["negatives"] = True
    if files := arguments.annotations:
        by_part = dict(file.partition("=")[::2] for file in files)
        options["annotations"] = files[0] if len(files) == 1 and "=" not in files[0] else by_part
    module = import_module(f"mmrsdet.annotations.{_MODULES[arguments.dataset]}")
    return getattr(module, arguments.dataset.upper())(arguments.root, **options)


def check_output(output: Path, source: "Source") -> None:
    if output.is_dir():
        raise InputError(f"{output} is a folder; give the name of a file to write")
    refuse_overwriting([output], source.input_files())
