"""Split names, protocols and users' lists of images."""

from collections.abc import Collection
from pathlib import Path

from mmrsdet.annotations.folders import IMAGE_SUFFIXES, text_lines
from mmrsdet.errors import InputError

SPLITS = ("train", "val", "trainval", "test", "all")
PROTOCOLS = ("20-20-60", "50-20-30", "60-20-20")
_SUFFIXES = IMAGE_SUFFIXES | {".xml", ".txt"}


def protocol_shares(protocol: str) -> list[int]:
    """The percentages of train, val and test."""
    if protocol not in PROTOCOLS:
        raise InputError(f"no protocol {protocol!r}; give one of {', '.join(PROTOCOLS)}")
    return [int(share) for share in protocol.split("-")]


def read_list(file: Path, known: Collection[str], allow_unknown: bool = False) -> list[str]:
    """The image names in a file with one name, file name or path on each line."""
    # Spreadsheets turn 00123 into 123.
    by_number: dict[str, list[str]] = {}
    for name in filter(str.isdecimal, known):
        by_number.setdefault(name.lstrip("0"), []).append(name)
    names = []
    for number, line in text_lines(file):
        name = line if line in known else _image_name(line)
        if name not in known and len(padded := by_number.get(name.lstrip("0"), [])) == 1:
            name = padded[0]
        if name and name not in known and not (allow_unknown and name.isdecimal()):
            raise InputError(
                f"{file}, line {number}: the dataset has no image {line[:80]!r}; "
                "write one image name on each line, or remove this one"
            )
        if name:
            names.append(name)
    return list(dict.fromkeys(names))


def _image_name(line: str) -> str:
    file = line.strip("\"',; \t").replace("\\", "/").rpartition("/")[2]
    stem, dot, suffix = file.rpartition(".")
    return stem if dot + suffix.lower() in _SUFFIXES else file
