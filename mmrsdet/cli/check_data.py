"""`mmrsdet check-data`: audit a dataset's images and labels."""

import argparse
import json
from pathlib import Path
from typing import Any

from mmrsdet.annotations.findings import Fault, summarise
from mmrsdet.cli.dataset_arguments import add_dataset_arguments, check_output, open_source
from mmrsdet.errors import InputError
from mmrsdet.files import atomic_path, write_atomically

EXAMPLES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_arguments(parser)
    parser.add_argument("--out", type=Path, help="write the whole report to this JSON file")
    parser.add_argument(
        "--sheet",
        type=Path,
        help="the contact sheet, .jpg or .png (default: beside --out, or in work_dirs/check-data)",
    )
    parser.add_argument(
        "--quick", action="store_true", help="read the images' headers only, not their pixels"
    )


def run(arguments: argparse.Namespace) -> None:
    from mmrsdet.annotations.audit import audit
    from mmrsdet.annotations.contact_sheet import contact_sheet

    stem = arguments.out or Path("work_dirs", "check-data", arguments.dataset)
    sheet_file = arguments.sheet or stem.parent / f"{stem.stem}-contact-sheet.jpg"
    if sheet_file.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise InputError(f"--sheet {sheet_file} must end in .jpg or .png")
    source = open_source(arguments)
    for output in filter(None, (arguments.out, sheet_file)):
        check_output(output, source)
    result = audit(source, decode_images=not arguments.quick)
    print("\n\n".join([*_describe(result.report), *summarise(result.findings, EXAMPLES)]))
    print()
    if arguments.out:
        write_atomically(arguments.out, json.dumps(result.report, indent=1) + "\n")
        print(f"Report: {arguments.out}")
    sheet = contact_sheet(result.reading)
    if sheet is not None:
        with atomic_path(sheet_file) as partial:
            sheet.save(partial, quality=92)
    print(f"Contact sheet: {sheet_file if sheet else 'none, as no labelled image can be read'}")
    broken = [f for f in result.findings if f.fault in (Fault.BROKEN_LABELS, Fault.BROKEN_IMAGE)]
    if broken:
        raise InputError(f"files that cannot be read: {len(broken):,}. The first is {broken[0]}")


def _describe(report: dict[str, Any]) -> list[str]:
    paragraphs = [f"{report['images']:,} images, {report['boxes']:,} boxes", _table(report)]
    paragraphs.append(
        "\n".join(f"{s['fingerprint']}  {s['split']}" for s in (*report["splits"].values(), report))
    )
    if sizes := report["box_sizes"]:
        paragraphs.append(
            "boxes by the side of a square of their area: {small:,} under 32 px, "
            "{medium:,} from 32 to 96 px, {large:,} larger".format(**sizes)
        )
    densest = ", ".join(f"{each['image']} ({each['boxes']})" for each in report["densest"][:5])
    paragraphs.append(f"densest images: {densest}")
    groups = [" = ".join(group) for group in report["duplicates"]]
    paragraphs.append(
        "\n  ".join([f"groups of identical images: {len(groups)}", *groups[:EXAMPLES]])
    )
    return paragraphs


def _table(report: dict[str, Any]) -> str:
    from mmrsdet.tables import Table

    columns = [*report["splits"].values(), report]

    def sides(sizes: dict[str, float] | None) -> list[str]:
        return [f"{sizes[key]:.0f}" if sizes else "" for key in ("min", "median", "max")]

    rows = [["", *report["splits"], "all", "min px", "median", "max"]]
    for name, sizes in report["box_sizes_by_class"].items():
        rows.append([name, *(f"{column['classes'][name]:,}" for column in columns), *sides(sizes)])
    for key, sizes in (("boxes", report["box_sizes"]), ("ignored_boxes", None), ("images", None)):
        rows.append([key.replace("_", " "), *(f"{c[key]:,}" for c in columns), *sides(sizes)])
    return Table(rows[0], rows[1:]).text()
