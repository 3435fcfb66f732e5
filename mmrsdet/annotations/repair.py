"""The rules for faulty boxes and sizes, which every format shares."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Truth
from mmrsdet.annotations.blocks import Block
from mmrsdet.annotations.findings import Fault, Finding
from mmrsdet.errors import InputError
from mmrsdet.imagery.headers import image_size

UNREADABLE = "cannot be read as an image; replace it, or remove it and its labels"
# The share of the labelled images.
_MOST_SLIPS = 0.1
_TELLING_BOXES = 30


def repair(
    truth: Truth,
    label_files: Sequence[str],
    image_files: Sequence[str | None],
    blocks: Sequence[Block | None],
) -> tuple[Truth, list[Finding]]:
    """Take real image sizes, clip boxes to them and drop boxes with no area.

    The lists have one entry an image; None is a missing image, which keeps its declared size.
    Oriented boxes stay whole, since one with a corner cut off would be no box.
    """
    truth, findings = _with_real_sizes(truth, label_files, image_files, blocks)
    written = truth.corners
    limits = np.tile(np.where(truth.image_sizes > 0, truth.image_sizes, np.inf), 2)[truth.image]
    corners = written.clip(0, limits)
    has_area = (corners[:, 2] > corners[:, 0]) & (corners[:, 3] > corners[:, 1])
    # The margin keeps the rounding of x + width from counting as a fault.
    clipped = has_area & (np.abs(corners - written) > 1e-6).any(axis=1)
    if truth.oriented is not None:
        has_area &= truth.oriented.area > 0
        centres = (written[:, :2] + written[:, 2:]) / 2
        outside = clipped & ((centres < 0) | (centres > limits[:, :2])).any(axis=1)
        if outside.any():
            has_area[outside] &= truth.oriented[outside].area_within(corners[outside]) > 0
        clipped[:] = False
    for fault, rows in ((Fault.NO_AREA, ~has_area), (Fault.CLIPPED, clipped)):
        findings += (
            Finding(fault, label_files[truth.image[row]], describe_box(truth, row))
            for row in np.flatnonzero(rows).tolist()
        )
    xywh, area = truth.xywh.copy(), truth.area.copy()
    xywh[clipped] = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])[clipped]
    area[clipped] = np.minimum(area[clipped], xywh[clipped, 2] * xywh[clipped, 3])
    return replace(truth, xywh=xywh, area=area).select(has_area), findings


def describe_box(truth: Truth, row: int) -> str:
    x, y, width, height = truth.xywh[row]
    box = f"{truth.classes[truth.label[row]]} ({x:g},{y:g}),({x + width:g},{y + height:g})"
    return f"{box} on {os.path.basename(truth.image_files[truth.image[row]])}"


def _with_real_sizes(
    truth: Truth,
    label_files: Sequence[str],
    image_files: Sequence[str | None],
    blocks: Sequence[Block | None],
) -> tuple[Truth, list[Finding]]:
    declared = truth.image_sizes
    measured = [
        block.size if block else image_size(file) if file else None
        for file, block in zip(image_files, blocks, strict=True)
    ]
    known = np.array([size is not None for size in measured], bool)
    sizes = declared.copy()
    sizes[known] = np.reshape([size for size in measured if size], (-1, 2))
    findings = []
    for index in np.flatnonzero(~known).tolist():
        if file := image_files[index]:
            findings.append(Finding(Fault.BROKEN_IMAGE, file, UNREADABLE))
        else:
            findings.append(Finding(Fault.NO_IMAGE, truth.image_files[index]))
    for index in np.flatnonzero(declared.any(axis=1) & (declared != sizes).any(axis=1)).tolist():
        detail = "{} is declared as {} x {} but is {} x {}".format(
            os.path.basename(truth.image_files[index]), *declared[index], *sizes[index]
        )
        findings.append(Finding(Fault.WRONG_SIZE, label_files[index], detail))
    _refuse_other_frames(truth, sizes, label_files)
    return replace(truth, image_sizes=sizes), findings


def _refuse_other_frames(truth: Truth, sizes: NDArray, label_files: Sequence[str]) -> None:
    """Labels that fit the declared size and not the real one were drawn on other pixels.

    A few such images are taken for slips, which public datasets have.
    """
    if np.array_equal(truth.image_sizes, sizes):
        return
    declared, real = truth.image_sizes[truth.image], sizes[truth.image]
    centres = truth.xywh[:, :2] + truth.xywh[:, 2:] / 2
    fits = np.asarray((centres <= declared).all(axis=1))
    misplaced = fits & (centres > real).any(axis=1)
    # In a larger image no box is out of place by itself, but so many all in one corner are.
    is_larger = declared.all(axis=1) & (real > 1.2 * declared).all(axis=1)
    if is_larger.sum() >= _TELLING_BOXES and fits[is_larger].all():
        misplaced |= is_larger
    images = np.unique(truth.image[misplaced])
    if len(images) > _MOST_SLIPS * len(np.unique(truth.image)):
        first, size = images[0], "{} x {}".format
        raise InputError(
            f"{label_files[first]} has boxes for an image of {size(*truth.image_sizes[first])}, "
            f"but {truth.image_files[first]} is {size(*sizes[first])} ({len(images):,} in all are "
            "like it), so the images were resized or turned after labelling. Use those that were "
            "labelled, or move the boxes to match"
        )
