"""Give a detector the kind of box that it predicts, upright or oriented."""

import inspect

from mmdet.registry import DATASETS
from mmengine.config import Config

from mmrsdet.errors import InputError
from mmrsdet.settings.tree import DATALOADERS, datasets_of, own_imports, sections, type_name


def is_oriented(model: dict) -> bool:
    return any(type_name(part) == "OrientedBBoxHead" for part in sections(model))


def fit_box_kind(config: Config) -> None:
    """Datasets that do not say follow the model. A training set that contradicts it is refused."""
    oriented = is_oriented(config.model)
    # What an ensemble or a user's own class predicts is not in the config.
    if not oriented and ("backbone" not in config.model or own_imports(config)):
        return
    for loader in DATALOADERS:
        for dataset in datasets_of(config.get(loader)):
            if (stated := dataset.get("oriented")) is None:
                if _gives_oriented(dataset) not in (None, oriented):
                    dataset["oriented"] = oriented
            elif stated != oriented and loader == "train_dataloader":
                raise InputError(_contradiction(config, oriented))


def _gives_oriented(dataset: dict) -> bool | None:
    """By default. None for a dataset that has no such setting."""
    kind = DATASETS.get(type_name(dataset))
    signatures = (inspect.signature(each.__init__) for each in getattr(kind, "__mro__", ()))
    found = (each.parameters["oriented"] for each in signatures if "oriented" in each.parameters)
    return next((bool(setting.default) for setting in found), None)


def _contradiction(config: Config, oriented: bool) -> str:
    if oriented:
        return (
            f"{config.filename} is a detector of oriented boxes, which upright ones cannot train; "
            "leave out --no-oriented and oriented=False"
        )
    return (
        f"{config.filename} is a detector of upright boxes; leave out --oriented and "
        "oriented=True, or take a config whose name begins with oriented-"
    )
