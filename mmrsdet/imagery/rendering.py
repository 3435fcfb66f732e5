"""The choices that turn a file's bands and values into 8-bit RGB."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from mmrsdet.errors import InputError

# The key in a dataset's `metainfo`, and so in a checkpoint's `dataset_meta`.
META_KEY = "pixels"
FORMAT_VERSION = 1
# Limits that differ by less than this share of their span give much the same picture.
ALIKE = 0.15


@dataclass(frozen=True)
class ImageKind:
    """How training showed its images of one type of value and one number of bands."""

    dtype: str
    band_count: int
    # Those shown as grey, or as red, green, blue and any further ones, counted from 1.
    bands: tuple[int, ...]
    # Those that the files themselves call red, green and blue.
    named_bands: tuple[int, ...] | None = None
    # For each of `bands`, the values shown as black, and those shown as white.
    limits: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    nodata: float | None = None

    def looks_like(self, other: "ImageKind") -> bool:
        if self.bands != other.bands or not (self.limits and other.limits):
            return self.bands == other.bands and self.limits == other.limits
        return all(
            max(abs(black - other_black), abs(white - other_white)) <= ALIKE * (white - black)
            for black, white, other_black, other_white in zip(
                *self.limits, *other.limits, strict=True
            )
        )


@dataclass(frozen=True)
class Rendering:
    """How a file's bands and values become the 8-bit colours that a model sees.

    A choice that is None follows the training images of the same kind, or else the file itself.

    Args:
        bands: Red, green and blue, one grey band, or more than three, counted from 1.
        value_range: The values shown as black and white.
        nodata: A fill value that the file does not declare.
        kinds: How a model's training images were shown, as `kinds_in` gives it.
        allow_remote: Let a VRT read its sources over the network.
        every_band: In measuring a training set, take all its bands.
    """

    bands: tuple[int, ...] | None = None
    value_range: tuple[float, float] | None = None
    nodata: float | None = None
    kinds: tuple[ImageKind, ...] = ()
    allow_remote: bool = False
    every_band: bool = False

    def __post_init__(self) -> None:
        if self.bands is not None and len(self.bands) in (0, 2):
            raise InputError("--bands takes three bands (red, green, blue), one (grey), or more")
        if (
            self.value_range
            and not -math.inf < self.value_range[0] < self.value_range[1] < math.inf
        ):
            raise InputError("--range takes the value for black, then a greater one for white")

    @classmethod
    def chosen(
        cls, bands: Sequence[int] | str | None, values: Sequence[float] | None, nodata: float | None
    ) -> "Rendering":
        """From a config's settings."""
        if values is not None and len(values) != 2:
            raise InputError("value_range takes the value for black, then the value for white")
        limits = None if values is None else (values[0], values[1])
        if bands is None or bands == "all":
            return cls(None, limits, nodata, every_band=bands is not None)
        if not isinstance(bands, Sequence) or not all(isinstance(band, int) for band in bands):
            raise InputError(f'bands takes a list of numbers or "all", not {bands!r}')
        return cls(tuple(map(int, bands)), limits, nodata)

    @property
    def channels(self) -> int:
        """How many a model that was trained on `kinds` takes."""
        return max([3, *(len(kind.bands) for kind in self.kinds)])

    @property
    def alters_plain_files(self) -> bool:
        """Whether even an ordinary 8-bit picture may be shown otherwise than it is stored."""
        return bool(self.bands or self.value_range) or any(
            (kind.band_count == 3 and kind.bands != (kind.named_bands or (1, 2, 3)))
            or (kind.dtype == "uint8" and kind.limits)
            or len(kind.bands) > 3
            for kind in self.kinds
        )


def shared_kinds(members: Mapping[str, tuple[ImageKind, ...]]) -> tuple[ImageKind, ...]:
    """For an ensemble, whose members all see the same pixels: each kind as its first knows it."""
    firsts: dict[tuple[str, int], tuple[str, ImageKind]] = {}
    for name, kinds in members.items():
        for kind in kinds:
            first, known = firsts.setdefault((kind.dtype, kind.band_count), (name, kind))
            if not known.looks_like(kind):
                raise InputError(
                    f"members {first!r} and {name!r} were shown {kind.dtype} images differently "
                    f"(bands {known.bands} and {kind.bands}; limits {known.limits} and "
                    f"{kind.limits}). Train them with the same bands and value_range"
                )
    return tuple(kind for _, kind in firsts.values())


def kinds_as_meta(kinds: tuple[ImageKind, ...]) -> dict[str, Any]:
    """Plain values for a checkpoint; nothing for ordinary 8-bit images."""
    stored = {"format_version": FORMAT_VERSION, "kinds": msgspec.to_builtins(kinds)}
    return {META_KEY: stored} if kinds else {}


def kinds_in(meta: Mapping[str, Any]) -> tuple[ImageKind, ...]:
    """Read from a model's `dataset_meta` the bands and stretch of its training images."""
    stored = meta.get(META_KEY) or {"format_version": FORMAT_VERSION, "kinds": ()}
    try:
        if stored["format_version"] == FORMAT_VERSION:
            return msgspec.convert(stored["kinds"], tuple[ImageKind, ...])
    except (KeyError, TypeError, msgspec.ValidationError) as error:
        raise InputError(
            f"the checkpoint's record of its bands and stretch is damaged ({error})"
        ) from error
    raise InputError("the checkpoint's bands and stretch are in a newer format; upgrade mmrsdet")
