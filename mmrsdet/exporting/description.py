"""What an export keeps of a model's config and training, with nothing of the machine it was on."""

import copy
import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

import msgspec

from mmrsdet.errors import InputError
from mmrsdet.imagery.identity import Seen
from mmrsdet.imagery.identity.picture import Picture
from mmrsdet.runtime.record import (
    FORMAT_VERSION,
    UNKNOWN_ROOT,
    DatasetMeta,
    Description,
    TrainingImages,
    with_marked_tuples,
)
from mmrsdet.settings.tree import datasets_of, sections

_ABSOLUTE = re.compile(r"~|[/\\]|[A-Za-z]:[/\\]|\.\.[/\\]|\w+://")
# Where mmengine is told of storage, perhaps with its credentials.
_STORAGE = ("backend_args", "file_client_args")


def describe(detector: Any, parts: Sequence[str], source: str) -> Description:
    """`detector` is from `trained_detector`, and `parts` are names in its config."""
    if not detector.dataset_meta.get("classes"):
        raise InputError(f"{source} does not name its classes; use a checkpoint saved by training")
    config = detector.cfg.to_dict()
    settings = {name: copy.deepcopy(config[name]) for name in parts if config.get(name)}
    for section in sections(settings):
        for key in _STORAGE:
            section.pop(key, None)
    for name in settings.keys() - {"model"}:
        _hide_roots(datasets_of(settings[name]))
    return Description(
        format_version=FORMAT_VERSION,
        dataset_meta=msgspec.convert(detector.dataset_meta, DatasetMeta),
        settings=with_marked_tuples(_plain(settings, "config", source)),
    )


def training_images(detector: Any) -> TrainingImages:
    seen = detector.training_images
    return TrainingImages(
        sorted(seen.pictures), sorted(seen.label_digests), format_version=FORMAT_VERSION
    )


def without_places(seen: Seen) -> Seen:
    """The pictures are then known again by their looks, but not by their ground."""
    pictures = map(Picture.from_text, seen.pictures)
    unplaced = (msgspec.structs.replace(picture, footprint=None) for picture in pictures)
    return Seen(map(Picture.as_text, unplaced), seen.label_digests)


def _hide_roots(datasets: list[dict]) -> None:
    """Different roots stay different, so that --data-root is not taken for all of them."""
    roots = list(dict.fromkeys(dataset.get("data_root") for dataset in datasets))
    for dataset in datasets:
        root = dataset.get("data_root")
        inside = os.path.join(os.path.abspath(root), "") if root else ""
        for section in sections(dataset):
            texts = {key: text for key, text in section.items() if isinstance(text, str)}
            section.update({key: text.removeprefix(inside) for key, text in texts.items()})
        dataset["data_root"] = UNKNOWN_ROOT + str(roots.index(root) or "")


def _plain(value: Any, key: str, source: str) -> Any:
    """Of a path outside the data's folder, only the last name is kept."""
    if isinstance(value, Mapping) and all(isinstance(inner, str) for inner in value):
        return {inner: _plain(item, inner, source) for inner, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_plain(item, key, source) for item in value)
    if isinstance(value, str | os.PathLike):
        text = os.fspath(value)
        return PureWindowsPath(text).name if _ABSOLUTE.match(text) and key != "classes" else text
    if value is None or (isinstance(value, int | float) and math.isfinite(value)):
        return value
    raise InputError(
        f"the config of {source} has {key}={str(value)[:80]}, which JSON cannot hold; name classes "
        "by strings, and give finite numbers"
    )
