"""The options that `train`, `test`, `sweep` and `profile` share, which follow mmdet's scripts."""

import argparse
import os
from typing import TYPE_CHECKING

from mmrsdet.cli.dataset_arguments import add_oriented_argument, add_version_argument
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


def add_device_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="default: cuda where there is one, else cpu")
    parser.add_argument("--fp32", action="store_true", help="no bfloat16, and on a GPU no TF32")


def add_run_options(parser: argparse.ArgumentParser) -> None:
    add_config_options(parser)
    parser.add_argument("--work-dir", metavar="DIR", help="default: a folder in work_dirs")
    parser.add_argument(
        "--bands",
        nargs="+",
        metavar="N",
        help="red, green, blue and any more, from 1; or all",
    )
    parser.add_argument(
        "--class-field", metavar="NAME", help="of GIS labels: the field that names the class"
    )
    add_oriented_argument(parser)
    add_version_argument(parser)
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
    from mmrsdet.engine.config import force_fp32, read_config, set_data_root, set_on_datasets

    os.environ.setdefault("LOCAL_RANK", arguments.local_rank)
    config = read_config(arguments.config, parse_settings(arguments.cfg_options))
    config.launcher = arguments.launcher
    if arguments.work_dir:
        config.work_dir = arguments.work_dir
    if arguments.data_root:
        set_data_root(config, arguments.data_root)
    set_on_datasets(config, **dataset_options(arguments))
    if arguments.fp32:
        force_fp32(config)
        forbid_tf32()
    return config


def dataset_options(arguments: argparse.Namespace) -> dict[str, object]:
    given = {
        "bands": "all" if arguments.bands == ["all"] else whole_numbers(arguments.bands, "--bands"),
        "class_field": arguments.class_field,
        "version": arguments.version,
    }
    kind = {} if arguments.oriented is None else {"oriented": arguments.oriented}
    return {name: value for name, value in given.items() if value} | kind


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
