"""Finding a dataset's folders and files on disk."""

import io
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from mmrsdet.annotations.names import plain
from mmrsdet.errors import InputError
from mmrsdet.files import read_limited

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp"})
SEARCH_DEPTH = 3
# A million paths, or two million boxes.
MAX_TEXT_MIB = 64


def prefix_of(folder: Path) -> str:
    """The text that the paths in `folder` start with: joining strings is far faster than Paths."""
    return str(folder / "x")[:-1]


def subfolders(folder: Path, pattern: str = ".*") -> list[Path]:
    """The folders in `folder` whose `plain` name matches `pattern`."""
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.is_dir()]
    return [
        folder / name
        for name in sorted(names)
        if not name.startswith((".", "__MACOSX"))
        and re.fullmatch(pattern, plain(name))
        and os.access(folder / name, os.R_OK | os.X_OK)
    ]


def with_descendants(folders: Iterable[Path], depth: int = 2) -> list[Path]:
    """Archives often unpack into a folder of their own name, so files may lie a little deeper."""
    found = level = list(folders)
    for _ in range(depth):
        level = [child for folder in level for child in subfolders(folder)]
        found = found + level
    return found


def find_dataset(root: Path, expected: str, *tests: Callable[[Path], object]) -> Path:
    """The highest folder at or below `root` that passes a test. Later tests are laxer."""
    remedy = f"give the unpacked folder that holds {expected}"
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; {remedy}")
    for test in tests:
        level = [root]
        for _ in range(SEARCH_DEPTH + 1):
            found = list({folder.resolve(): folder for folder in level if test(folder)}.values())
            if len(found) > 1:
                raise InputError(f"both {found[0]} and {found[1]} look right; give one of them")
            if found:
                return found[0]
            level = [child for folder in level for child in subfolders(folder)]
    raise InputError(f"found no labels in {root}; {remedy}")


def files_by_stem(folders: Iterable[Path], suffixes: frozenset[str]) -> dict[str, str]:
    """Paths of the files with these suffixes, by name without the suffix."""
    paths: dict[str, str] = {}
    for folder in folders:
        prefix = prefix_of(folder)
        for file in sorted(os.listdir(folder)):
            stem, dot, suffix = file.rpartition(".")
            # GDAL leaves a NAME.tif.aux.xml beside the images that it opens.
            if file[0] == "." or dot + suffix.lower() not in suffixes or file.endswith(".aux.xml"):
                continue
            path = prefix + file
            first = paths.setdefault(stem, path)
            if first != path and Path(first).read_bytes() != Path(path).read_bytes():
                raise InputError(
                    f"{first} and {path} differ but share a name, which is what pairs an image "
                    "with its labels; rename or remove one"
                )
    return paths


def text_lines(file: str | Path) -> Iterable[tuple[int, str]]:
    """The lines of a text file, numbered from 1, without empty rows and # comments."""
    try:
        text = read_limited(file, MAX_TEXT_MIB).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8") from error
    if "\0" in text:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8")
    lines = enumerate(map(str.strip, io.StringIO(text, newline=None)), 1)
    return [(number, line) for number, line in lines if line.strip(',;"') and line[0] != "#"]
