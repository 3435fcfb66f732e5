"""The analysis of errors, for the images of a loop. Its imports wait, as they bring matplotlib."""

import os
from collections.abc import Mapping
from typing import Any

from mmengine.logging import print_log

from mmrsdet.annotations.arrays import Detections, Truth
from mmrsdet.datasets import parts
from mmrsdet.files import StrPath, refuse_overwriting
from mmrsdet.metrics.truth import known_classes, long_id


def protect_dataset(dataset: Any, folder: StrPath, outfile: StrPath | None) -> None:
    from mmrsdet.scoring.analysis.folder import report_paths

    outputs = report_paths(["model"], len(known_classes(dataset.metainfo)), folder, outfile)
    if os.path.exists(folder):
        refuse_overwriting(outputs, parts.input_files(dataset))


def report_errors(
    truth: Truth,
    detections: Detections,
    max_dets: int | None,
    records: Mapping[int, Mapping[str, Any]],
    dataset: Any,
    folder: StrPath,
) -> None:
    """`records` are the metric's, by each image's position in the truth."""
    from mmrsdet.scoring.analysis import analyse
    from mmrsdet.scoring.analysis.folder import describe, save_report
    from mmrsdet.scoring.pictures import ImageFile

    known = () if dataset is None else parts.records(dataset)
    regions = {long_id(record): record.get("region") for record in known}
    images = {
        position: ImageFile(record["img_path"], regions.get(long_id(record)))
        for position, record in records.items()
        if os.path.isfile(record["img_path"] or "")
    }
    models = {"model": analyse(truth, detections, max_dets=max_dets)}
    written = save_report(models, folder, images)
    print_log(f"\n{describe(models)}\nWrote {len(written)} files to {folder}", "current")
