"""`mmrsdet export-coco`: a split's repaired labels as COCO JSON."""

import argparse
import sys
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

    source = open_source(arguments)
    check_output(arguments.out, source)
    reading = source.read(arguments.split)
    truth = reading.truth
    write_truth(arguments.out, truth)
    for paragraph in summarise(reading.findings, examples=10):
        print(paragraph, file=sys.stderr)
    print(
        f"Wrote {len(truth.image_ids):,} images and {len(truth):,} boxes to {arguments.out} "
        f"(split {truth.split}, fingerprint {truth.fingerprint})"
    )
