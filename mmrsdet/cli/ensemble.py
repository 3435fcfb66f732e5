"""`mmrsdet ensemble fit` and `mmrsdet ensemble apply`."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mmrsdet.cli.numba_start import start_numba
from mmrsdet.cli.process import without_collection
from mmrsdet.errors import InputError
from mmrsdet.files import refuse_overwriting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    summary = "learn how to fuse the models from their results on validation images"
    fit = actions.add_parser("fit", help=summary, description=summary)
    fit.add_argument(
        "--truth", type=Path, required=True, help="COCO or DOTA labels of the images to fit on"
    )
    fit.add_argument(
        "--method",
        choices=["auto", "paper", "calibrated"],
        default="auto",
        help="auto, the default, keeps the one with the higher cross-validated mAP",
    )
    summary = "fuse the models' results into one COCO results file"
    apply = actions.add_parser("apply", help=summary, description=summary)
    apply.add_argument("ensemble", type=Path, nargs="?", help="a file that `fit` wrote")
    _add_pairs(apply, "--weights", "K", float, "in place of that file: the paper's rule with these")

    for action, output in (
        (fit, "the ensemble file"),
        (apply, "the fused results; a .zip gets Task1 files"),
    ):
        _add_pairs(
            action,
            "--results",
            "FILE",
            Path,
            "each model's COCO results or Task1 files",
            required=True,
        )
        _add_pairs(
            action,
            "--categories",
            "TRUTH",
            Path,
            "for a model that numbers its classes differently: COCO labels in its numbering",
        )
        action.add_argument(
            "--iou-threshold", type=float, metavar="T", help="boxes cluster above this IoU (0.5)"
        )
        action.add_argument(
            "--lone-threshold",
            type=float,
            metavar="S",
            help="the paper's rule keeps an unconfirmed box above this score (0.5)",
        )
        action.add_argument("--out", type=Path, required=True, help=f"where to write {output}")


def run(arguments: argparse.Namespace) -> None:
    from mmrsdet.annotations.dota_text import files_in

    results, categories = _by_name(arguments.results), _by_name(arguments.categories)
    source = arguments.truth if arguments.action == "fit" else arguments.ensemble
    given = [path for path in (source, *results.values(), *categories.values()) if path]
    refuse_overwriting([arguments.out], (file for path in given for file in files_in(path)))
    thresholds = {
        name: getattr(arguments, name)
        for name in ("iou_threshold", "lone_threshold")
        if getattr(arguments, name) is not None
    }
    with without_collection():
        start_numba()
    (_fit if arguments.action == "fit" else _apply)(arguments, results, categories, thresholds)


def _fit(
    arguments: argparse.Namespace,
    results: dict[str, Path],
    categories: dict[str, Path],
    thresholds: dict[str, float],
) -> None:
    from mmrsdet.annotations.coco import read_truth
    from mmrsdet.ensemble import fit_ensemble, read_members
    from mmrsdet.ensemble.fitting import FOLDS
    from mmrsdet.ensemble.report import format_rows

    truth = read_truth(arguments.truth)
    members = read_members(truth, results, categories)
    for name, detections in members.items():
        if not len(detections):
            print(f"warning: {results[name]} has no detections on these images", file=sys.stderr)
    fit = fit_ensemble(truth, members, arguments.method, **thresholds)
    fit.ensemble.save(arguments.out)
    print(f"{len(truth.image_ids)} images; the fits are scored on {FOLDS} held-out folds.\n")
    print(format_rows(fit.rows, list(results)))
    print(f"\nWrote the {fit.method} fit, on all these images, to {arguments.out}.")


def _apply(
    arguments: argparse.Namespace,
    results: dict[str, Path],
    categories: dict[str, Path],
    thresholds: dict[str, float],
) -> None:
    from mmrsdet.annotations.coco import write_results
    from mmrsdet.ensemble import Ensemble, fuse_results

    if (arguments.ensemble is None) == (not arguments.weights):
        raise InputError("give either an ensemble file or --weights NAME=K ...")
    if arguments.weights:
        ensemble = Ensemble.from_weights(_by_name(arguments.weights), **thresholds)
    elif thresholds:
        raise InputError(f"{arguments.ensemble} holds its own thresholds; fit again to change them")
    else:
        ensemble = Ensemble.load(arguments.ensemble)
    fused, catalogue = fuse_results(ensemble, results, categories)
    write_results(arguments.out, fused, catalogue)
    print(f"Wrote {len(fused):,} boxes on {len(catalogue.image_ids):,} images to {arguments.out}.")
    if fused.fitted_on:
        print(
            f"{len(fused.fitted_on)} of the images seem to be among those of the fit or of a "
            "model's training, and are marked so."
        )


def _add_pairs(
    parser: argparse.ArgumentParser,
    flag: str,
    value_name: str,
    convert: Callable[[str], Any],
    summary: str,
    required: bool = False,
) -> None:
    def pair(text: str) -> tuple[str, Any]:
        name, _, value = text.partition("=")
        try:
            if name and value:
                return name, Path(value).expanduser() if convert is Path else convert(value)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"expected NAME={value_name}, not {text!r}")

    parser.add_argument(
        flag,
        type=pair,
        nargs="+",
        action="extend",
        default=[],
        required=required,
        metavar=f"NAME={value_name}",
        help=summary,
    )


def _by_name(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"the name {name!r} is given twice; give each model its own")
    return dict(pairs)
