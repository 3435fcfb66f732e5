"""`mmrsdet profile`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mmrsdet.cli.process import forbid_tf32, import_plugin
from mmrsdet.cli.run_options import add_device_options, add_overrides, parse_settings, whole_numbers
from mmrsdet.errors import InputError

if TYPE_CHECKING:
    from mmengine.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "models",
        nargs="+",
        metavar="CONFIG|MODEL",
        help="a row each: a config file, a shipped one's name, a checkpoint or a model's folder",
    )
    parser.add_argument(
        "--size", default="800", metavar="WxH", help="of the network's input (default: 800x800)"
    )
    parser.add_argument("--runs", type=int, default=10, metavar="N", help="to time (default: 10)")
    add_device_options(parser)
    parser.add_argument(
        "--format",
        choices=["text", "markdown", "csv", "latex"],
        default="text",
        help="of the table (default: text)",
    )
    add_overrides(parser)


def run(arguments: argparse.Namespace) -> None:
    sides = whole_numbers([arguments.size], "--size")
    if len(sides) not in (1, 2):
        raise InputError(f"--size takes a side, or a width and a height, not {arguments.size!r}")
    import_plugin()
    from mmrsdet.engine.profiling import profile, profile_table
    from mmrsdet.progress import progress_bar

    if arguments.fp32:
        forbid_tf32()
    # All are read first, so that a slip in the last name costs no wait.
    models = {name: _read(source, arguments) for source, name in _names(arguments.models).items()}
    settings = (sides[0], sides[-1]), arguments.device, arguments.runs
    waiting = progress_bar(models.items(), unit="model", leave=False, disable=None)
    profiles = {name: profile(config, weights, *settings) for name, (config, weights) in waiting}
    print(getattr(profile_table(profiles), arguments.format)())


def _names(sources: list[str]) -> dict[str, str]:
    """A config goes by its file's name, unless that would be another row's too."""
    short = {source: Path(source).stem if source.endswith(".py") else source for source in sources}
    taken = list(short.values())
    return {source: name if taken.count(name) == 1 else source for source, name in short.items()}


def _read(source: str, arguments: argparse.Namespace) -> tuple["Config", str | None]:
    from mmrsdet.engine.config import force_fp32, read_config
    from mmrsdet.engine.model_files import config_of, find_checkpoint, names_a_model

    checkpoint = find_checkpoint(source) if names_a_model(source) else None
    options = parse_settings(arguments.cfg_options)
    config = read_config(source if checkpoint is None else config_of(checkpoint), options)
    if arguments.fp32:
        force_fp32(config)
    return config, checkpoint
