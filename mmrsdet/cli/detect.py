"""`mmrsdet detect`: scenes in, a GIS layer out."""

import argparse
import os
import sys
from typing import TYPE_CHECKING

from mmrsdet.cli.process import forbid_tf32, import_plugin
from mmrsdet.cli.run_options import whole_numbers
from mmrsdet.errors import InputError
from mmrsdet.scenes.options import SceneOptions

if TYPE_CHECKING:
    from mmrsdet.scenes.batch import Batch, Report

MOST_POLYGONS = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="JPEG, PNG, GeoTIFF, JP2 or VRT; or a folder")
    add(
        "--checkpoint",
        metavar="MODEL",
        help="weights, a run's folder, an export or hf://OWNER/NAME",
    )
    add("--config", help="default: the checkpoint's own; an ensemble needs only this")
    add("--within", metavar="LAYER", help="find and count objects only in this layer's polygons")
    add("--device", help="default: cuda where there is one, else cpu")
    add("--fp32", action="store_true", help="no bfloat16, and on a GPU no TF32")
    add("--local-rank", "--local_rank", help=argparse.SUPPRESS)

    add = parser.add_argument_group("output").add_argument
    add(
        "--out",
        required=True,
        metavar="FILE",
        help=".geojson, .gpkg or .csv; .json for COCO results; .zip for DOTA's Task1 files",
    )
    add("--preview", metavar="PATH", help="a .jpg or .png for one scene, or a folder")
    add(
        "--min-score",
        type=float,
        metavar="S",
        help="default: the model's for each class, else 0.3; 0 for .json and .zip",
    )
    add("--truth", metavar="FILE", help="COCO truth whose ids the results should use")
    add("--overwrite", action="store_true", help="replace outputs that exist")

    add = parser.add_argument_group("pixels").add_argument
    add("--bands", nargs="+", metavar="N", help="red, green and blue, or one band; from 1")
    add(
        "--range",
        nargs=2,
        type=float,
        metavar=("BLACK", "WHITE"),
        help="default: as in training, else the scene's percentiles; 8 bits are left as they are",
    )
    add("--nodata", type=float, metavar="VALUE", help="a fill value that the file does not declare")
    add("--allow-remote", action="store_true", help="let a VRT read its sources over the network")

    add = parser.add_argument_group("scale and tiles").add_argument
    add(
        "--gsd",
        type=float,
        metavar="METRES",
        help="resample to this pixel size (default: that of training, if known)",
    )
    add("--scale", type=float, metavar="F", help="or resize the scene by this factor")
    add(
        "--tile",
        nargs="+",
        metavar="PIXELS",
        help="a side, or width and height (default: the model's)",
    )
    add("--overlap", type=int, metavar="PIXELS", help="default: a quarter of the shorter side")


def run(arguments: argparse.Namespace) -> None:
    from mmrsdet.scenes.batch import Batch
    from mmrsdet.scenes.layers import LAYER_WRITERS

    if not (arguments.checkpoint or arguments.config):
        raise InputError("give --checkpoint: a trained model's file, or the folder of its run")
    tile = whole_numbers(arguments.tile, "--tile")
    if len(tile) > 2:
        raise InputError("--tile takes one side, or a width and a height")
    options = SceneOptions(
        tile=(tile[0], tile[-1]) if tile else None,
        overlap=arguments.overlap,
        scale=arguments.scale,
        gsd=arguments.gsd,
        bands=whole_numbers(arguments.bands, "--bands") or None,
        value_range=arguments.range and tuple(arguments.range),
        nodata=arguments.nodata,
        allow_remote=arguments.allow_remote,
    )
    batch = Batch(
        arguments.inputs,
        arguments.out,
        options,
        min_score=arguments.min_score,
        preview=arguments.preview,
        truth=arguments.truth,
        overwrite=arguments.overwrite,
        within=arguments.within,
    )

    # Only now, so that a mistyped path does not wait for torch.
    report = _run_batch(batch, arguments)
    # torchrun stops every rank when one fails, so only the one that writes may fail.
    if int(os.environ.get("RANK", 0)):
        return
    if report.scenes:
        objects, scenes = sum(len(scene.detections) for scene in report.scenes), len(report.scenes)
        resumed = f" ({report.resumed:,} from an earlier attempt)" if report.resumed else ""
        print(
            f"Wrote {_some(objects, 'object')} in {_some(scenes, 'scene')}{resumed} to {batch.out}"
        )
        if batch.min_score != 0:
            _print_counts(report)
    if report.not_covered:
        print(f"Not on any scene, so not counted: {_first_of(report.not_covered)}")
    unplaced = [scene.source for scene in report.scenes if scene.crs is None]
    if unplaced and batch.suffix in LAYER_WRITERS:
        print(f"No CRS in {_first_of(unplaced)}: those boxes have no place on Earth")
    for scene, reason in report.failures.items():
        print(f"{scene}: {reason}", file=sys.stderr)
    if report.failures:
        raise InputError(
            f"{len(report.failures):,} of {len(batch.scenes):,} scenes failed; put them right and "
            "run the command again"
        )


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _first_of(names: list[str]) -> str:
    return names[0] + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")


def _run_batch(batch: "Batch", arguments: argparse.Namespace) -> "Report":
    from mmrsdet.runtime.onnx_model import OnnxModel, is_onnx

    model = arguments.checkpoint
    if is_onnx(model) and arguments.config:
        raise InputError(f"{model} holds its own settings; give --config to `mmrsdet export`")
    # Several processes meet through torch.
    if is_onnx(model) and int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return batch.run(OnnxModel(model, arguments.device).tile_detector(), progress=True)
    import_plugin()
    if arguments.fp32:
        forbid_tf32()
    from mmrsdet.engine.scene_detector import run_batch

    return run_batch(batch, arguments.config, model, arguments.device, arguments.fp32, True)


def _print_counts(report: "Report") -> None:
    from mmrsdet.tables import Table

    classes = [name for name, count in report.counts.items() if count]
    if not report.counts_within:
        rows = [["class", "objects"], *([name, f"{report.counts[name]:,}"] for name in classes)]
    else:
        polygons = report.counts_within
        if len(polygons) > MOST_POLYGONS:
            polygons = sorted(polygons, key=lambda each: -sum(each[1].values()))[:MOST_POLYGONS]
        rows = [["polygon", *classes, "all"]] + [
            [name, *(f"{counts[each]:,}" for each in classes), f"{sum(counts.values()):,}"]
            for name, counts in [*polygons, ("all", report.counts)]
        ]
    if len(rows) > 1:
        print(Table(rows[0], rows[1:]).text())
    if (left_out := len(report.counts_within) - MOST_POLYGONS) > 0:
        print(f"{left_out:,} polygons with fewer are left out; the field `within` names them all")
