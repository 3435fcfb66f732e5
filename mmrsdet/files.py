"""Inputs within their limits, and outputs that are either whole or absent."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mmrsdet.errors import InputError

StrPath = str | os.PathLike[str]

_PARTIAL = ".partial-"


def refuse_larger(path: StrPath, size: int, most_mib: int, remedy: str) -> None:
    if size > most_mib << 20:
        raise InputError(
            f"{path} is larger than {most_mib:,} MiB, the limit for its kind; {remedy}"
        )


def read_limited(path: StrPath, most_mib: int, remedy: str = "is it the right file?") -> bytes:
    """The file's bytes, unless there are too many."""
    with open(path, "rb", buffering=0) as file:
        refuse_larger(path, os.fstat(file.fileno()).st_size, most_mib, remedy)
        return file.read()


def refuse_overwriting(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None]) -> None:
    """Refuse an output that is one of the inputs, by any path or link. None stands for no file."""
    # Most outputs are new, and then a dataset's many files need no look.
    existing = {key: path for path in outputs if (key := _file_key(path))}
    for given in inputs if existing else ():
        if output := existing.get(_file_key(given)):  # type: ignore[arg-type]
            alias = "" if os.fspath(output) == os.fspath(given or "") else f" ({given})"
            raise InputError(
                f"{output} is one of the inputs{alias}; choose another name for the output"
            )


def _file_key(path: StrPath | None) -> tuple[int, int] | None:
    try:
        status = os.stat(os.path.expanduser(path or ""))
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


@contextmanager
def atomic_path(destination: StrPath) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, which replaces `destination` on success."""
    destination = Path(destination)
    destination.parent.mkdir(parents=True, exist_ok=True)
    partial = destination.with_name(f"{_PARTIAL}{uuid.uuid4().hex[:8]}{destination.suffix}")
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


def remove_partial_files(folder: StrPath, suffix: str) -> None:
    """Remove what a process that was killed as it wrote has left in `folder`."""
    for partial in Path(folder).glob(f"{_PARTIAL}*{suffix}"):
        partial.unlink(missing_ok=True)
