"""The options that `train`, `test`, `sweep` and `profile` share, which follow mmdet's scripts."""

import argparse
import os
from typing import TYPE_CHECKING

from mmrsdet.cli.dataset_arguments import add_reading_options, reading_options
from mmrsdet.cli.process import forbid_tf32, import_plugin
from mmrsdet.errors import InputError

if TYPE_CHECKING:
    from mmengine.config import Config


def add_overrides(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="override settings of the config",
    )


def add_config_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data-root", metavar="DIR", help="the dataset's folder")
    add_overrides(parser)


def add_data_options(parser: argparse.ArgumentParser) -> None:
    """They hold for every dataset of the config."""
    parser.add_argument(
        "--bands", nargs="+", metavar="N", help="red, green, blue and any more, from 1; or all"
    )
    add_reading_options(parser)


def add_device_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="default: cuda where there is one, else cpu")
    parser.add_argument("--fp32", action="store_true", help="no bfloat16, and on a GPU no TF32")


def add_run_options(parser: argparse.ArgumentParser) -> None:
    add_config_options(parser)
    parser.add_argument("--work-dir", metavar="DIR", help="default: a folder in work_dirs")
    add_data_options(parser)
    add_device_options(parser)
    parser.add_argument(
        "--launcher",
        choices=["none", "pytorch", "slurm", "mpi"],
        default="none",
        help="what started the processes of a distributed run; mim and the scripts in tools set it",
    )
    parser.add_argument("--local-rank", "--local_rank", default="0", help=argparse.SUPPRESS)


def configure(arguments: argparse.Namespace) -> "Config":
    import_plugin()
    from mmrsdet.engine.config import force_fp32, read_config

    os.environ.setdefault("LOCAL_RANK", arguments.local_rank)
    config = read_config(arguments.config, parse_settings(arguments.cfg_options))
    config.launcher = arguments.launcher
    if arguments.work_dir:
        config.work_dir = arguments.work_dir
    apply_data_options(config, arguments)
    if arguments.fp32:
        force_fp32(config)
        forbid_tf32()
    return config


def apply_data_options(config: "Config", arguments: argparse.Namespace) -> None:
    from mmrsdet.engine.config import set_data_root, set_on_datasets

    if arguments.data_root:
        set_data_root(config, arguments.data_root)
    set_on_datasets(config, **dataset_options(arguments))


def dataset_options(arguments: argparse.Namespace) -> dict[str, object]:
    bands = "all" if arguments.bands == ["all"] else whole_numbers(arguments.bands, "--bands")
    return reading_options(arguments) | ({"bands": bands} if bands else {})


def whole_numbers(words: list[str] | None, option: str) -> tuple[int, ...]:
    """From `3 2 1`, `3,2,1` or `768x512`."""
    text = " ".join(words or [])
    try:
        return tuple(map(int, text.replace(",", " ").replace("x", " ").split()))
    except ValueError:
        raise InputError(f"{option} takes whole numbers, not {text}") from None


def parse_settings(pairs: list[str]) -> dict:
    # Parsed here, as importing mmengine's argparse action would slow --help down.
    from mmengine.config import DictAction

    parsed = argparse.Namespace()
    try:
        DictAction([], "options")(argparse.ArgumentParser(), parsed, pairs)
    except (ValueError, AssertionError) as error:
        raise InputError(f"cannot read {' '.join(pairs)}; write KEY=VALUE") from error
    return parsed.options
