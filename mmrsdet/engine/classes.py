"""Match a model's classes with those of the data that it is tested on."""

from collections.abc import Sequence

from mmengine.config import Config

from mmrsdet.annotations.coco import catalogue
from mmrsdet.annotations.matching_classes import labels_in
from mmrsdet.engine.config import giou_metrics_of
from mmrsdet.errors import InputError
from mmrsdet.settings.tree import sections, type_name


def match_classes(config: Config, trained: Sequence[str], tested: Sequence[str]) -> None:
    """Our metric goes by name. mmdet's metrics and pictures go by position."""
    if list(trained) == list(tested):
        return
    labels = labels_in(catalogue([], range(1, len(tested) + 1), tested), trained, "the dataset")
    for metric in giou_metrics_of(config):
        metric["model_classes"] = list(trained)
    metrics = set(map(type_name, sections(config.get("test_evaluator"))))
    draws = any(hook.get("draw") for hook in sections(config.get("default_hooks")))
    if (draws or metrics - {"GIoUMetric", ""}) and labels.tolist() != list(range(len(tested))):
        raise InputError(
            f"the model was trained on the classes {list(trained)}, but the dataset has "
            f"{list(tested)}, and mmdet's metrics and pictures need the same order; give the "
            "dataset metainfo=dict(classes=[...]) in the model's order"
        )
