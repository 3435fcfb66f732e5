"""Which of a folder's JSON files hold COCO labels, and for which part."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import msgspec

from mmrsdet.annotations.coco import MAX_JSON_MIB
from mmrsdet.annotations.coco_entries import parse
from mmrsdet.annotations.folders import is_our_output, start_of
from mmrsdet.annotations.splits import part_named_in
from mmrsdet.annotations.stratify import PARTS
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, read_limited

AnnotationFiles = StrPath | Mapping[str, StrPath | Sequence[StrPath]]
WHOLE = "all"


class _Image(msgspec.Struct, gc=False):
    pass


class _Outline(msgspec.Struct):
    images: list[_Image] | int | None = None


def is_coco_truth(file: Path) -> bool:
    """A damaged file counts if it may have been labels, so that reading it names the damage."""
    start = start_of(file).lstrip()
    if start.startswith(b"["):
        return False
    try:
        outline = parse(read_limited(file, MAX_JSON_MIB), _Outline, str(file), "COCO truth")
    except (InputError, OSError):
        has_our_keys = re.search(rb'"(images|annotations|categories|licenses|info)"', start)
        return bool(has_our_keys or part_named_in(file.name))
    return isinstance(outline.images, list) or (outline.images is None and file.stem in PARTS)


def files_given(root: Path, given: AnnotationFiles) -> dict[str, list[Path]]:
    if not isinstance(given, Mapping):
        return {WHOLE: [root / given]}
    if not given.keys() <= set(PARTS):
        raise InputError(f"annotations has the keys {list(given)}; use {', '.join(PARTS)}")
    lists = {part: [v] if isinstance(v, str | PathLike) else v for part, v in given.items()}
    return {part: [root / file for file in lists[part]] for part in PARTS if part in given}


def files_found(root: Path, labels: Sequence[Path]) -> dict[str, list[Path]]:
    """Our own exports count as labels only where there are no others."""
    found = [path for path in labels if not is_our_output(path)] or list(labels)
    found = [path for path in found if path.name.startswith("instances")] or found
    if len(found) == 1:
        return {WHOLE: found}
    if not found:
        raise InputError(
            f"found no COCO labels in {root}; give the folder that holds a JSON file with images, "
            "categories and annotations"
        )
    names = [path.relative_to(root).as_posix() for path in found]
    parts = list(map(part_named_in, names))
    counts = Counter(filter(None, parts))
    if len(counts) < 2 or max(counts.values()) > 1:
        raise InputError(
            f"cannot tell which JSON files in {root} hold the labels (found: "
            f"{', '.join(names[:8])}); name them train.json, val.json and test.json, or set "
            "annotations='FILE' or annotations=dict(train='FILE', val='FILE') in the config"
        )
    return {part: [found[parts.index(part)]] for part in PARTS if part in counts}
