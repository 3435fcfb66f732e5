"""Outputs that are either whole or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_path(destination: StrPath) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, which replaces `destination` on success."""
    destination = Path(destination)
    destination.parent.mkdir(parents=True, exist_ok=True)
    partial = destination.with_name(f".partial-{uuid.uuid4().hex[:8]}{destination.suffix}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(destination: StrPath, content: str | bytes) -> None:
    with atomic_path(destination) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
