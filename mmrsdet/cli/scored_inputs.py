"""The truth and the results of `mmrsdet evaluate`, whatever their kind."""

import argparse
import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mmrsdet.annotations.folders import start_of
from mmrsdet.annotations.splits import PROTOCOLS
from mmrsdet.cli.dataset_arguments import add_version_argument
from mmrsdet.cli.numba_start import start_numba
from mmrsdet.errors import InputError

if TYPE_CHECKING:
    from mmrsdet.annotations.arrays import Detections, Truth

_BYTES_WORTH_A_PROCESS = 20_000_000
_MOST_PROCESSES = 8


class Inputs(NamedTuple):
    truth: "Truth"
    models: dict[str, "Detections"]
    # All that no output may replace.
    files: list[Any]
    # Of a dataset's folder: each image's file, or None, and its part of that file, or None.
    images: Sequence[tuple[str | None, Any]] = ()
    # Of layers, as in `layers.Scored`.
    on_ground: Any = None


def add_truth_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("a dataset's folder or a GIS layer as the truth")
    group.add_argument("--split", help="of a dataset (default: test)")
    group.add_argument("--protocol", choices=PROTOCOLS, help="of a dataset with no split")
    group.add_argument("--class-field", metavar="NAME", help="of GIS labels (default: class)")
    add_version_argument(group)
    group.add_argument(
        "--within",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="for layers: score only the ground of these polygons or rasters",
    )


def read_inputs(arguments: argparse.Namespace, results: dict[str, Path]) -> Inputs:
    from mmrsdet.annotations.dota_text import files_in, holds_labels

    paths = [arguments.truth, *results.values()]
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist; check its name")
    layers = list(filter(_is_layer, paths))
    if len(layers) == len(paths):
        _refuse_options(arguments, "layers", "split", "protocol", "max_dets", "images", "version")
        return _read_layers(arguments, results)
    if layers:
        other = next(path for path in paths if path not in layers)
        raise InputError(
            f"{layers[0]} is a GIS layer, but {other} is not. Score a layer against a layer, and "
            "COCO results against COCO truth or a dataset's folder."
        )
    if arguments.truth.is_dir() and not holds_labels(arguments.truth):
        _refuse_options(arguments, "a dataset's folder", "within")
        inputs = _read_dataset(arguments, results)
    else:
        of_others = ("split", "protocol", "class_field", "version", "within")
        _refuse_options(arguments, "this truth", *of_others)
        inputs = Inputs(*_read_while_numba_starts(arguments, results), files_in(arguments.truth))
    inputs.files.extend(file for path in results.values() for file in files_in(path))
    if arguments.images:
        names = inputs.truth.image_files
        inputs.files.extend(arguments.images / name.replace("\\", "/") for name in names)
    return inputs


def _is_layer(path: Path) -> bool:
    suffix = path.suffix.lower()
    is_geojson = suffix == ".json" and b'"FeatureCollection"' in start_of(path)
    return is_geojson or suffix in (".gpkg", ".geojson", ".shp", ".fgb")


def _refuse_options(arguments: argparse.Namespace, truth: str, *names: str) -> None:
    for name in names:
        if getattr(arguments, name) is not None:
            option = "dota-version" if name == "version" else name.replace("_", "-")
            raise InputError(f"--{option} has no effect on {truth}; leave it out")


def _read_layers(arguments: argparse.Namespace, results: dict[str, Path]) -> Inputs:
    from mmrsdet.annotations.gis_layers import layer_files
    from mmrsdet.scoring.layers import read_scored_layers

    within = arguments.within or []
    scored = read_scored_layers(arguments.truth, results, arguments.class_field, within)
    for note in scored.notes:
        print(f"note: {note}", file=sys.stderr)
    paths = (arguments.truth, *results.values(), *within)
    files = [file for path in paths for file in layer_files(path)]
    return Inputs(scored.truth, scored.models, files, on_ground=scored.on_ground)


def _read_dataset(arguments: argparse.Namespace, results: dict[str, Path]) -> Inputs:
    from mmrsdet.annotations.coco import read_result_columns, read_results
    from mmrsdet.annotations.findings import summarise
    from mmrsdet.annotations.formats import read_for_scoring
    from mmrsdet.imagery.identity import identify

    start_numba()
    split = arguments.split or "test"
    options = {"protocol": arguments.protocol, "class_field": arguments.class_field}
    options |= {"hold_out_val": split == "val", "version": arguments.version}
    options = {name: value for name, value in options.items() if value}
    columns = {name: read_result_columns(path) for name, path in results.items()}
    oriented = any(each.oriented is not None for each in columns.values())
    source, reading = read_for_scoring(arguments.truth, split, oriented, **options)
    truth = reading.truth
    for paragraph in summarise(reading.findings, examples=3):
        print(paragraph, file=sys.stderr)
    try:
        models = {
            name: read_results(each, truth, skip_unknown_images=arguments.skip_unknown_images)
            for name, each in columns.items()
        }
    except InputError as error:
        raise InputError(f"{error} (The truth is the split {truth.split}; see --split.)") from None
    if any(model.fit_pictures for model in models.values()):
        pictures = identify([path or "" for path in reading.image_paths], reading.regions)
        known = zip(truth.image_ids, pictures, strict=True)
        truth = replace(truth, pictures={id_: p.as_text() for id_, p in known if p and p.sketch})
    images = list(zip(reading.image_paths, reading.regions, strict=True))
    return Inputs(truth, models, list(source.input_files()), images)


def _read_while_numba_starts(
    arguments: argparse.Namespace, files: dict[str, Path]
) -> tuple["Truth", dict[str, "Detections"]]:
    """Both are slow and hold the GIL, so large results are parsed in other processes."""
    from mmrsdet.annotations.coco import read_result_columns, read_results, read_truth

    with ExitStack() as stack:
        columns: Iterator[Any] = map(read_result_columns, files.values())
        if sum(path.stat().st_size for path in files.values()) >= _BYTES_WORTH_A_PROCESS:
            from concurrent.futures import ProcessPoolExecutor

            from mmrsdet.annotations.result_pieces import start_reading

            cores = min(os.cpu_count() or 1, _MOST_PROCESSES)
            processes = stack.enter_context(ProcessPoolExecutor(cores))
            pieces = math.ceil(cores / len(files))
            started = [start_reading(path, pieces, processes) for path in files.values()]
            columns = (finish() for finish in started)
        truth = read_truth(arguments.truth)
        truth = replace(truth, split=truth.split or arguments.truth.name)
        start_numba()
        return truth, {
            name: read_results(read, truth, skip_unknown_images=arguments.skip_unknown_images)
            for name, read in zip(files, columns, strict=True)
        }
