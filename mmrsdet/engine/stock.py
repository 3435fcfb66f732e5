"""Express one of our configs in mmdet's own types, to compare with or to hand weights over."""

import copy

from mmengine.config import Config

from mmrsdet.errors import InputError
from mmrsdet.settings.tree import sections


def stock_config(config: Config) -> Config:
    """The same network without the fast path; checkpoints load into either.

    Datasets, the metric and IGIoULoss stay, as mmdet has nothing like them. The improved
    Faster R-CNN loses its weight standardisation, so it serves for timing only.
    """
    config = copy.deepcopy(config)
    for section in sections(config.model):
        if section.get("type") == "FastDetector":
            section.pop("precision", None)
            section["type"] = section.pop("architecture")
        elif section.get("type") == "StandardisedDeformResNet":
            section.update(type="ResNet", dcn={"type": "DCN", "fallback_on_stride": False})
        elif section.get("type") == "MultiLevelFusionRoIExtractor":
            fusion = section.pop("fusion", "concat")
            if fusion == "max":
                raise InputError("mmdet has no max fusion; use 'concat' or 'sum'")
            section.update(type="GenericRoIExtractor", aggregation=fusion)
            if fusion == "concat":
                section["out_channels"] *= len(section["featmap_strides"])
    for section in sections(config.get("optim_wrapper")):
        section.pop("fused", None)
    return config
