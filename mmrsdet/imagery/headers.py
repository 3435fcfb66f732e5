"""What a file's header says: its size, which way is up, and which decoder it needs."""

import os
import re
import struct
from contextlib import suppress
from typing import Any

import imagesize
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin, WebPImagePlugin

from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.geometry import Turn

# For an image that is decoded whole: 1.2 GB of pixels.
MAX_PIXELS = 20_000**2

_JPEG, _PNG, _WEBP = rb"\xff\xd8\xff", rb"\x89PNG", rb"RIFF....WEBP"
_TIFF = rb"II[*+]\0|MM\0[*+]"
# Grey or RGB of at most 8 bits, with no transparency.
_PLAIN = re.compile(
    b"|".join(
        [
            _JPEG,
            _PNG + rb".{20}[\x01-\x08][\0\x02]",
            _WEBP + b"VP8 ",
            rb"BM.{26}[\x01-\x18]\0",
            b"....ftypavif",
        ]
    ),
    re.DOTALL,
)
# Not Image.open, which refuses large images although it decodes nothing.
_WITH_EXIF: dict[bytes, Any] = {
    _JPEG: JpegImagePlugin.JpegImageFile,
    _PNG: PngImagePlugin.PngImageFile,
    _WEBP: WebPImagePlugin.WebPImageFile,
}


def refuse_too_many_pixels(file: StrPath, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{file} is {width:,} x {height:,}, over the limit of {MAX_PIXELS:,} pixels; cut it "
            "into tiles, or use `mmrsdet detect`, which reads it in windows"
        )


def image_size(file: StrPath) -> tuple[int, int] | None:
    """Width and height of the upright image; None if the header cannot be read."""
    # Labels are checked against every image, and imagesize is the quickest to turn a JPEG.
    is_jpeg = os.fspath(file).lower().endswith((".jpg", ".jpeg"))
    # As bytes, because imagesize would fetch a string that looks like an address.
    width, height = imagesize.get(os.fsencode(file), exif_rotation=is_jpeg)
    if min(width, height) <= 0:
        from mmrsdet.imagery.raster import READ_ERRORS, open_raster

        with suppress(*READ_ERRORS), open_raster(file) as raster:
            return turn_of(file).size(raster.width, raster.height)
        return None
    if is_jpeg and re.match(_JPEG, _start_of(file)):
        return width, height
    if is_jpeg:
        width, height = imagesize.get(os.fsencode(file), exif_rotation=False)
    return turn_of(file).size(width, height)


def is_plain(file: StrPath) -> bool:
    """Whether the file is an ordinary picture, with no depth, bands or mask to think about."""
    return bool(_PLAIN.match(_start_of(file))) and not any(
        os.path.exists(os.fspath(file) + ending) for ending in (".msk", ".aux.xml")
    )


def is_newer_bmp(file: StrPath) -> bool:
    """With the header of version 4 or 5, which GIMP and Pillow write and GDAL does not read."""
    return bool(re.match(rb"BM.{12}[\x6c\x7c]\0\0\0", _start_of(file), re.DOTALL))


def turn_of(file: StrPath) -> Turn:
    """What viewers and labelling tools do to the stored pixels, and GDAL does not."""
    # A damaged tag is no tag, as in those tools.
    with suppress(OSError, SyntaxError, ValueError, TypeError, struct.error):
        return Turn.from_exif(_tags(file).get(ExifTags.Base.Orientation, 1))
    return Turn()


def _tags(file: StrPath) -> Image.Exif | TiffImagePlugin.ImageFileDirectory_v2:
    start, exif = _start_of(file), Image.Exif()
    if re.match(_TIFF, start):
        # The tags alone, for Pillow opens few of the layouts that GeoTIFFs have.
        # It knows a BigTIFF only by the little-endian signature.
        header = b"II+\0" + start[4:16] if b"+" in start[:4] else start[:8]
        tags = TiffImagePlugin.ImageFileDirectory_v2(header, prefix=start[:2])
        with open(file, "rb") as stream:
            stream.seek(tags.next)
            tags.load(stream)
        return tags
    for signature, kind in _WITH_EXIF.items():
        if re.match(signature, start, re.DOTALL):
            with kind(file) as image:
                # Not getexif(), which decodes a whole PNG.
                exif.load(image.info.get("exif", b""))
    return exif


def _start_of(file: StrPath) -> bytes:
    with open(file, "rb", buffering=0) as stream:
        return stream.read(32)
