"""Which scenes a batch reads."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.imagery.sources import IMAGE_SUFFIXES, REMOTE

SUFFIXES = sorted({*IMAGE_SUFFIXES, ".vrt"})


def find_scenes(inputs: Iterable[StrPath], leave_out: Iterable[Path] = ()) -> list[Path]:
    """Expand folders, in sorted order and naming each file once."""
    outputs = {path.resolve() for path in leave_out}
    scenes: dict[Path, Path] = {}
    for given in inputs:
        if REMOTE.search(os.fspath(given)):
            raise InputError(
                f"{given} is not a local file; download it, or name it in a VRT and pass "
                "--allow-remote"
            )
        path = Path(given)
        if not path.exists():
            raise InputError(f"{path} does not exist")
        files = list(_rasters_under(path, outputs)) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path} holds no file ending in {', '.join(SUFFIXES)}")
        for file in files:
            scenes.setdefault(file.resolve(), file)
    if not scenes:
        raise InputError("no scene was given")
    return list(scenes.values())


def _rasters_under(folder: Path, outputs: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.resolve() in outputs:
            continue
        if path.is_dir():
            # A link back to a parent would never end.
            if not folder.resolve().is_relative_to(path.resolve()):
                yield from _rasters_under(path, outputs)
        elif path.suffix.lower() in SUFFIXES:
            yield path
