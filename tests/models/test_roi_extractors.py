import pytest
import torch

from mmrsdet.compat import operators
from mmrsdet.errors import InputError
from mmrsdet.models.roi_extractors import GatheringRoIExtractor, MultiLevelFusionRoIExtractor
from tests.tensors import on_each_device, random_boxes, value_and_gradients

STRIDES = [4, 8, 16, 32]
ROIS = {
    "several images": torch.column_stack(
        [torch.arange(30) % 2, random_boxes(30, 200, largest=500)]
    ),
    "none": torch.zeros(0, 5),
    "outside": torch.tensor([[0.0, -300, -300, -100, -90], [1, -20, 100, 400, 300]]),
    "no area": torch.tensor([[0.0, 30, 30, 30, 30], [1, 10, 20, 10, 90]]),
}


def layer(ratio, **more):
    return dict(type="RoIAlign", output_size=7, sampling_ratio=ratio, **more)


def oracle(kind, ratio, **settings):
    """mmdet's extractor, on compiled mmcv or else on torchvision: never on our operator."""
    import mmdet.models

    roi_layer = layer(ratio, use_torchvision=operators.are_supplied())
    return getattr(mmdet.models, kind)(roi_layer=roi_layer, featmap_strides=STRIDES, **settings)


def assert_same(ours, theirs, rois, device="cpu", **options):
    torch.manual_seed(0)
    features = [torch.randn(2, 6, 256 // s, 320 // s, device=device) for s in STRIDES]
    found, expected = (
        value_and_gradients(lambda *x, e=e: e(x, rois.to(device), **options), *features)
        for e in (ours, theirs)
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


@on_each_device
@pytest.mark.parametrize("case", ROIS)
@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize(("fusion", "channels"), [("concat", 24), ("sum", 6)])
def test_fusion_equals_mmdets_generic_extractor(device, case, ratio, fusion, channels):
    theirs = oracle("GenericRoIExtractor", ratio, aggregation=fusion, out_channels=channels)
    ours = MultiLevelFusionRoIExtractor(layer(ratio), 6, STRIDES, fusion)
    assert_same(ours, theirs, ROIS[case], device)


def test_max_fusion_keeps_the_strongest_level():
    features = [
        torch.full((1, 1, 64 // s, 64 // s), v)
        for s, v in zip(STRIDES, [1.0, 5, 2, 3], strict=True)
    ]
    extractor = MultiLevelFusionRoIExtractor(layer(2), 1, STRIDES, "max")
    pooled = extractor(features, torch.tensor([[0.0, 8, 8, 40, 40]]))
    torch.testing.assert_close(pooled, torch.full((1, 1, 7, 7), 5.0))


@on_each_device
@pytest.mark.parametrize("case", ROIS)
def test_single_level_pooling_equals_mmdets(device, case):
    theirs = oracle("SingleRoIExtractor", 2, out_channels=6)
    ours = GatheringRoIExtractor(layer(2), 6, STRIDES)
    assert_same(ours, theirs, ROIS[case], device, roi_scale_factor=1.3)


def test_the_width_of_all_levels_is_refused_as_out_channels():
    extractor = MultiLevelFusionRoIExtractor(layer(2), 24, STRIDES)
    with pytest.raises(InputError, match="width of one level"):
        extractor([torch.zeros(1, 6, 4, 4)] * 4, ROIS["none"])
