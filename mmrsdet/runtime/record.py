"""What an exported model says about itself, as versioned JSON."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec

from mmrsdet.annotations.coco import MAX_CATEGORIES
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, refuse_larger

FORMAT_VERSION = 1
# Of the metadata, in an ONNX file and in a safetensors file.
KEY = "mmrsdet"
MOST_MIB = 100
# The `data_root` in an exported config, as the real one is its author's own business.
UNKNOWN_ROOT = "DATA_ROOT"
# mmcv tells tuples from lists, and JSON does not.
_TUPLE = "tuple"

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Factor = Annotated[float, msgspec.Meta(ge=1 / 256, le=16)]
Side = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
_Metres = Annotated[float, msgspec.Meta(gt=0, le=1e7)]


class Versioned(msgspec.Struct, kw_only=True):
    format_version: int


class TrainingImages(Versioned):
    """The fields of `Seen`, under their names in a checkpoint."""

    training_pictures: list[str]
    training_images: list[str]


class DatasetMeta(msgspec.Struct, omit_defaults=True):
    """The entries of a checkpoint's `dataset_meta` that bear on its detections."""

    classes: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=MAX_CATEGORIES)]
    pixels: dict[str, Any] | None = None
    gsd: tuple[_Metres, _Metres] | None = None
    window: tuple[Side, Side] | None = None
    image_size: tuple[Side, Side] | None = None
    # A class with no hit in validation may have one above 1.
    score_thresholds: list[float] | None = None

    def __post_init__(self) -> None:
        if self.score_thresholds and len(self.score_thresholds) != len(self.classes):
            raise ValueError("each class needs one of the score_thresholds")

    def as_dict(self) -> dict[str, Any]:
        return {key: value for key, value in msgspec.structs.asdict(self).items() if value}


class Description(Versioned):
    dataset_meta: DatasetMeta
    # Parts of the config, through `with_marked_tuples`.
    settings: dict[str, Any]

    def as_meta(self, seen: TrainingImages) -> dict[str, Any]:
        """The `meta` of a checkpoint. Its config is text, which is read but never run."""
        lines = (f"{name} = {_with_tuples(part)!r}" for name, part in self.settings.items())
        return {
            "cfg": "\n".join(lines),
            "dataset_meta": self.dataset_meta.as_dict(),
            "training_pictures": seen.training_pictures,
            "training_images": seen.training_images,
        }


Record = TypeVar("Record", bound=Versioned)


def decode(text: str | bytes, kind: type[Record], source: StrPath) -> Record:
    refuse_larger(f"the description in {source}", len(text), MOST_MIB, "is it the right file?")
    try:
        # Editors on Windows add a byte-order mark.
        text = text.decode("utf-8-sig") if isinstance(text, bytes) else text
        if msgspec.json.decode(text, type=Versioned).format_version > FORMAT_VERSION:
            raise InputError(f"{source} was written by a newer mmrsdet; upgrade to read it")
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"the description in {source} is damaged ({error}); fetch or export the model again"
        ) from error


def with_marked_tuples(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: with_marked_tuples(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = list(map(with_marked_tuples, value))
        return {_TUPLE: items} if isinstance(value, tuple) else items
    return value


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        plain = {key: _with_tuples(item) for key, item in value.items()}
        is_tuple = list(plain) == [_TUPLE] and isinstance(plain[_TUPLE], list)
        return tuple(plain[_TUPLE]) if is_tuple else plain
    return list(map(_with_tuples, value)) if isinstance(value, list) else value
