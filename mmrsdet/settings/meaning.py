"""The settings that give weights their meaning, although no weight's shape depends on them."""

import inspect
from collections.abc import Iterator
from typing import Any

from mmdet.registry import MODELS, TASK_UTILS

from mmrsdet.errors import InputError
from mmrsdet.settings import mmrotate
from mmrsdet.settings.stored import NOT_PLAIN, plain_settings, stored_text
from mmrsdet.settings.tree import type_name

# fmt: off
_VALUES = {
    # Box coders
    "target_means", "target_stds", "normalizer", "normalize_by_wh", "norm_on_bbox",
    "angle_version", "edge_swap", "proj_xy", "norm_factor",
    # Anchors and points
    "strides", "ratios", "scales", "base_sizes", "octave_base_scale", "scales_per_octave",
    "scale_major", "centers", "center_offset", "min_sizes", "max_sizes", "basesize_ratio_range",
    "offset",
    # Pixels
    "mean", "std", "bgr_to_rgb", "rgb_to_bgr",
    # Which features a layer reads
    "style", "dilations", "out_indices", "start_level", "add_extra_convs", "num_groups",
    "relu_before_extra_convs", "featmap_strides", "finest_scale", "aligned", "pool_mode",
    "clockwise",
    # Scores
    "use_sigmoid",
}
# fmt: on
_TYPED = {"bbox_coder", "anchor_generator", "prior_generator", "roi_layer", "act_cfg"}
_FOR_RUNNING = {"train_cfg", "test_cfg", "init_cfg", "batch_augments"}
# An extractor's argument that says how it combines levels. Ours and mmdet's share their weights.
_FUSIONS = {"MultiLevelFusionRoIExtractor": "fusion", "GenericRoIExtractor": "aggregation"}


def refuse_other_meaning(model: dict, checkpoint: dict[str, Any], source: str) -> None:
    """Compare `model` with the one that the checkpoint was trained as, where it tells."""
    try:
        settings = mmrotate.settings_in(checkpoint) or plain_settings(stored_text(checkpoint) or "")
        trained = dict(_meaning(settings.get("model")))
    except NOT_PLAIN:
        return
    differences = [
        f"{path} = {trained[path]!r}, not {value!r}"
        for path, value in _meaning(model)
        if path in trained and trained[path] != value
    ]
    if differences:
        raise InputError(
            f"{source} does not fit this config: it was trained with {'; '.join(differences[:3])}. "
            "Use the config that it was trained with"
        )


def _meaning(part: Any, path: str = "model") -> Iterator[tuple[str, Any]]:
    if isinstance(part, list | tuple):
        for number, item in enumerate(part):
            yield from _meaning(item, f"{path}.{number}")
    if not isinstance(part, dict):
        return
    kind = type_name(part)
    settings = _defaults(kind) | mmrotate.CONVENTIONS.get(kind, {}) | dict(part)
    if path.rpartition(".")[2] in _TYPED:
        yield f"{path}.type", kind
    if kind in (*_FUSIONS, "SingleRoIExtractor", "OrientedRoIExtractor"):
        yield f"{path}.fusion", settings.get(_FUSIONS.get(kind), "one level")
    for key, value in settings.items():
        if key in _VALUES:
            yield f"{path}.{key}", _as_lists(value)
        elif key not in _FOR_RUNNING:
            yield from _meaning(value, f"{path}.{key}")


def _defaults(kind: str) -> dict[Any, Any]:
    """One config may spell out what the other leaves to the class."""
    if kind == "RoIAlign":
        return {"aligned": True, "pool_mode": "avg"}
    # Not `get`, which would import a name that a stranger's checkpoint gives.
    found = MODELS.module_dict.get(kind) or TASK_UTILS.module_dict.get(kind)
    return {
        name: argument.default
        for ancestor in reversed(getattr(found, "__mro__", ()))
        for name, argument in inspect.signature(ancestor.__init__).parameters.items()
        if argument.default is not argument.empty
    }


def _as_lists(value: Any) -> Any:
    return list(map(_as_lists, value)) if isinstance(value, list | tuple | range) else value
