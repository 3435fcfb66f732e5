"""`mmrsdet export-coco`: a split's repaired labels as COCO JSON."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from mmrsdet.annotations.findings import summarise
from mmrsdet.cli.dataset_arguments import add_dataset_arguments, check_output, open_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_arguments(parser)
    parser.add_argument(
        "--split",
        required=True,
        help="train, val, trainval, test, all, or a text file of image names",
    )
    parser.add_argument("--out", required=True, type=Path, help="the JSON file to write")


def run(arguments: argparse.Namespace) -> None:
    from mmrsdet.annotations.coco import write_truth
    from mmrsdet.imagery.identity import identify

    source = open_source(arguments)
    reading = source.read(arguments.split)
    check_output(arguments.out, source)
    truth = reading.truth
    if not arguments.keep_twins:
        # An ensemble that is fitted on this file learns from these which pictures it has seen.
        pictures = identify([path or "" for path in reading.image_paths], reading.regions)
        known = zip(truth.image_ids, pictures, strict=True)
        truth = replace(truth, pictures={id_: p.as_text() for id_, p in known if p and p.sketch})
    write_truth(arguments.out, truth)
    for paragraph in summarise(reading.findings, examples=10):
        print(paragraph, file=sys.stderr)
    print(
        f"Wrote {len(truth.image_ids):,} images and {len(truth):,} boxes to {arguments.out} "
        f"(split {truth.split}, fingerprint {truth.fingerprint})"
    )
