"""`mmrsdet evaluate`: score results against the truth, compare them and draw them."""

import argparse
import math
import sys
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from mmrsdet.cli.allocator import keep_freed_memory
from mmrsdet.cli.process import without_collection
from mmrsdet.cli.scored_inputs import Inputs, add_truth_arguments, read_inputs
from mmrsdet.errors import InputError
from mmrsdet.files import refuse_overwriting, write_atomically

if TYPE_CHECKING:
    from mmrsdet.annotations.arrays import Truth
    from mmrsdet.scoring.pictures import ImageFile

_MOST_RESAMPLES = 100_000
_MIN_SCORE_DRAWN = 0.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "truth",
        type=Path,
        metavar="TRUTH",
        help="COCO JSON, a GIS layer, or a dataset's folder",
    )
    parser.add_argument(
        "results",
        nargs="+",
        metavar="[NAME=]RESULTS",
        help="results of the truth's kind; each is compared with the first",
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
    add_truth_arguments(parser)
    table = parser.add_argument_group("table")
    table.add_argument(
        "--format",
        choices=["text", "markdown", "csv", "latex"],
        default="text",
        help="default: text; latex needs the package booktabs",
    )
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
        "--errors", type=Path, metavar="DIR", help="say why each model errs, and write that here"
    )
    figures.add_argument(
        "--images", type=Path, metavar="ROOT", help="also draw on the images under this folder"
    )
    figures.add_argument(
        "--draw", nargs="+", default=[], metavar="ID", help="which images (default: a dozen)"
    )
    figures.add_argument(
        "--min-score",
        type=float,
        help="of the detections shown (default: 0.5 for --plots, each class's best for --errors)",
    )


def run(arguments: argparse.Namespace) -> None:
    files = _name_files(arguments.results)
    _check(arguments)
    keep_freed_memory()
    with without_collection():
        inputs = read_inputs(arguments, files)

        from mmrsdet.scoring import compare, report
    truth, models = inputs.truth, inputs.models

    images, drawn = _images(arguments, inputs), {}
    if arguments.draw and not images:
        raise InputError("--draw needs --images, the folder that holds them.")
    if arguments.plots and images:
        from mmrsdet.scoring.pictures import choose_images, save_pictures

        drawn = choose_images(truth, images, arguments.draw)
    refuse_overwriting(_outputs(arguments, files, truth, drawn), inputs.files)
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
        if drawn:
            least = _MIN_SCORE_DRAWN if arguments.min_score is None else arguments.min_score
            limits = {"min_score": least, "max_dets": arguments.max_dets}
            written += save_pictures(truth, models, drawn, arguments.plots / "images", **limits)
        print(f"Wrote {len(written)} files to {arguments.plots}", file=sys.stderr)
    if arguments.errors:
        _report_errors(arguments, inputs, images)


def _images(arguments: argparse.Namespace, inputs: Inputs) -> dict[int, "ImageFile"]:
    """A dataset's folder brings its own."""
    if not (arguments.plots or arguments.errors) or not (arguments.images or inputs.images):
        return {}
    from mmrsdet.scoring.pictures import ImageFile, images_under

    own = {at: ImageFile(file, region) for at, (file, region) in enumerate(inputs.images) if file}
    return own or (images_under(inputs.truth, arguments.images) if arguments.images else {})


def _report_errors(
    arguments: argparse.Namespace, inputs: Inputs, images: dict[int, "ImageFile"]
) -> None:
    from mmrsdet.scoring.analysis import analyse
    from mmrsdet.scoring.analysis.folder import describe, save_report

    limits = {"min_score": arguments.min_score, "max_dets": arguments.max_dets}
    models = {name: analyse(inputs.truth, found, **limits) for name, found in inputs.models.items()}
    # A second table would spoil CSV on the output, and the folder has them in that form.
    if arguments.format != "csv":
        print(f"\n{describe(models, arguments.format)}", flush=True)
    written = save_report(models, arguments.errors, images, inputs.on_ground)
    hint = "" if images or inputs.on_ground else "; for pictures too, give --images"
    print(f"Wrote {len(written)} files to {arguments.errors}{hint}", file=sys.stderr)


def _name_files(items: list[str]) -> dict[str, Path]:
    """A file without a name takes its stem, or its whole path where stems repeat."""
    pairs = [
        item.split("=", 1) if "=" in item and not Path(item).exists() else ["", item]
        for item in items
    ]
    names = [name or Path(file).stem for name, file in pairs]
    files = {
        given or (name if names.count(name) == 1 else file): Path(file).expanduser()
        for name, (given, file) in zip(names, pairs, strict=True)
    }
    if len(files) < len(items):
        raise InputError("Two results have the same name. Give each its own, as NAME=FILE.")
    return files


def _check(arguments: argparse.Namespace) -> None:
    if arguments.images and not (arguments.plots or arguments.errors):
        raise InputError("--images needs --plots or --errors, the folder for the pictures.")
    if arguments.draw and not arguments.plots:
        raise InputError("--draw needs --plots, the folder for the pictures.")
    if arguments.min_score is not None and not (arguments.plots or arguments.errors):
        raise InputError("--min-score needs --plots or --errors. AP takes in every detection.")
    if not math.isfinite(arguments.min_score or 0):
        raise InputError("Give --min-score a number, such as 0.5.")
    if not 0 <= arguments.resamples <= _MOST_RESAMPLES or arguments.seed < 0:
        raise InputError(f"Give --resamples from 0 to {_MOST_RESAMPLES}, and --seed from 0.")


def _outputs(
    arguments: argparse.Namespace, files: dict[str, Path], truth: "Truth", drawn: Collection[int]
) -> list[Path | None]:
    outputs = [arguments.out]
    if arguments.plots:
        from mmrsdet.scoring.figures import figure_paths

        outputs += figure_paths(len(truth.classes), arguments.plots)
    if drawn:
        from mmrsdet.scoring.pictures import picture_paths

        outputs += picture_paths(truth, files, drawn, arguments.plots / "images")
    if arguments.errors:
        from mmrsdet.scoring.analysis.folder import report_paths

        outputs += report_paths(files, len(truth.classes), arguments.errors, arguments.out)
    return outputs
