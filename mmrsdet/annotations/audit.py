"""What a dataset holds, and all that is wrong with it."""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Truth
from mmrsdet.annotations.findings import Fault, Finding
from mmrsdet.annotations.folders import all_files, is_our_output
from mmrsdet.annotations.formats import label_files
from mmrsdet.annotations.repair import UNREADABLE, describe_box
from mmrsdet.annotations.select import select_images, stamp
from mmrsdet.annotations.source import Reading, Source
from mmrsdet.errors import InputError
from mmrsdet.imagery.whole import is_intact
from mmrsdet.progress import progress_bar

FORMAT_VERSION = 1
DENSEST = 10
# COCO's bounds between small, medium and large, as the side of a square.
_SIZE_BOUNDS = (32, 96)


@dataclass(frozen=True)
class Audit:
    reading: Reading
    findings: list[Finding]
    # Plain values, ready for JSON.
    report: dict[str, Any]


def audit(source: Source, decode_images: bool = True) -> Audit:
    """Read all of `source` without stopping at a faulty file."""
    findings = source.tolerate_broken_labels()
    reading = source.read_names(source.label_files, "all")
    truth = reading.truth
    findings += reading.findings + _doubled_boxes(reading, source) + _unused_labels(source)
    if decode_images:
        findings += _undecodable(reading)
    partition = source.partition
    position = {name: index for index, name in enumerate(reading.names)}
    splits = {}
    for part in partition.parts:
        names, leaks = source.members(part)
        labelled = sorted({name for name in names if name in source.label_files})
        part_truth = select_images(truth, [position[name] for name in labelled])
        # COCO files that reuse ids keep them in each part, but not in the whole.
        ids = source.as_written(labelled).image_ids
        splits[part] = _counts(stamp(replace(part_truth, image_ids=ids), partition.name_of(part)))
        findings += leaks + source.absent(names)
    if source.unlabelled:
        labelled_rows = [at for name, at in position.items() if name not in source.unlabelled]
        whole = stamp(select_images(truth, labelled_rows), "all")
    else:
        whole = truth
    boxes_per_image = np.bincount(truth.image, minlength=len(truth.image_ids))
    densest = np.argsort(-boxes_per_image, kind="stable")[:DENSEST]
    sides = np.sqrt(truth.shapes.area)
    report = {
        "format_version": FORMAT_VERSION,
        **_counts(whole),
        "oriented": source.oriented,
        "unlabelled_test_images": len(source.unlabelled),
        "splits": splits,
        "box_sizes": _box_sizes(sides),
        "box_sizes_by_class": {
            name: _box_sizes(sides[truth.label == label])
            for label, name in enumerate(truth.classes)
        },
        "densest": [{"image": reading.names[i], "boxes": int(boxes_per_image[i])} for i in densest],
        "duplicates": source.twins.groups,
        "findings": {
            fault.name.lower(): [
                {"file": each.file, "detail": each.detail}
                for each in findings
                if each.fault is fault
            ]
            for fault in Fault
        },
    }
    return Audit(reading, findings, report)


def _counts(truth: Truth) -> dict[str, Any]:
    boxes = np.bincount(truth.label, minlength=len(truth.classes)).tolist()
    return {
        "split": truth.split,
        "fingerprint": truth.fingerprint,
        "images": len(truth.image_ids),
        "boxes": len(truth),
        "ignored_boxes": int(np.count_nonzero(truth.ignore | truth.crowd)),
        "classes": dict(zip(truth.classes, boxes, strict=True)),
    }


def _box_sizes(sides: NDArray[np.float64]) -> dict[str, float] | None:
    if not len(sides):
        return None
    extremes = np.percentile(sides, (0, 50, 100)).round(1).tolist()
    counts = np.bincount(np.digitize(sides, _SIZE_BOUNDS), minlength=3).tolist()
    keys = ("min", "median", "max", "small", "medium", "large")
    return dict(zip(keys, extremes + counts, strict=True))


def _doubled_boxes(reading: Reading, source: Source) -> list[Finding]:
    truth = reading.truth
    rows = np.column_stack([truth.image, truth.label, truth.shapes.numbers])
    order = np.lexsort(rows.T[::-1])
    repeats = order[1:][(np.diff(rows[order], axis=0) == 0).all(axis=1)]
    files = (source.label_files[reading.names[image]] for image in truth.image[repeats])
    return [
        Finding(Fault.DOUBLED, file, describe_box(truth, row))
        for file, row in zip(files, repeats, strict=True)
    ]


def _unused_labels(source: Source) -> list[Finding]:
    """Labels in the dataset's folder that its format does not read, a finding for each folder."""
    known = {*source.label_files.values(), *source.other_files}
    others = (file for file in all_files(source.folder) if str(file) not in known)
    by_folder = defaultdict(list)
    for kind, file in label_files(others):
        if not is_our_output(file):
            by_folder[file.parent, kind].append(file)
    return [
        Finding(Fault.UNUSED, str(files[0]), f"{kind} labels, {len(files):,} in this folder")
        for (_, kind), files in by_folder.items()
    ]


def _undecodable(reading: Reading) -> list[Finding]:
    """Images with a sound header and damaged pixels, as an interrupted download leaves them."""
    reported = {each.file for each in reading.findings if each.fault is Fault.BROKEN_IMAGE}
    files = [file for file in dict.fromkeys(reading.image_paths) if file and file not in reported]
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        faults = pool.map(_fault_of, files)
        shown = progress_bar(
            faults, desc="checking images", total=len(files), unit="image", delay=2, leave=False
        )
        return [
            Finding(Fault.BROKEN_IMAGE, file, fault)
            for fault, file in zip(shown, files, strict=True)
            if fault
        ]


def _fault_of(image: str) -> str | None:
    try:
        return None if is_intact(image) else UNREADABLE
    except InputError as error:
        return str(error).removeprefix(image).strip()
