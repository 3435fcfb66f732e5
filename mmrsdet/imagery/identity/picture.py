"""What is kept of an image in order to know it again, and its form in checkpoints and JSON."""

import base64
from typing import Annotated

import msgspec

from mmrsdet.errors import InputError
from mmrsdet.imagery.identity import sketch

# Checkpoints and ensemble files hold sketches, so another way of drawing them needs a new version.
FORMAT_VERSION = 1
_PREFIX = f"{FORMAT_VERSION}:"

_Degrees = Annotated[float, msgspec.Meta(ge=-360, le=360)]
_Footprint = Annotated[tuple[_Degrees, ...], msgspec.Meta(min_length=8, max_length=8)]
_Sketch = Annotated[bytes, msgspec.Meta(min_length=sketch.BYTES, max_length=sketch.BYTES)]


class Picture(msgspec.Struct, frozen=True, array_like=True, gc=False):
    # Of the pixels; of the file where they cannot be decoded.
    digest: bytes
    # None for an image that shows nothing: one of a single colour, or an unreadable one.
    sketch: _Sketch | None = None
    # The NAME of a Roboflow copy, NAME.rf.HASH.
    origin: str | None = None
    footprint: _Footprint | None = None

    def as_text(self) -> str:
        return _PREFIX + base64.b64encode(msgspec.msgpack.encode(self)).decode()

    @classmethod
    def from_text(cls, text: str) -> "Picture":
        try:
            packed = base64.b64decode(str.removeprefix(text, _PREFIX), validate=True)
            return msgspec.msgpack.decode(packed, type=cls)
        except (ValueError, TypeError, msgspec.DecodeError):
            raise InputError(
                f"the record of a picture, {str(text)[:20]!r}..., is damaged or was written by a "
                "later mmrsdet; restore the file that holds it, or upgrade"
            ) from None
