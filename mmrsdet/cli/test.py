"""`mmrsdet test`."""

import argparse
import os

from mmrsdet.cli.run_options import add_run_options, configure
from mmrsdet.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser)
    parser.add_argument("checkpoint", nargs="?", help="trained weights; an ensemble needs none")
    parser.add_argument("--split", help="default: the config's, which is test")
    parser.add_argument(
        "--out", metavar="FILE", help="write COCO results (.json), or mmdet's predictions (.pkl)"
    )
    parser.add_argument("--show-dir", metavar="DIR", help="draw the detections into this folder")
    parser.add_argument(
        "--allow-fit-images",
        action="store_true",
        help="score on images that the model was trained or fitted on",
    )


def run(arguments: argparse.Namespace) -> None:
    config = configure(arguments)

    from mmrsdet.engine.config import giou_metrics_of
    from mmrsdet.engine.runs import test
    from mmrsdet.settings.tree import datasets_of

    if arguments.split:
        for dataset in datasets_of(config.get("test_dataloader")):
            dataset["split"] = arguments.split
    if arguments.show_dir:
        # mmdet would put a relative path under the run's log folder.
        folder = os.path.abspath(arguments.show_dir)
        drawing = {"type": "DetVisualizationHook", "draw": True, "test_out_dir": folder}
        config.merge_from_dict({"default_hooks.visualization": drawing})
    evaluator = config.get("test_evaluator")
    ours = giou_metrics_of(config)
    if arguments.allow_fit_images:
        for metric in ours:
            metric["allow_fit_images"] = True
    if arguments.out and arguments.out.endswith((".pkl", ".pickle")):
        dump = {"type": "DumpWholeResults", "out_file_path": arguments.out}
        config.test_evaluator = [*(evaluator if isinstance(evaluator, list) else [evaluator]), dump]
    elif arguments.out:
        if not ours:
            raise InputError("--out needs test_evaluator = dict(type='GIoUMetric') in the config")
        ours[0]["outfile"] = arguments.out
    test(config, arguments.checkpoint, arguments.allow_fit_images, arguments.device)
