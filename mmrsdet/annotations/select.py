"""Parts of a `Truth`, and the fingerprint that tells one part from another."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from mmrsdet.annotations.arrays import Truth


def first_boxes(truth: Truth) -> list[int]:
    """With boxes grouped by image, those of image i are the rows from entry i up to entry i + 1."""
    return np.searchsorted(truth.image, np.arange(len(truth.image_ids) + 1)).tolist()


def join(truths: Sequence[Truth]) -> Truth:
    """The images of several `Truth`s that have the same classes, one after another."""
    offsets = accumulate((len(truth.image_ids) for truth in truths[:-1]), initial=0)
    truths = [replace(t, image=t.image + offset) for t, offset in zip(truths, offsets, strict=True)]
    return replace(
        truths[0],
        image_ids=[each for truth in truths for each in truth.image_ids],
        image_files=[each for truth in truths for each in truth.image_files],
        image_sizes=np.concatenate([truth.image_sizes for truth in truths]),
        pictures={id_: each for truth in truths for id_, each in truth.pictures.items()},
        **Truth.joined_columns(truths),
    )


def select_images(truth: Truth, images: Sequence[int]) -> Truth:
    """The images at these distinct positions, in this order, with their boxes grouped by image."""
    position = np.full(len(truth.image_ids), -1, np.int32)
    position[list(images)] = np.arange(len(images))
    image = position[truth.image]
    rows = np.argsort(image, kind="stable")[np.count_nonzero(image < 0) :]
    return replace(
        replace(truth, image=image).select(rows),
        image_ids=[truth.image_ids[index] for index in images],
        image_files=[truth.image_files[index] for index in images],
        image_sizes=truth.image_sizes[list(images)],
    )


def stamp(truth: Truth, split: str) -> Truth:
    """Name the split and fingerprint its image ids and boxes, which paths do not affect."""
    digest = hashlib.sha256(json.dumps(truth.image_ids).encode())
    for column in (truth.image, truth.label, truth.xywh, truth.crowd, truth.ignore):
        digest.update(np.ascontiguousarray(column, "<f8").data)
    if truth.oriented is not None:
        digest.update(np.ascontiguousarray(truth.oriented.numbers, "<f8").data)
    return replace(truth, split=split, fingerprint=digest.hexdigest()[:12])
