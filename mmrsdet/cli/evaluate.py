"""`mmrsdet evaluate`: score COCO results files, compare them and draw them."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from mmrsdet.cli.process import without_collection
from mmrsdet.cli.scored_inputs import add_truth_arguments, read_inputs
from mmrsdet.errors import InputError
from mmrsdet.files import refuse_overwriting, write_atomically

if TYPE_CHECKING:
    from mmrsdet.annotations.arrays import Truth

_MOST_RESAMPLES = 100_000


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
        truth, models, inputs = read_inputs(arguments, files)

    from mmrsdet.scoring import compare, report

    images: dict[int, Path] = {}
    if arguments.images:
        from mmrsdet.scoring.pictures import choose_images, save_pictures

        images = choose_images(truth, arguments.images, arguments.draw)
    refuse_overwriting(_outputs(arguments, files, truth, images), inputs)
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


def _outputs(
    arguments: argparse.Namespace, files: dict[str, Path], truth: "Truth", drawn: dict[int, Path]
) -> list[Path | None]:
    outputs = [arguments.out]
    if arguments.plots:
        from mmrsdet.scoring.figures import figure_paths

        outputs += figure_paths(len(truth.classes), arguments.plots)
    if arguments.images:
        from mmrsdet.scoring.pictures import picture_paths

        outputs += picture_paths(truth, files, drawn, arguments.plots / "images")
    return outputs
