"""RoI extractors on `mmrsdet.ops.pool_pyramid`."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmcv.ops import RoIAlign
from mmdet.models import BaseRoIExtractor, SingleRoIExtractor
from mmdet.registry import MODELS
from torch import Tensor

from mmrsdet.errors import InputError
from mmrsdet.ops import Sampling, pool_pyramid

FUSIONS = ("concat", "sum", "max")


def uses_average_roi_align(extractor: BaseRoIExtractor) -> bool:
    layer = extractor.roi_layers[0]
    return type(layer) is RoIAlign and layer.pool_mode == "avg"


def _require_roi_align(extractor: BaseRoIExtractor) -> None:
    if not uses_average_roi_align(extractor):
        raise InputError(f"{type(extractor).__name__} needs roi_layer=dict(type='RoIAlign', ...)")


def _pool(
    extractor: BaseRoIExtractor,
    feats: Sequence[Tensor],
    rois: Tensor,
    roi_scale_factor: float | None,
    levels: Tensor | None = None,
) -> Tensor:
    if roi_scale_factor is not None and rois.shape[1] == 6:
        rois = torch.cat([rois[:, :3], rois[:, 3:5] * roi_scale_factor, rois[:, 5:]], 1)
    elif roi_scale_factor is not None:
        rois = extractor.roi_rescale(rois, roi_scale_factor)
    layers = extractor.roi_layers[: len(feats)]
    sampling = Sampling(layers[0].output_size, layers[0].sampling_ratio, layers[0].aligned)
    scales = [layer.spatial_scale for layer in layers]
    return pool_pyramid(feats[: len(layers)], scales, rois, sampling, levels)


@MODELS.register_module()
class MultiLevelFusionRoIExtractor(BaseRoIExtractor):
    """Pool each RoI from every level and fuse the results (Qian et al., 2020, Eq. 3).

    `out_channels` is the width of one level. `fusion="concat"` gives (R, levels * C, h, w),
    finest level first; `"sum"` and `"max"` give (R, C, h, w). RoIs are upright or oriented.
    """

    def __init__(
        self,
        roi_layer: dict,
        out_channels: int,
        featmap_strides: list[int],
        fusion: str = "concat",
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(roi_layer, out_channels, featmap_strides, init_cfg)
        if fusion not in FUSIONS:
            raise InputError(f"fusion={fusion!r} is unknown; choose from {', '.join(FUSIONS)}")
        _require_roi_align(self)
        self.fusion = fusion

    def forward(
        self, feats: Sequence[Tensor], rois: Tensor, roi_scale_factor: float | None = None
    ) -> Tensor:
        widths = [feat.shape[1] for feat in feats[: self.num_inputs]]
        if widths != [self.out_channels] * self.num_inputs:
            raise InputError(
                f"the extractor expects {self.num_inputs} levels of {self.out_channels} channels "
                f"and the neck gives {widths}; out_channels is the width of one level"
            )
        pooled = _pool(self, feats, rois, roi_scale_factor)
        if self.fusion == "concat":
            return pooled
        # Not unflatten, after which the ONNX exporter takes the number of RoIs for fixed.
        by_level = pooled.reshape(-1, self.num_inputs, self.out_channels, *pooled.shape[2:])
        return by_level.sum(1) if self.fusion == "sum" else by_level.amax(1)


class GatheringRoIExtractor(SingleRoIExtractor):
    """mmdet's one level an RoI. Its own forward would round the RoIs to the features' type."""

    def forward(
        self, feats: Sequence[Tensor], rois: Tensor, roi_scale_factor: float | None = None
    ) -> Tensor:
        return _pool(self, feats, rois, roi_scale_factor, self.map_roi_levels(rois, len(feats)))


@MODELS.register_module()
class OrientedRoIExtractor(GatheringRoIExtractor):
    """One level for each oriented RoI (R, 6: image, centre, width, height, radians)."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        _require_roi_align(self)

    def map_roi_levels(self, rois: Tensor, num_levels: int) -> Tensor:
        # mmdet's rule goes by area, so each counts as an upright box of its size at the origin.
        return super().map_roi_levels(F.pad(rois[:, 3:5], (3, 0)), num_levels)
