"""The identity of image files."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import zip_longest
from typing import Any

import msgspec
import numpy as np

from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.imagery.identity import cache, sketch
from mmrsdet.imagery.identity.ground import points_within
from mmrsdet.imagery.identity.picture import Picture
from mmrsdet.progress import progress_bar

_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.[0-9a-z]{8,}\.\w+", re.IGNORECASE)
_LONGEST_SIDE = 512
_DIGEST_BYTES = 12
# Work that is interrupted keeps all but its last batch.
_BATCH = 1000


class _Entry(msgspec.Struct, array_like=True, gc=False):
    file_digest: bytes
    picture: Picture
    # None if the file cannot be read.
    size: tuple[int, int] | None


def identify(
    files: Sequence[StrPath], regions: Sequence[Sequence[int] | None] = ()
) -> list[Picture | None]:
    """The picture in each file, or in its region x1, y1, x2, y2. None if there is no such file."""
    pictures: list[Picture | None] = []
    for file, entry, region in zip_longest(files, _entries(files), regions):
        if entry and region:
            pictures.append(_part_of(entry, region))
        elif entry and (copy := _ROBOFLOW_COPY.fullmatch(os.path.basename(file))):
            pictures.append(msgspec.structs.replace(entry.picture, origin=copy[1]))
        else:
            pictures.append(entry.picture if entry else None)
    return pictures


def _part_of(entry: _Entry, region: Sequence[int]) -> Picture:
    """Known by its ground alone, since the rest of its scene is another picture."""
    x1, y1, x2, y2 = map(int, region)
    digest = hashlib.sha256(entry.picture.digest + repr((x1, y1, x2, y2)).encode()).digest()
    corners = None
    if whole := entry.picture.footprint:
        shares = np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]]) / entry.size
        corners = tuple(points_within(whole, shares).ravel().tolist())
    return Picture(digest[:_DIGEST_BYTES], sketch.UNDRAWN, footprint=corners)


def digest_of_files(files: Sequence[StrPath]) -> str:
    """Changes with any byte of the files, and with their order, but not with their paths."""
    digests = (entry.file_digest if entry else bytes(_DIGEST_BYTES) for entry in _entries(files))
    return hashlib.sha256(b"".join(digests)).hexdigest()


def identical_files(files: Mapping[str, str]) -> list[list[str]]:
    """Groups of the keys whose files hold the same bytes, sorted. Nothing is decoded."""
    by_length = defaultdict(list)
    for name, file in files.items():
        by_length[os.path.getsize(file)].append(name)
    by_digest = defaultdict(list)
    for names in by_length.values():
        for name in names if len(names) > 1 else ():
            by_digest[_digest([files[name]])].append(name)
    return sorted(sorted(names) for names in by_digest.values() if len(names) > 1)


def _entries(given: Sequence[StrPath]) -> list[_Entry | None]:
    paths = [os.fspath(file) for file in given]
    files = list(filter(os.path.isfile, dict.fromkeys(paths)))
    beside = cache.side_files(files)
    # Taken before any reading, so that a file which changes meanwhile is read again next time.
    states = {file: state for file in files if (state := cache.state_of(file, beside[file]))}
    entries = {}
    for file, stored in cache.load(states).items():
        with suppress(msgspec.DecodeError, TypeError):
            entries[file] = msgspec.msgpack.decode(stored, type=_Entry)
    unknown = [file for file in files if file not in entries]
    style: dict[str, Any] = {
        "desc": "comparing images",
        "unit": "image",
        "delay": 2,
        "leave": False,
    }
    with (
        ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool,
        progress_bar(total=len(unknown), **style) as bar,
    ):
        for start in range(0, len(unknown), _BATCH):
            batch = unknown[start : start + _BATCH]
            for file, entry in zip(
                batch, pool.map(_read, batch, map(beside.get, batch)), strict=True
            ):
                entries[file] = entry
                bar.update()
            # A failure to read may pass, as when memory was short.
            read = (file for file in batch if entries[file].size)
            cache.store({file: msgspec.msgpack.encode(entries[file]) for file in read}, states)
    return list(map(entries.get, paths))


def _read(file: str, beside: list[str]) -> _Entry:
    from mmrsdet.imagery.georeference import footprint, to_wgs84
    from mmrsdet.imagery.headers import image_size
    from mmrsdet.imagery.whole import small_grey

    file_digest = _digest([file, *beside])
    try:
        grey = small_grey(file, _LONGEST_SIDE)
    except InputError:
        return _Entry(file_digest, Picture(file_digest), None)
    size = image_size(file)
    if grey.min() == grey.max():
        return _Entry(file_digest, Picture(file_digest), size)
    corners = None
    # A georeference that is wrong places the image nowhere.
    with suppress(InputError):
        if (ground := footprint(file)) and (degrees := to_wgs84(*ground)) is not None:
            corners = tuple(degrees.ravel().tolist())
    pixels = hashlib.sha256(repr(grey.shape).encode() + grey.tobytes()).digest()[:_DIGEST_BYTES]
    return _Entry(file_digest, Picture(pixels, sketch.draw(grey), footprint=corners), size)


def _digest(files: Iterable[str]) -> bytes:
    digest = hashlib.sha256()
    for file in files:
        with open(file, "rb") as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.digest()[:_DIGEST_BYTES]
