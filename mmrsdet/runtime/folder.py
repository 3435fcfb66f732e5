"""A model as a folder: weights, a description and a card, as on the Hugging Face hub."""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, read_limited
from mmrsdet.runtime.record import KEY, MOST_MIB, Description, TrainingImages, decode

WEIGHTS, DESCRIPTION, CARD = "model.safetensors", "config.json", "README.md"


def training_images_in(weights: StrPath) -> TrainingImages | None:
    """They lie in the weights' header, so that no copy is without them. None for others' files."""
    try:
        with safe_open(weights, "numpy") as file:
            text = (file.metadata() or {}).get(KEY)
    except SafetensorError as error:
        raise InputError(
            f"{weights} is cut short or is not a checkpoint; fetch it again"
        ) from error
    return None if text is None else decode(text, TrainingImages, weights)


def meta_of(weights: StrPath) -> dict[str, Any] | None:
    """The `meta` that these weights had in their checkpoint."""
    if (seen := training_images_in(weights)) is None:
        return None
    beside = Path(weights).with_name(DESCRIPTION)
    if not beside.is_file():
        raise InputError(f"{weights} needs the {DESCRIPTION} that was exported beside it")
    return decode(read_limited(beside, MOST_MIB), Description, beside).as_meta(seen)
