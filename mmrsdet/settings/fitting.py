"""Fit a config's model to the data that it is to learn, or to the weights that it is to hold."""

from typing import Any

from mmengine.config import Config

from mmrsdet.errors import InputError
from mmrsdet.settings.bands import fit_band_count
from mmrsdet.settings.image_backend import read_as_trained
from mmrsdet.settings.meaning import refuse_other_meaning
from mmrsdet.settings.tree import sections


def fit_class_count(config: Config, classes: list[str], source: str) -> None:
    """Fill in the class count if the config says `num_classes = "auto"`, or else check it."""
    automatic = config.get("num_classes") == "auto"
    heads = {key: part for key, part in config.model.items() if key != "rpn_head"}
    for section in sections(heads):
        if "num_classes" not in section or "Semantic" in str(section.get("type")):
            continue
        if automatic:
            section["num_classes"] = len(classes)
        elif section["num_classes"] != len(classes):
            raise InputError(
                f"{section.get('type')} has num_classes={section['num_classes']}, but {source} "
                f'has {len(classes)} classes; correct it, or put num_classes = "auto" at the top '
                "level of the config"
            )


def dataset_meta_of(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """What the checkpoint knows of its training data, under MMDetection 3's names."""
    meta = checkpoint.get("meta") or {}
    known = {key.lower(): value for key, value in (meta.get("dataset_meta") or {}).items()}
    return {"classes": meta["CLASSES"]} | known if meta.get("CLASSES") else known


def fit_to_checkpoint(config: Config, checkpoint: dict[str, Any], source: str) -> None:
    """Size the heads for the weights, and refuse settings under which they would be misread.

    A checkpoint that names no classes is given the config's `default_classes`, if it has them.
    """
    if config.get("default_classes") and not dataset_meta_of(checkpoint).get("classes"):
        weights = checkpoint.get("state_dict", dict(checkpoint))
        meta = (checkpoint.get("meta") or {}) | {"CLASSES": tuple(config.default_classes)}
        checkpoint.update(state_dict=weights, meta=meta)
    if classes := dataset_meta_of(checkpoint).get("classes"):
        fit_class_count(config, classes, source)
    fit_band_count(config, dataset_meta_of(checkpoint))
    refuse_other_meaning(config.model, checkpoint, source)
    read_as_trained(config, dataset_meta_of(checkpoint))
