"""The rules for faulty boxes and sizes, which every format shares."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmrsdet.annotations.arrays import Truth
from mmrsdet.annotations.findings import Fault, Finding
from mmrsdet.annotations.images import image_size
from mmrsdet.annotations.select import select_boxes


def repair(
    truth: Truth, label_files: Sequence[str], image_files: Sequence[str | None]
) -> tuple[Truth, list[Finding]]:
    """Take real image sizes, clip boxes to them and drop boxes with no area.

    Both lists have one entry an image; None is a missing image, which keeps its declared size.
    """
    truth, findings = _with_real_sizes(truth, label_files, image_files)
    written = truth.corners
    limits = np.tile(np.where(truth.image_sizes > 0, truth.image_sizes, np.inf), 2)[truth.image]
    corners = written.clip(0, limits)
    has_area = (corners[:, 2:] > corners[:, :2]).all(axis=1)
    # The margin keeps the rounding of x + width from counting as a fault.
    clipped = has_area & (np.abs(corners - written) > 1e-6).any(axis=1)
    for fault, rows in ((Fault.NO_AREA, ~has_area), (Fault.CLIPPED, clipped)):
        findings += (
            Finding(fault, label_files[truth.image[row]], describe_box(truth, row))
            for row in np.flatnonzero(rows)
        )
    xywh, area = truth.xywh.copy(), truth.area.copy()
    xywh[clipped] = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])[clipped]
    area[clipped] = np.minimum(area[clipped], xywh[clipped, 2] * xywh[clipped, 3])
    return select_boxes(replace(truth, xywh=xywh, area=area), has_area), findings


def describe_box(truth: Truth, row: int) -> str:
    x, y, width, height = truth.xywh[row]
    return f"{truth.classes[truth.label[row]]} ({x:g},{y:g}),({x + width:g},{y + height:g})"


def _with_real_sizes(
    truth: Truth, label_files: Sequence[str], image_files: Sequence[str | None]
) -> tuple[Truth, list[Finding]]:
    findings = []
    sizes = truth.image_sizes.tolist()
    for index, file in enumerate(image_files):
        if file is None:
            findings.append(Finding(Fault.NO_IMAGE, truth.image_files[index]))
        elif (real := image_size(file)) is None:
            findings.append(Finding(Fault.BROKEN_IMAGE, file, "not an image; replace or remove it"))
        else:
            width, height = sizes[index]
            if (width or height) and (width, height) != real:
                detail = f"declares {width} x {height}, but {file} is {real[0]} x {real[1]}"
                findings.append(Finding(Fault.WRONG_SIZE, label_files[index], detail))
            sizes[index] = real
    return replace(truth, image_sizes=np.array(sizes, np.int32).reshape(-1, 2)), findings
