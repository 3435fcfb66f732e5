"""Parts of a `Truth`, and the fingerprint that tells one part from another."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Truth

_BOX_FIELDS = ("image", "label", "xywh", "area", "crowd", "ignore")


def select_boxes(truth: Truth, rows: NDArray) -> Truth:
    return replace(truth, **{field: getattr(truth, field)[rows] for field in _BOX_FIELDS})


def select_images(truth: Truth, images: Sequence[int]) -> Truth:
    """The images at these distinct positions, in this order, with their boxes grouped by image."""
    position = np.full(len(truth.image_ids), -1, np.int32)
    position[list(images)] = np.arange(len(images))
    image = position[truth.image]
    rows = np.argsort(image, kind="stable")[np.count_nonzero(image < 0) :]
    return replace(
        select_boxes(replace(truth, image=image), rows),
        image_ids=[truth.image_ids[index] for index in images],
        image_files=[truth.image_files[index] for index in images],
        image_sizes=truth.image_sizes[list(images)],
    )


def stamp(truth: Truth, split: str) -> Truth:
    """Name the split and fingerprint its image ids and boxes, which paths do not affect."""
    digest = hashlib.sha256(json.dumps(truth.image_ids).encode())
    for column in (truth.image, truth.label, truth.xywh, truth.crowd, truth.ignore):
        digest.update(np.ascontiguousarray(column, "<f8").data)
    return replace(truth, split=split, fingerprint=digest.hexdigest()[:12])
