"""`mmrsdet check-data`: audit a dataset's images and labels."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

from mmrsdet.annotations.findings import Fault, summarise
from mmrsdet.annotations.folders import SHEET_ENDING, SHEET_MARK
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
        "--quick",
        action="store_true",
        help="read the images' headers only; implies --keep-twins",
    )


def run(arguments: argparse.Namespace) -> None:
    from PIL.PngImagePlugin import PngInfo

    from mmrsdet.annotations.audit import audit
    from mmrsdet.annotations.contact_sheet import contact_sheet

    if arguments.sheet and arguments.sheet.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise InputError(f"--sheet {arguments.sheet} must end in .jpg or .png")
    unsought = arguments.quick and not arguments.keep_twins
    arguments.keep_twins |= arguments.quick
    source = open_source(arguments)
    folder = arguments.out.parent if arguments.out else Path("work_dirs", "check-data")
    name = arguments.out.stem if arguments.out else Path(os.path.abspath(source.root)).name
    sheet_file = arguments.sheet or folder / f"{name}{SHEET_ENDING}"
    if arguments.out and arguments.out.resolve() == sheet_file.resolve():
        raise InputError(f"--out and --sheet are both {sheet_file}; give each its own name")
    for output in filter(None, (arguments.out, sheet_file)):
        check_output(output, source)
    result = audit(source, decode_images=not arguments.quick)
    print(f"Read {source.folder} as {arguments.kind}")
    if scenes := {source.image_files[name] for name in source.blocks}:
        print(
            f"Scenes cut into blocks of ground: {len(scenes):,}. Their {len(source.blocks):,} "
            "blocks count as images."
        )
    print("\n\n".join([*_describe(result.report), *summarise(result.findings, EXAMPLES)]))
    if unsought:
        print("\n--quick does not look for twins, so training may divide the images otherwise.")
    print()
    if arguments.out:
        write_atomically(arguments.out, json.dumps(result.report, indent=1) + "\n")
        print(f"Report: {arguments.out}")
    sheet = contact_sheet(result.reading)
    if sheet is not None:
        # By this mark a later audit knows that it may replace the sheet.
        notes = PngInfo()
        notes.add_text("Comment", SHEET_MARK)
        with atomic_path(sheet_file) as partial:
            sheet.save(partial, quality=92, comment=SHEET_MARK, pnginfo=notes)
    print(f"Contact sheet: {sheet_file if sheet else 'none, as no labelled image can be read'}")
    broken = [f for f in result.findings if f.fault in (Fault.BROKEN_LABELS, Fault.BROKEN_IMAGE)]
    if broken:
        raise InputError(f"files that cannot be read: {len(broken):,}. The first is {broken[0]}")


def _describe(report: dict[str, Any]) -> list[str]:
    kind = "oriented boxes" if report["oriented"] else "boxes"
    total = f"{report['images']:,} images, {report['boxes']:,} {kind}"
    if unlabelled := report["unlabelled_test_images"]:
        total += f"; and {unlabelled:,} test images that come without labels"
    paragraphs = [total, _table(report)]
    splits = (each for each in (*report["splits"].values(), report) if each["images"])
    stamps = (f"{each['fingerprint']}  {each['split']}" for each in splits)
    paragraphs.append("\n  ".join(["fingerprints and names of the splits:", *stamps]))
    if sizes := report["box_sizes"]:
        paragraphs.append(
            "boxes by the side of a square of their area: {small:,} under 32 px, "
            "{medium:,} from 32 to 96 px, {large:,} larger".format(**sizes)
        )
    densest = ", ".join(f"{each['image']} ({each['boxes']})" for each in report["densest"][:5])
    paragraphs.append(f"densest images: {densest}")
    groups = [
        " = ".join(group[:EXAMPLES]) + " = ..." * (len(group) > EXAMPLES)
        for group in report["duplicates"]
    ]
    paragraphs.append(
        "\n  ".join([f"groups that show the same picture: {len(groups)}", *groups[:EXAMPLES]])
    )
    return paragraphs


def _table(report: dict[str, Any]) -> str:
    from mmrsdet.tables import Table

    columns = [*report["splits"].values(), report]

    def sides(sizes: dict[str, float] | None) -> list[str]:
        return [f"{sizes[key]:.0f}" if sizes else "" for key in ("min", "median", "max")]

    rows = [["", *report["splits"], "all", "smallest px", "median px", "largest px"]]
    for name, sizes in report["box_sizes_by_class"].items():
        rows.append([name, *(f"{column['classes'][name]:,}" for column in columns), *sides(sizes)])
    for key, sizes in (("boxes", report["box_sizes"]), ("ignored_boxes", None), ("images", None)):
        rows.append([key.replace("_", " "), *(f"{c[key]:,}" for c in columns), *sides(sizes)])
    return Table(rows[0], rows[1:]).text()
