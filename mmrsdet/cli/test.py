"""`mmrsdet test`."""

import argparse
import os

from mmrsdet.cli.process import import_plugin
from mmrsdet.cli.run_options import add_run_options, configure
from mmrsdet.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config",
        metavar="[CONFIG] MODEL",
        help="a config file or a shipped one's name (default: the model's own); then a checkpoint "
        "or a run's folder, which an ensemble does without",
    )
    parser.add_argument("checkpoint", nargs="?", help=argparse.SUPPRESS)
    add_run_options(parser)
    parser.add_argument("--split", help="default: the config's, which is test")
    parser.add_argument(
        "--out", metavar="FILE", help="write COCO results (.json), or mmdet's predictions (.pkl)"
    )
    parser.add_argument(
        "--errors", metavar="DIR", help="say why the model errs, and write that here"
    )
    parser.add_argument("--show-dir", metavar="DIR", help="draw the detections into this folder")
    parser.add_argument(
        "--allow-fit-images",
        action="store_true",
        help="score on images that the model was trained or fitted on",
    )


def run(arguments: argparse.Namespace) -> None:
    import_plugin()
    from mmrsdet.engine.model_files import config_of, find_checkpoint, names_a_model

    stands_alone = arguments.checkpoint is None and names_a_model(arguments.config)
    if model := arguments.config if stands_alone else arguments.checkpoint:
        arguments.checkpoint = find_checkpoint(model)
        if arguments.checkpoint != model:
            print(f"Checkpoint: {arguments.checkpoint}")
    if stands_alone:
        arguments.config = config_of(arguments.checkpoint)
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
    if arguments.errors:
        _first_of(ours, "--errors")["errors"] = arguments.errors
    if arguments.out and arguments.out.endswith((".pkl", ".pickle")):
        dump = {"type": "DumpWholeResults", "out_file_path": arguments.out}
        config.test_evaluator = [*(evaluator if isinstance(evaluator, list) else [evaluator]), dump]
    elif arguments.out:
        _first_of(ours, "--out")["outfile"] = arguments.out
    test(config, arguments.checkpoint, arguments.allow_fit_images, arguments.device)


def _first_of(metrics: list[dict], option: str) -> dict:
    if not metrics:
        raise InputError(f"{option} needs test_evaluator = dict(type='GIoUMetric') in the config")
    return metrics[0]
