"""Finding a dataset's folders and files on disk."""

import filecmp
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from mmrsdet.annotations.names import plain
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, read_limited
from mmrsdet.imagery.sources import IMAGE_SUFFIXES

SEARCH_DEPTH = 3
# A million paths, or two million boxes.
MAX_TEXT_MIB = 64
SHEET_ENDING = "-contact-sheet.jpg"
SHEET_MARK = "mmrsdet contact sheet"

# GDAL leaves a NAME.tif.aux.xml beside the images that it opens.
_NOT_DATA = (".aux.xml", SHEET_ENDING)
_START_BYTES = 4096
# How an export, a report and a contact sheet begin.
_OUR_OUTPUT = re.compile(
    rb'\{"info":\{"split":"[^\n]*?","fingerprint":"|\{\s*"format_version": \d+,\s*"split"|'
    rb"(\xff\xd8|\x89PNG).{0,200}" + SHEET_MARK.encode(),
    re.DOTALL,
)


def existing_folder(root: StrPath) -> Path:
    root = Path(root).expanduser()
    if not root.is_dir():
        raise InputError(
            f"{root} is not a folder; give the unpacked one with the images and labels"
        )
    return root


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


def all_files(root: Path, depth: int = SEARCH_DEPTH + 2) -> Iterator[Path]:
    """Down to the label folders of the deepest dataset that `find_dataset` would find."""
    for folder in with_descendants([root], depth):
        with os.scandir(folder) as entries:
            names = sorted(e.name for e in entries if e.name[0] != "." and e.is_file())
        yield from (folder / name for name in names if not name.endswith(_NOT_DATA))


def images_among(files: Iterable[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]


def by_name(files: Iterable[Path]) -> dict[str, list[Path]]:
    paths: dict[str, list[Path]] = {}
    for file in files:
        paths.setdefault(file.name, []).append(file)
    return paths


def refuse_unlike_namesakes(first: StrPath, second: StrPath) -> None:
    if not filecmp.cmp(first, second, shallow=False):
        raise InputError(
            f"{first} and {second} differ but share a name, which is what pairs an image with its "
            "labels; rename or remove one"
        )


def start_of(file: str | Path) -> bytes:
    """Enough to tell a file's kind by, with any UTF-16 or byte order mark made plain."""
    try:
        with open(file, "rb") as stream:
            start = stream.read(_START_BYTES)
    except OSError:
        return b""
    return re.sub(rb"\A(\xef\xbb\xbf|\xff\xfe|\xfe\xff)|\0", b"", start)


def is_our_output(file: Path) -> bool:
    return file.name.endswith(SHEET_ENDING) or bool(_OUR_OUTPUT.match(start_of(file)))


def find_dataset(root: Path, expected: str, *tests: Callable[[Path], object]) -> Path:
    """The highest folder at or below `root` that passes a test. Later tests are laxer."""
    for test in tests:
        level = [root]
        for _ in range(SEARCH_DEPTH + 1):
            found = list({folder.resolve(): folder for folder in level if test(folder)}.values())
            if len(found) > 1:
                raise InputError(f"both {found[0]} and {found[1]} look right; give one of them")
            if found:
                return found[0]
            level = [child for folder in level for child in subfolders(folder)]
    raise InputError(f"found no labels in {root}; give the unpacked folder that holds {expected}")


def files_by_stem(folders: Iterable[Path], suffixes: frozenset[str]) -> dict[str, str]:
    """Paths of the files with these suffixes, by name without the suffix."""
    paths: dict[str, str] = {}
    for folder in folders:
        prefix = prefix_of(folder)
        for file in sorted(os.listdir(folder)):
            stem, dot, suffix = file.rpartition(".")
            if file[0] == "." or dot + suffix.lower() not in suffixes or file.endswith(_NOT_DATA):
                continue
            if (first := paths.setdefault(stem, prefix + file)) != prefix + file:
                refuse_unlike_namesakes(first, prefix + file)
    return paths


def text_lines(file: StrPath) -> list[tuple[int, str]]:
    """The lines of a text file, numbered from 1, without empty rows and # comments."""
    lines = numbered_lines(read_limited(file, MAX_TEXT_MIB), file)
    return [(number, line) for number, line in lines if line[0] != "#"]


def numbered_lines(content: bytes, file: StrPath) -> list[tuple[int, str]]:
    """Stripped, and without empty rows. `file` is for the message."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = None
    # UTF-16 with no byte order mark decodes, with a zero beside each letter.
    if text is None or "\0" in text:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8")
    lines = enumerate(map(str.strip, io.StringIO(text, newline=None)), 1)
    return [(number, line) for number, line in lines if line.strip(',;"')]
