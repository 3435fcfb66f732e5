"""RoI extractors on `mmrsdet.ops.pool_pyramid`."""

from collections.abc import Sequence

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


def _pool(
    extractor: BaseRoIExtractor,
    feats: Sequence[Tensor],
    rois: Tensor,
    roi_scale_factor: float | None,
    levels: Tensor | None = None,
) -> Tensor:
    if roi_scale_factor is not None:
        rois = extractor.roi_rescale(rois, roi_scale_factor)
    layers = extractor.roi_layers[: len(feats)]
    sampling = Sampling(layers[0].output_size, layers[0].sampling_ratio, layers[0].aligned)
    scales = [layer.spatial_scale for layer in layers]
    return pool_pyramid(feats[: len(layers)], scales, rois, sampling, levels)


@MODELS.register_module()
class MultiLevelFusionRoIExtractor(BaseRoIExtractor):
    """Pool each RoI from every level and fuse the results (Qian et al., 2020, Eq. 3).

    `out_channels` is the width of one level. `fusion="concat"` gives (R, levels * C, h, w),
    finest level first; `"sum"` and `"max"` give (R, C, h, w).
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
        if not uses_average_roi_align(self):
            raise InputError("multi-level fusion needs roi_layer=dict(type='RoIAlign', ...)")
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
        by_level = pooled.unflatten(1, (self.num_inputs, self.out_channels))
        return by_level.sum(1) if self.fusion == "sum" else by_level.amax(1)


class GatheringRoIExtractor(SingleRoIExtractor):
    """mmdet's one level an RoI. Its own forward would round the RoIs to the features' type."""

    def forward(
        self, feats: Sequence[Tensor], rois: Tensor, roi_scale_factor: float | None = None
    ) -> Tensor:
        return _pool(self, feats, rois, roi_scale_factor, self.map_roi_levels(rois, len(feats)))
