"""The model that a checkpoint of mmrotate's was trained as, in the terms of our configs."""

from contextlib import suppress
from typing import Any

from mmrsdet.settings.stored import NOT_PLAIN, plain_settings, stored_text
from mmrsdet.settings.tree import sections, type_name

# What ours always do. mmrotate's parts can be set to do otherwise.
CONVENTIONS: dict[str, dict[str, Any]] = {
    "MidpointCoder": {"angle_version": "le90"},
    "OrientedDeltaCoder": {
        "angle_version": "le90",
        "edge_swap": True,
        "proj_xy": True,
        "norm_factor": None,
    },
    "RoIAlign": {"clockwise": True},
}
_DELTAS = {"angle_version": "oc", "edge_swap": False, "proj_xy": False}
# Each of its types: ours, and its own defaults where they differ from ours.
_PARTS: dict[str, tuple[str, dict[str, Any]]] = {
    "MidpointOffsetCoder": ("MidpointCoder", {"angle_version": "oc"}),
    "DeltaXYWHTRBBoxCoder": ("OrientedDeltaCoder", _DELTAS),
    "DeltaXYWHAOBBoxCoder": ("OrientedDeltaCoder", _DELTAS),
    "RotatedSingleRoIExtractor": ("OrientedRoIExtractor", {}),
    "RoIAlignRotated": ("RoIAlign", {"clockwise": False}),
}


def settings_in(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """The config that mmrotate 1.x or 0.x stored, translated. Empty for any other checkpoint."""
    with suppress(*NOT_PLAIN):
        text = stored_text(checkpoint) or (checkpoint.get("meta") or {}).get("config") or ""
        settings = plain_settings(text)
        if any(type_name(part) in _PARTS for part in sections(settings.get("model"))):
            _put_in_our_terms(settings)
            return settings
    return {}


def _put_in_our_terms(settings: dict[str, Any]) -> None:
    model = settings["model"]
    for part in list(sections(model)):
        if "angle_range" in part:
            part["angle_version"] = part.pop("angle_range")
        if type_name(part) in _PARTS:
            ours, defaults = _PARTS[type_name(part)]
            part.update(defaults | part, type=ours)
    # 0.x normalised images in its pipelines.
    for step in sections(settings.get("data")):
        if type_name(step) == "Normalize":
            pixels = {key: step[key] for key in ("mean", "std") if key in step}
            model.setdefault("data_preprocessor", pixels | {"bgr_to_rgb": step.get("to_rgb", True)})
