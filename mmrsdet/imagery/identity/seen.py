"""The pictures that a model has learnt from, which it must not be scored on."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import PurePath, PureWindowsPath

import msgspec
import numpy as np
from numpy.typing import NDArray

from mmrsdet.files import StrPath
from mmrsdet.imagery.identity.files import identify
from mmrsdet.imagery.identity.ground import lie_on, points_within
from mmrsdet.imagery.identity.picture import Picture
from mmrsdet.imagery.identity.twins import find_twins

# x1, y1, x2, y2 of each of an image's boxes.
Corners = Sequence[Sequence[float]]


def label_digest(file: StrPath, boxes: Corners) -> str:
    """A hash of an image's file name and boxes. Names alone recur between datasets."""
    text = f"{PurePath(file).name}{sorted(list(map(float, box)) for box in boxes)}"
    return hashlib.blake2b(ascii(text).encode(), digest_size=8).hexdigest()


class Seen:
    """Needs none of the images that it stands for.

    Args:
        pictures: Each as `Picture.as_text` gives it.
        label_digests: Images known only by `label_digest`, as in a checkpoint of version 1.
        file_names: Images known only by name, as in an ensemble that was fitted without them.
    """

    def __init__(
        self,
        pictures: Iterable[str] = (),
        label_digests: Iterable[str] = (),
        file_names: Iterable[str] = (),
    ) -> None:
        self.pictures = frozenset(pictures)
        self.label_digests = frozenset(label_digests)
        self.file_names = frozenset(file_names) - {""}

    def __bool__(self) -> bool:
        return bool(self.pictures or self.label_digests or self.file_names)

    def __or__(self, other: "Seen") -> "Seen":
        return Seen(
            self.pictures | other.pictures,
            self.label_digests | other.label_digests,
            self.file_names | other.file_names,
        )

    def among(
        self,
        files: Sequence[StrPath],
        boxes: Sequence[Corners] | None = None,
        regions: Sequence[Sequence[int] | None] = (),
    ) -> list[bool]:
        """Whether each file, or its region, has been seen. `boxes` are its labels, if known."""
        seen = [PureWindowsPath(os.fspath(file)).name in self.file_names for file in files]
        if boxes is not None and self.label_digests:
            for place, labelled in enumerate(zip(files, boxes, strict=True)):
                seen[place] |= label_digest(*labelled) in self.label_digests
        if self.pictures:
            seen = list(map(any, zip(seen, self._among(identify(files, regions)), strict=True)))
        return seen

    def on_ground(self, file: StrPath, outlines: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Whether each outline, [n, 4, 2] in the file's pixels, lies on something that was seen."""
        from mmrsdet.imagery.headers import image_size

        (picture,) = identify([file]) if self.pictures else (None,)
        placed = [each.footprint for each in self._known if each.footprint]
        if not (picture and picture.footprint and placed):
            return np.full(len(outlines), self.among([file])[0])
        if self._among([msgspec.structs.replace(picture, footprint=None)])[0]:
            return np.ones(len(outlines), bool)
        shares = outlines[:, :4].mean(axis=1) / image_size(file)
        return lie_on(points_within(picture.footprint, shares), placed)

    def among_pictures(self, pictures: Sequence[str]) -> list[bool]:
        """Like `among`, for pictures as text. An empty text is an unknown picture."""
        return self._among([Picture.from_text(text) if text else None for text in pictures])

    def _among(self, pictures: Sequence[Picture | None]) -> list[bool]:
        twins = find_twins([picture or Picture(b"") for picture in pictures], self._known)
        return [place in twins for place in range(len(pictures))]

    @cached_property
    def _known(self) -> list[Picture]:
        return list(map(Picture.from_text, sorted(self.pictures)))
