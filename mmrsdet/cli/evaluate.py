"""`mmrsdet evaluate`: score COCO results files, compare them and draw them."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmrsdet.cli.process import without_collection
from mmrsdet.errors import InputError
from mmrsdet.files import refuse_overwriting, write_atomically

if TYPE_CHECKING:
    from mmrsdet.annotations.arrays import Detections, Truth

_BYTES_WORTH_A_PROCESS = 20_000_000
_MOST_RESAMPLES = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "truth", type=Path, metavar="TRUTH", help="COCO JSON, or a folder of DOTA label files"
    )
    parser.add_argument(
        "results",
        nargs="+",
        metavar="[NAME=]RESULTS",
        help="COCO JSON, or a folder or zip of Task1 files; each is compared with the first",
    )
    parser.add_argument(
        "--max-dets",
        type=int,
        metavar="N",
        help="score the best N detections of each image and class (pycocotools: 100; default: all)",
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="write every metric as JSON")
    parser.add_argument(
        "--skip-unknown-images",
        action="store_true",
        help="leave aside results on images that the truth does not list",
    )
    parser.add_argument(
        "--allow-fit-images",
        action="store_true",
        help="score on images that the model was trained or fitted on",
    )
    table = parser.add_argument_group("table")
    table.add_argument("--format", choices=["text", "markdown", "csv", "latex"], default="text")
    table.add_argument(
        "--layout",
        choices=["mlff", "ensemble"],
        help="mlff: six figures a model (default for several); ensemble: all-point AP50 by class",
    )
    table.add_argument(
        "--resamples", type=int, default=1000, metavar="N", help="of the bootstrap (default: 1000)"
    )
    table.add_argument("--seed", type=int, default=0, help="of the bootstrap (default: 0)")
    figures = parser.add_argument_group("figures")
    figures.add_argument("--plots", type=Path, metavar="DIR", help="write the figures here")
    figures.add_argument(
        "--images", type=Path, metavar="ROOT", help="also draw on the images under this folder"
    )
    figures.add_argument(
        "--draw", nargs="+", default=[], metavar="ID", help="which images (default: a dozen)"
    )
    figures.add_argument(
        "--min-score", type=float, default=0.5, help="of the detections drawn (default: 0.5)"
    )


def run(arguments: argparse.Namespace) -> None:
    files = _name_files(arguments.results)
    _check(arguments)
    with without_collection():
        truth, models = _read_while_numba_starts(arguments, files)

    from mmrsdet.scoring import compare, report

    images: dict[int, Path] = {}
    if arguments.images:
        from mmrsdet.scoring.pictures import choose_images, save_pictures

        images = choose_images(truth, arguments.images, arguments.draw)
    _protect_inputs(arguments, files, truth, images)
    comparison = compare(
        truth,
        models,
        max_dets=arguments.max_dets,
        resamples=arguments.resamples,
        seed=arguments.seed,
        allow_fit_images=arguments.allow_fit_images,
    )
    if arguments.out:
        write_atomically(arguments.out, report.to_json(comparison))
    if arguments.layout == "ensemble":
        print(getattr(report.ensemble_table(comparison), arguments.format)())
    elif arguments.layout or len(models) > 1:
        print(getattr(report.mlff_table(comparison), arguments.format)())
    elif arguments.format == "text":
        print(report.describe(comparison.first))
    else:
        print(getattr(report.class_table(comparison.first), arguments.format)())
    if arguments.plots:
        from mmrsdet.scoring.figures import save_figures

        written = save_figures(comparison.scores, arguments.plots)
        if arguments.images:
            limits = {"min_score": arguments.min_score, "max_dets": arguments.max_dets}
            written += save_pictures(truth, models, images, arguments.plots / "images", **limits)
        print(f"Wrote {len(written)} files to {arguments.plots}", file=sys.stderr)


def _name_files(items: list[str]) -> dict[str, Path]:
    """A file without a name takes its stem, or its whole path where stems repeat."""
    pairs = [
        item.split("=", 1) if "=" in item and not Path(item).exists() else ["", item]
        for item in items
    ]
    names = [name or Path(file).stem for name, file in pairs]
    files = {
        given or (name if names.count(name) == 1 else file): Path(file)
        for name, (given, file) in zip(names, pairs, strict=True)
    }
    if len(files) < len(items):
        raise InputError("Two results have the same name. Give each its own, as NAME=FILE.")
    return files


def _check(arguments: argparse.Namespace) -> None:
    if arguments.images and not arguments.plots:
        raise InputError("--images needs --plots, the folder for the pictures.")
    if arguments.draw and not arguments.images:
        raise InputError("--draw needs --images, the folder that holds them.")
    if not 0 <= arguments.resamples <= _MOST_RESAMPLES or arguments.seed < 0:
        raise InputError(f"Give --resamples from 0 to {_MOST_RESAMPLES}, and --seed from 0.")


def _protect_inputs(
    arguments: argparse.Namespace, files: dict[str, Path], truth: "Truth", drawn: dict[int, Path]
) -> None:
    from mmrsdet.annotations.dota_text import files_in

    outputs = [arguments.out]
    inputs = [file for source in (arguments.truth, *files.values()) for file in files_in(source)]
    if arguments.plots:
        from mmrsdet.scoring.figures import figure_paths

        outputs += figure_paths(len(truth.classes), arguments.plots)
    if arguments.images:
        from mmrsdet.scoring.pictures import picture_paths

        outputs += picture_paths(truth, files, drawn, arguments.plots / "images")
        inputs += [arguments.images / file.replace("\\", "/") for file in truth.image_files]
    refuse_overwriting(outputs, inputs)


def _read_while_numba_starts(
    arguments: argparse.Namespace, files: dict[str, Path]
) -> tuple["Truth", dict[str, "Detections"]]:
    """Both are slow and hold the GIL, so large results are parsed in other processes."""
    from mmrsdet.annotations.coco import read_result_columns, read_results, read_truth

    with ExitStack() as stack:
        columns: Iterator[Any] = map(read_result_columns, files.values())
        if sum(path.stat().st_size for path in files.values()) >= _BYTES_WORTH_A_PROCESS:
            from concurrent.futures import ProcessPoolExecutor

            processes = ProcessPoolExecutor(min(len(files), os.cpu_count() or 1))
            columns = stack.enter_context(processes).map(read_result_columns, files.values())
        truth = read_truth(arguments.truth)
        truth = replace(truth, split=truth.split or arguments.truth.name)

        from mmrsdet.scoring import evaluate

        # Scoring one box loads every kernel.
        box = {"image_id": 0, "category_id": 0, "bbox": [0, 0, 1, 1], "score": 1}
        evaluate({"images": [{"id": 0}], "categories": [{"id": 0}], "annotations": [box]}, [box])
        return truth, {
            name: read_results(read, truth, skip_unknown_images=arguments.skip_unknown_images)
            for name, read in zip(files, columns, strict=True)
        }
