"""The table of label formats, and which of them a folder is in."""

import inspect
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmrsdet.annotations.folders import all_files, existing_folder, is_our_output
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath

if TYPE_CHECKING:
    from mmrsdet.annotations.source import Reading, Source

# A new format is a module with a `Source`, and a row here. A file belongs to the first format that
# claims it, so the public sets come before the formats that they are written in.
FORMATS = {
    "nwpu": "nwpu.NWPU",
    "dior": "dior.DIOR",
    "rsod": "rsod.RSOD",
    "hrsc": "hrsc.HRSC",
    "ssdd": "ssdd.SSDD",
    "dota": "dota.DOTA",
    "voc": "voc.VOC",
    "cvat": "cvat.CVAT",
    "yolo": "yolo.YOLO",
    "labelme": "labelme.LabelMe",
    "coco": "coco_folder.COCO",
    "gis": "gis.GIS",
}
# Of each suffix in each folder.
_SAMPLES = 50


def source_class(kind: str) -> type["Source"]:
    if kind.lower() not in FORMATS:
        raise InputError(f"no label format {kind!r}; give one of {', '.join(FORMATS)}")
    module, name = FORMATS[kind.lower()].split(".")
    return getattr(import_module(f"{__package__}.{module}"), name)


def open_source(root: StrPath, kind: str | None = None, **options: Any) -> "Source":
    """Open the dataset in the folder `root`, as a `Source` of its format.

    `kind` names the format, such as `"yolo"`; by default it is recognised from the files.
    `options` are the arguments of `Source`, and any that the format adds.
    """
    kind = kind or recognise(root, options)
    for option in options:
        if not _takes(kind, option):
            takers = " and ".join(other for other in FORMATS if _takes(other, option))
            reason = f"is only for {takers}, not {kind}" if takers else "is no option of a dataset"
            raise InputError(f"{option} {reason}; leave it out")
    return source_class(kind)(root, **options)


def read_for_scoring(
    root: StrPath, split: str, oriented: bool, **options: Any
) -> tuple["Source", "Reading"]:
    """The truth for results that are `oriented` or not: of their kind, if the labels allow it."""
    from mmrsdet.annotations.source import OnlyUprightLabels

    try:
        source = open_source(root, oriented=oriented, **options)
        reading = source.read(split)
    except OnlyUprightLabels:
        return read_for_scoring(root, split, False, **options)
    if reading.is_unlabelled:
        raise InputError(f"the {split} images of {root} come without labels; score --split val")
    return source, reading


def recognise(root: StrPath, options: Iterable[str] = ()) -> str:
    """The one format of the label files at or below `root`. An option may settle a doubt."""
    root = existing_folder(root)
    found: dict[str, Path] = {}
    exported: dict[str, Path] = {}
    for kind, file in label_files(_samples(all_files(root))):
        (exported if is_our_output(file) else found).setdefault(kind, file)
    takers = [kind for kind in FORMATS if all(_takes(kind, option) for option in options)]
    if len(takers) == 1 and takers[0] in found | exported:
        return takers[0]
    found = found or exported
    if not found:
        raise InputError(
            f"found no labels in {root} in any of the formats {', '.join(FORMATS)}. Give the "
            "folder that holds them; if this is it, name the format to learn what is amiss"
        )
    if len(found) > 1:
        ways = " or as ".join(f"{kind} ({file.relative_to(root)})" for kind, file in found.items())
        raise InputError(
            f"{root} could be read as {ways}; name the format before the folder, or as "
            f"format={next(iter(found))!r} in a config"
        )
    return next(iter(found))


def label_files(files: Iterable[Path]) -> Iterator[tuple[str, Path]]:
    """Those of `files` that hold labels, each after its format."""
    sources = {kind: source_class(kind) for kind in FORMATS}
    for file in files:
        for kind, source in sources.items():
            if file.name.lower().endswith(source.SUFFIX) and source.claims(file):
                yield kind, file
                break


def _samples(files: Iterable[Path]) -> Iterator[Path]:
    taken: Counter[tuple[Path, str]] = Counter()
    for file in files:
        taken[key := (file.parent, file.suffix)] += 1
        if taken[key] <= _SAMPLES:
            yield file


def _takes(kind: str, option: str) -> bool:
    return any(
        option in inspect.signature(each.__init__).parameters  # type: ignore[misc]
        for each in source_class(kind).__mro__[:-2]
    )
