"""The `mmrsdet` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import io
import os
import sys
from collections.abc import Collection, Sequence
from importlib import import_module

from mmrsdet import __version__
from mmrsdet.cli.process import share_the_cores
from mmrsdet.errors import InputError, own_message

COMMANDS = {
    "train": "train a detector",
    "test": "score a checkpoint on a split",
    "check-data": "audit a dataset's images and labels",
    "export-coco": "write a split's labels as COCO JSON",
    "evaluate": "score detections by IoU and GIoU: COCO files, GIS layers or DOTA folders",
    "ensemble": "fit or apply a weighted ensemble",
    "detect": "find objects in whole scenes and write a GIS layer",
    "export": "write a model as ONNX, or as a folder for the Hugging Face hub",
    "sweep": "train and test configs over seeds and values, and tabulate them",
    "profile": "count parameters and FLOPs, and measure latency and memory",
    "demo": "train a small detector and draw its detections",
    "doctor": "check the installation",
}


def build_parser(loaded: Collection[str] = COMMANDS) -> argparse.ArgumentParser:
    """Only the `loaded` commands get their options, as that imports their modules."""
    parser = argparse.ArgumentParser(prog="mmrsdet")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in loaded:
            module = import_module(f"mmrsdet.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    parser.set_defaults(parsers=commands.choices)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    """Run one command. Only its module is imported, so that light commands start at once."""
    share_the_cores()
    argv = sys.argv[1:] if argv is None else list(argv)
    parser = build_parser(argv[:1])
    if argv[:1] == ["test"]:
        # Otherwise an option after the config makes argparse give up on the optional checkpoint.
        arguments = parser.get_default("parsers")["test"].parse_intermixed_args(argv[1:])
    else:
        arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (InputError, OSError) as error:
        sys.exit(f"mmrsdet {argv[0]}: error: {own_message(error)}")
    except KeyboardInterrupt:
        sys.exit(130)
