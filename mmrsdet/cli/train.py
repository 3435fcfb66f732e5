"""`mmrsdet train`."""

import argparse

from mmrsdet.cli.run_options import add_run_options, configure
from mmrsdet.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser)
    parser.add_argument(
        "--resume",
        nargs="?",
        const="auto",
        metavar="FILE",
        help="continue from FILE, or from the newest checkpoint in the work folder",
    )
    parser.add_argument(
        "--amp",
        action="store_true",
        help="use float16 on a GPU without bfloat16 (bfloat16 is on by default)",
    )
    parser.add_argument(
        "--auto-scale-lr",
        action="store_true",
        help="scale the learning rate to the total batch (on in shipped configs)",
    )


def run(arguments: argparse.Namespace) -> None:
    if arguments.amp and arguments.fp32:
        raise InputError("--amp and --fp32 contradict each other; give one")
    config = configure(arguments)

    from mmengine.dist import is_main_process

    from mmrsdet.engine.devices import allow_float16, choose_device
    from mmrsdet.engine.runs import train

    if arguments.resume == "auto":
        config.resume = "auto"
    elif arguments.resume:
        config.merge_from_dict({"resume": True, "load_from": arguments.resume})
    if arguments.amp:
        allow_float16(config, choose_device(arguments.device))
    if arguments.auto_scale_lr:
        if "base_batch_size" not in (config.get("auto_scale_lr") or {}):
            raise InputError("--auto-scale-lr needs auto_scale_lr.base_batch_size in the config")
        config.auto_scale_lr.enable = True
    checkpoint = train(config, arguments.device)
    if checkpoint and is_main_process():
        print(f"Checkpoint: {checkpoint}")
