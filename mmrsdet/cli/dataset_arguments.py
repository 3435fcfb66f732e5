"""The arguments that name a dataset, shared by the commands that read one."""

import argparse
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmrsdet.annotations import formats
from mmrsdet.annotations.folders import is_our_output
from mmrsdet.annotations.splits import PROTOCOLS
from mmrsdet.errors import InputError
from mmrsdet.files import refuse_overwriting

if TYPE_CHECKING:
    from mmrsdet.annotations.source import Source


def add_dataset_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "kind",
        nargs="?",
        type=str.lower,
        choices=formats.FORMATS,
        help="the format of the labels (default: recognised from the files)",
    )
    parser.add_argument("root", type=Path, help="the dataset as unpacked, or a folder above it")
    add_reading_options(parser)


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--protocol",
        choices=PROTOCOLS,
        help="percentages of train, val and test, for data with no split of its own "
        "(default: 20-20-60 for nwpu, else 60-20-20)",
    )
    parser.add_argument(
        "--keep-twins",
        action="store_true",
        help="do not look for the same picture in different parts of the split",
    )
    parser.add_argument(
        "--hold-out-val",
        action=argparse.BooleanOptionalAction,
        help="where the data has no val part, take a tenth of train for it (default: yes)",
    )
    parser.add_argument(
        "--oriented",
        action=argparse.BooleanOptionalAction,
        help="use oriented boxes, and the smallest rectangle around each polygon; or upright boxes "
        "around everything (default: oriented, if the labels are drawn as oriented boxes)",
    )
    parser.add_argument("--class-field", metavar="NAME", help="gis: the field that holds the class")
    parser.add_argument(
        "--labelled-area", metavar="FILE", help="gis: polygons, in the root, of the labelled ground"
    )
    parser.add_argument("--negatives", action="store_true", help="nwpu: add the negative images")
    parser.add_argument(
        "--masks",
        metavar="FILE",
        help="nwpu: the outlines for --oriented (default: instance_masks_coco.json)",
    )
    add_version_argument(parser)
    parser.add_argument(
        "--annotations",
        nargs="+",
        metavar="[PART=]FILE",
        help="coco: the JSON in the root, as one file or as train=FILE val=FILE test=FILE",
    )


def add_version_argument(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument(
        "--dota-version",
        dest="version",
        choices=("1.0", "1.5", "2.0"),
        help="dota: whose labels to read (default: the earliest in the folder)",
    )


def reading_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those that were given, as arguments of a source or a dataset."""
    names = ["protocol", "keep_twins"]
    names += ["negatives", "masks", "version", "class_field", "labelled_area"]
    options: dict[str, Any] = {name: value for name in names if (value := getattr(arguments, name))}
    if files := arguments.annotations:
        by_part = defaultdict(list)
        for part, _, file in (each.partition("=") for each in files):
            by_part[part].append(file)
        is_one = len(files) == 1 and "=" not in files[0]
        options["annotations"] = files[0] if is_one else dict(by_part)
    switches = {"oriented": arguments.oriented, "hold_out_val": arguments.hold_out_val}
    return options | {name: value for name, value in switches.items() if value is not None}


def open_source(arguments: argparse.Namespace) -> "Source":
    """Also sets `arguments.kind`, where it was left to be recognised."""
    # As FolderDataset, so that the parts are those of training.
    options = {"hold_out_val": True} | reading_options(arguments)
    options.pop("oriented", None)
    arguments.kind = arguments.kind or formats.recognise(arguments.root, options)
    opened = partial(formats.open_source, arguments.root, arguments.kind, **options)
    source = opened(oriented=bool(arguments.oriented))
    if arguments.oriented is None and source.has_oriented_boxes:
        return opened(oriented=True)
    return source


def check_output(output: Path, source: "Source") -> None:
    if output.is_dir():
        raise InputError(f"{output} is a folder; give the name of a file to write")
    refuse_overwriting([output], source.input_files())
    # Masks, spare labels and the like belong to the dataset too, although we do not read them now.
    if output.is_file() and output.stat().st_size and not is_our_output(output):
        refuse_overwriting([output], source.files_nearby())
