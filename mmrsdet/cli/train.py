"""`mmrsdet train`."""

import argparse
import math
import os
from pathlib import Path

from mmrsdet.cli.process import import_plugin
from mmrsdet.cli.run_options import add_run_options, configure, dataset_options
from mmrsdet.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config",
        nargs="?",
        help="a config file, a shipped one's name or mmdet::PATH; or a model to fine-tune "
        "(default: a config is chosen)",
    )
    add_run_options(parser)
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--epochs", type=int, metavar="N", help="train for so many epochs")
    length.add_argument("--minutes", type=float, metavar="M", help="train for so many minutes")
    parser.add_argument(
        "--validate",
        action="store_true",
        help="train on train, score on val as it goes, and keep the best (on for your own data)",
    )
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
    if any(not 0 < n < math.inf for n in (arguments.epochs, arguments.minutes) if n is not None):
        raise InputError("--epochs and --minutes take a number above 0")
    if arguments.config is None:
        _choose_config(arguments)
    else:
        _start_from_a_model(arguments)
    config = configure(arguments)

    from mmengine.dist import is_main_process

    from mmrsdet.engine.devices import allow_float16, choose_device
    from mmrsdet.engine.model_files import find_checkpoint
    from mmrsdet.engine.runs import train

    if arguments.resume == "auto":
        config.resume = "auto"
    elif arguments.resume:
        config.merge_from_dict({"resume": True, "load_from": arguments.resume})
    if arguments.validate:
        config.validate = True
    if arguments.amp:
        allow_float16(config, choose_device(arguments.device))
    if arguments.auto_scale_lr:
        if "base_batch_size" not in (config.get("auto_scale_lr") or {}):
            raise InputError("--auto-scale-lr needs auto_scale_lr.base_batch_size in the config")
        config.auto_scale_lr.enable = True
    last = train(config, arguments.device, arguments.epochs, arguments.minutes)
    if last and is_main_process():
        print(f"Checkpoint: {last}")
        if Path(best := find_checkpoint(last.parent)).name.startswith("best_"):
            print(f"Best on validation: {best}")


def _start_from_a_model(arguments: argparse.Namespace) -> None:
    import_plugin()
    from mmrsdet.engine.model_files import fine_tuning_config, is_model_to_tune

    if not is_model_to_tune(arguments.config):
        return
    if not arguments.data_root:
        raise InputError(f"to fine-tune {arguments.config}, give --data-root with your own data")
    # Whole, so that the checkpoints find it from any folder.
    arguments.data_root = os.path.abspath(arguments.data_root)
    name = os.path.basename(arguments.data_root)
    arguments.work_dir = arguments.work_dir or os.path.join("work_dirs", name)
    arguments.config = fine_tuning_config(arguments.config)


def _choose_config(arguments: argparse.Namespace) -> None:
    if not arguments.data_root:
        raise InputError("give a config, or --data-root with the folder of your images and labels")
    if arguments.launcher != "none":
        raise InputError(
            "several processes need a config; begin with one process, which saves the config that "
            "it chooses, and give that file"
        )
    import_plugin()
    from mmrsdet.automatic.config_file import config_for
    from mmrsdet.engine.devices import choose_device

    name = os.path.basename(os.path.abspath(arguments.data_root))
    arguments.work_dir = arguments.work_dir or os.path.join("work_dirs", name)
    arguments.config = config_for(
        {"data_root": arguments.data_root, "bands": "all"} | dataset_options(arguments),
        Path(arguments.work_dir),
        choose_device(arguments.device).type == "cuda",
        arguments.epochs,
        arguments.minutes,
        resume=bool(arguments.resume),
    )
    # The config has the whole path, which the checkpoint then finds from any folder.
    arguments.data_root = None
