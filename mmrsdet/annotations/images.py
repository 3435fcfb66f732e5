"""Sizes and duplicates of image files, found without decoding them."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import imagesize


def image_size(file: str) -> tuple[int, int] | None:
    """Width and height as OpenCV will decode them, after any EXIF rotation; None if unreadable."""
    # As bytes, because imagesize would fetch a string that looks like an address.
    width, height = imagesize.get(os.fsencode(file))
    return (width, height) if min(width, height) > 0 else None


def identical_images(files: Mapping[str, str]) -> list[list[str]]:
    """Groups of the keys whose files hold the same bytes, sorted."""
    by_length = defaultdict(list)
    for name, file in files.items():
        by_length[os.path.getsize(file)].append(name)
    by_digest = defaultdict(list)
    for names in by_length.values():
        if len(names) > 1:
            for name in names:
                by_digest[hashlib.sha256(Path(files[name]).read_bytes()).digest()].append(name)
    return sorted(sorted(names) for names in by_digest.values() if len(names) > 1)
