"""What any mmdet dataset reads, under whatever wrappers."""

from collections.abc import Iterator
from typing import Any


def leaves(dataset: Any) -> list[Any]:
    """The datasets that read files."""
    inner = [dataset.dataset] if hasattr(dataset, "dataset") else getattr(dataset, "datasets", None)
    return [leaf for each in inner for leaf in leaves(each)] if inner else [dataset]


def records(dataset: Any) -> Iterator[dict[str, Any]]:
    """mmdet's record of each image, once however often a wrapper repeats it."""
    for leaf in leaves(dataset):
        if hasattr(leaf, "image_records"):
            yield from leaf.image_records()
        else:
            yield from map(leaf.get_data_info, range(len(leaf)))


def image_paths(dataset: Any) -> list[str]:
    return [record.get("img_path") or "" for record in records(dataset)]


def input_files(dataset: Any) -> set[str]:
    """The files that make up the dataset, which no output may replace."""
    files: set[str] = set()
    for leaf in leaves(dataset):
        if hasattr(leaf, "input_files"):
            files |= leaf.input_files()
            continue
        files.add(getattr(leaf, "ann_file", None) or "")
        for record in records(leaf):
            files.update(record.get(key) or "" for key in ("img_path", "xml_path", "seg_map_path"))
    return files - {""}
