"""Measuring, once, how a set of training images is to be shown."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from mmrsdet.errors import InputError
from mmrsdet.imagery.bands import choose_bands, data_bands, named_bands
from mmrsdet.imagery.colours import SAMPLE_SIDE
from mmrsdet.imagery.headers import is_plain
from mmrsdet.imagery.rendering import ImageKind, Rendering
from mmrsdet.imagery.stretch import limits_of
from mmrsdet.imagery.values import Values
from mmrsdet.imagery.whole import opened

# Of a larger set, so many files are opened, and so many of each kind are sampled.
MOST_OPENED = 1000
MOST_SAMPLED = 200

Item = TypeVar("Item")


def learn_kinds(files: Sequence[str], chosen: Rendering) -> tuple[ImageKind, ...]:
    """The kinds among `files` that need more than their own file says, under a user's choices."""
    has_choices = bool(chosen.bands or chosen.value_range or chosen.nodata is not None)
    members, areas = defaultdict(list), {}
    for file in _evenly(sorted(set(files)), MOST_OPENED):
        # A damaged file is reported when it is trained on, or by the audit.
        with suppress(OSError, InputError):
            if has_choices or not is_plain(file):
                with opened(file) as raster:
                    members[raster.dtypes[0], len(data_bands(raster))].append(file)
                    areas[file] = math.prod(raster.shape)
    kinds = []
    for (dtype, count), group in sorted(members.items()):
        if has_choices or dtype != "uint8" or count > 3:
            group = _evenly(group, MOST_SAMPLED)
            step = math.ceil(math.sqrt(sum(areas[file] for file in group)) / SAMPLE_SIDE)
            kinds.append(_measure(group, step, chosen))
    return tuple(kinds)


def rendering_for_looking(files: Sequence[str]) -> Rendering:
    """One stretch for pictures of a set, as in training. A faulty file does not stop the others."""
    with suppress(InputError):
        return Rendering(kinds=learn_kinds(files, Rendering()))
    return Rendering()


def _measure(files: Sequence[str], step: int, chosen: Rendering) -> ImageKind:
    # A file that names its colours speaks for those that do not.
    named = next(filter(None, map(_named_bands, files)), None)
    samples: list[NDArray] = []
    for file in files:
        with opened(file) as raster:
            own = named_bands(raster)
            bands = choose_bands(raster, chosen.bands or own or named)
            values = Values(raster, bands, chosen.nodata)
            dtype, count = raster.dtypes[0], len(data_bands(raster))
            if values.is_deep and not chosen.value_range:
                samples.append(values.sample(step))
    bands = bands if count == 1 else chosen.bands or named or bands
    limits = None
    if chosen.value_range:
        limits = np.tile(np.array(chosen.value_range, float)[:, None], len(bands))
    elif samples:
        limits = limits_of(samples)
    stored = None if limits is None else (tuple(limits[0].tolist()), tuple(limits[1].tolist()))
    return ImageKind(dtype, count, bands, named, stored, chosen.nodata)


def _named_bands(file: str) -> tuple[int, ...] | None:
    with opened(file) as raster:
        return named_bands(raster)


def _evenly(items: Sequence[Item], most: int) -> list[Item]:
    picks = np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int)
    return [items[pick] for pick in picks]
