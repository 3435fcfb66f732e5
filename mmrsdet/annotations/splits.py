"""Split names, protocols and users' lists of images."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from mmrsdet.annotations.folders import files_by_stem, text_lines
from mmrsdet.errors import InputError
from mmrsdet.imagery.sources import IMAGE_SUFFIXES

SPLITS = ("train", "val", "trainval", "test", "all")
PROTOCOLS = ("20-20-60", "50-20-30", "60-20-20")
_SUFFIXES = IMAGE_SUFFIXES | {".xml", ".txt"}
_PADDING = "\"',; \t"
_PART_WORDS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def protocol_shares(protocol: str) -> list[int]:
    """The percentages of train, val and test."""
    if protocol not in PROTOCOLS:
        raise InputError(f"no protocol {protocol!r}; give one of {', '.join(PROTOCOLS)}")
    return [int(share) for share in protocol.split("-")]


@lru_cache(maxsize=4096)
def part_named_in(path: str) -> str | None:
    """The part that a path such as valid/a.json or instances_train2017.json names, if only one."""
    words = re.findall("[a-z]+", path.lower())
    parts = {_PART_WORDS[word] for word in words if word in _PART_WORDS}
    return parts.pop() if len(parts) == 1 else None


def split_lists(folder: Path) -> dict[str, Path]:
    """Those of train.txt, val.txt (or valid.txt), test.txt and trainval.txt that it holds."""
    texts = files_by_stem([folder], frozenset({".txt"}))
    files = {stem.lower(): file for stem, file in texts.items()}
    names = {"validation": "val", "valid": "val"} | {name: name for name in SPLITS if name != "all"}
    return {split: Path(files[name]) for name, split in names.items() if name in files}


def read_list(file: Path, known: Collection[str], allow_absent: bool = False) -> list[str]:
    """The images in a file with a name, file name or path on each line.

    `allow_absent` keeps numbers that are not `known`, for lists of a partly copied dataset.
    """
    lines = text_lines(file)
    if all(line in known for _, line in lines):
        return list(dict.fromkeys(line for _, line in lines))
    by_key = defaultdict(list)
    for name in known:
        by_key[_key(name)].append(name)
    names = []
    for number, line in lines:
        key = _key(line)
        matches = [line] if line in known else by_key.get(key, [])
        if len(matches) > 1:
            path = "/" + line.strip(_PADDING).replace("\\", "/")
            matches = [name for name in matches if path.endswith(f"/{name}")] or matches
        if not matches and allow_absent and key.isdecimal():
            matches = [line]
        if key and len(matches) != 1:
            problem = (
                f"could be {' or '.join(sorted(matches)[:2])}"
                if matches
                else "is no image of the dataset"
            )
            raise InputError(
                f"{file}, line {number}: {line[:80]!r} {problem}; "
                "write one image name on each line, with no heading"
            )
        names += matches
    return list(dict.fromkeys(names))


def _key(name: str) -> str:
    """A name without its folder, suffix or leading zeros, which spreadsheets strip."""
    file = name.strip(_PADDING).replace("\\", "/").rpartition("/")[2].casefold()
    stem, dot, suffix = file.rpartition(".")
    if dot + suffix in _SUFFIXES:
        file = stem
    return (file.lstrip("0") or "0") if file.isdecimal() else file
