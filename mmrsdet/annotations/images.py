"""Sizes and duplicates of image files, found without decoding them."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import imagesize
from PIL import ExifTags, Image

from mmrsdet.errors import InputError

# For an image that is decoded whole: 1.2 GB of pixels.
MAX_PIXELS = 20_000**2


def refuse_too_many_pixels(file: str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{file} is {width:,} x {height:,}, over the limit of {MAX_PIXELS:,} pixels; cut it "
            "into tiles, or use `mmrsdet detect`, which reads it in windows"
        )


def image_size(file: str) -> tuple[int, int] | None:
    """Width and height as OpenCV will decode them, after any EXIF rotation; None if unreadable."""
    # As bytes, because imagesize would fetch a string that looks like an address.
    width, height = imagesize.get(os.fsencode(file))
    if min(width, height) <= 0:
        return None
    # imagesize applies the rotation of JPEG and TIFF files only.
    if file.lower().endswith((".png", ".webp")) and _is_on_its_side(file):
        return height, width
    return width, height


def _is_on_its_side(file: str) -> bool:
    exif = Image.Exif()
    with suppress(OSError, SyntaxError, Image.DecompressionBombError), Image.open(file) as image:
        if image.format in ("PNG", "WEBP"):
            # Not getexif(), which decodes a whole PNG.
            exif.load(image.info.get("exif", b""))
    return exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)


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
