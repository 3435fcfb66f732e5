"""Measuring, once, how a set of training images is to be shown."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from mmrsdet.errors import InputError
from mmrsdet.imagery.bands import all_bands, choose_bands, data_bands, named_bands
from mmrsdet.imagery.colours import SAMPLE_SIDE, bands_like
from mmrsdet.imagery.headers import is_plain
from mmrsdet.imagery.raster import block_cache
from mmrsdet.imagery.rendering import ImageKind, Rendering
from mmrsdet.imagery.stretch import limits_of
from mmrsdet.imagery.values import Values
from mmrsdet.imagery.whole import opened

# Of a larger set, so many files are opened, and so many of each kind are sampled.
MOST_OPENED = 1000
MOST_SAMPLED = 200
# Of each kind, at most about so many pixels are decoded.
MOST_DECODED = 100_000_000

Item = TypeVar("Item")


def learn_kinds(files: Sequence[str], chosen: Rendering) -> tuple[ImageKind, ...]:
    """The kinds among `files` that need more than their own file says, under a user's choices."""
    has_choices = bool(chosen.bands or chosen.value_range or chosen.nodata is not None)
    members, areas, plain = defaultdict(list), {}, None
    for file in evenly(sorted(set(files)), MOST_OPENED):
        # A damaged file is reported when it is trained on, or by the audit.
        with suppress(OSError, InputError):
            if not has_choices and is_plain(file):
                plain = file
                continue
            with opened(file) as raster:
                bands = all_bands(raster) if _is_wide(chosen) else data_bands(raster)
                members[raster.dtypes[0], len(bands)].append(file)
                areas[file] = math.prod(raster.shape)
    kinds = []
    for (dtype, count), group in sorted(members.items()):
        if has_choices or dtype != "uint8" or count not in (1, 3):
            sampled = {file: areas[file] for file in evenly(group, MOST_SAMPLED)}
            kinds.append(_measure(sampled, dtype, count, chosen))
    if chosen.every_band and Rendering(kinds=tuple(kinds)).channels > 3:
        examples = {count: group[0] for (_, count), group in members.items()}
        if len(examples := ({3: plain} if plain else {}) | examples) > 1:
            listed = " and ".join(f"{file} has {count}" for count, file in examples.items())
            raise InputError(
                f"the images have different numbers of bands: {listed}. Choose those that all "
                "have with --bands, such as --bands 1 2 3"
            )
    return tuple(kinds)


def rendering_for_looking(files: Sequence[str]) -> Rendering:
    """One stretch for pictures of a set, as in training. A faulty file does not stop the others."""
    with suppress(InputError):
        return Rendering(kinds=learn_kinds(files, Rendering()))
    return Rendering()


def _is_wide(chosen: Rendering) -> bool:
    return chosen.every_band or len(chosen.bands or ()) > 3


def _measure(areas: Mapping[str, int], dtype: str, count: int, chosen: Rendering) -> ImageKind:
    # A file that names its colours speaks for those that do not.
    model = next((file for file in areas if _named_bands(file)), next(iter(areas)))
    with opened(model) as raster:
        wanted = all_bands(raster) if chosen.every_band and count > 3 else chosen.bands
        if chosen.every_band and count == 2:
            # As a radar's two polarisations are usually shown.
            wanted = (*data_bands(raster), data_bands(raster)[0])
        kind = ImageKind(dtype, count, choose_bands(raster, wanted), named_bands(raster))
    limits = None
    if chosen.value_range:
        limits = np.tile(np.array(chosen.value_range, float)[:, None], len(kind.bands))
    else:
        total, samples = sum(areas.values()), []
        for file, area in areas.items() if dtype != "uint8" else ():
            with opened(file) as raster, block_cache(raster, np.full(2, 1024)):
                bands = choose_bands(raster, chosen.bands or bands_like(raster, kind))
                if (values := Values(raster, bands, chosen.nodata)).is_deep:
                    most = max(MOST_DECODED * area / total, 1)
                    samples.append(values.sample(math.sqrt(total) / SAMPLE_SIDE, most))
        limits = limits_of(samples) if samples else None
    stored = None if limits is None else (tuple(limits[0].tolist()), tuple(limits[1].tolist()))
    return replace(kind, limits=stored, nodata=chosen.nodata)


def _named_bands(file: str) -> tuple[int, ...] | None:
    with opened(file) as raster:
        return named_bands(raster)


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    picks = np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int)
    return [items[pick] for pick in picks]
