"""A widened network starts as the three-band one, and then learns from its further bands."""

import pytest
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.registry import init_default_scope

import mmrsdet.models.bands  # noqa: F401
from mmrsdet.errors import InputError

BACKBONES = [
    dict(type="ResNet", depth=18, base_channels=8, frozen_stages=1),
    dict(type="TimmBackbone", name="convnext_atto", frozen=["stem"]),
]


def build(settings):
    init_default_scope("mmdet")
    return MODELS.build(settings)


@pytest.mark.parametrize("settings", BACKBONES, ids=["resnet", "timm"])
def test_pretrained_weights_give_the_same_features(tmp_path, settings):
    narrow = build(settings)
    narrow.train()
    torch.save(getattr(narrow, "network", narrow).state_dict(), tmp_path / "start.pth")
    start = dict(type="Pretrained", checkpoint=str(tmp_path / "start.pth"))
    settings = settings | dict(type="BandsBackbone", architecture=settings["type"], bands=5)
    pretrained, loaded = build(settings | dict(init_cfg=start)), build(settings)
    pretrained.init_weights()
    loaded.load_state_dict(narrow.state_dict())
    images = torch.randn(1, 5, 32, 32)
    for wide in (pretrained, loaded):
        wide.train()
        features = wide(images)
        torch.testing.assert_close(features, narrow(images[:, :3]), atol=1e-4, rtol=1e-4)
        features[0].square().mul(torch.rand_like(features[0])).sum().backward()
        assert next(wide.parameters()).grad[:, 3:].abs().min() > 0


def test_further_bands_are_kept_and_normalised():
    colours = dict(mean=[10.0, 20, 30], std=[1.0, 2, 3], bgr_to_rgb=True)
    preprocessor = build(dict(type="BandsPreprocessor", bands=4, **colours))
    image = torch.tensor([33, 24, 13, 28], dtype=torch.uint8).view(4, 1, 1)
    result = preprocessor(dict(inputs=[image], data_samples=[DetDataSample()]))
    assert result["inputs"].flatten().tolist() == [3, 2, 1, 4]
    with pytest.raises(InputError, match="takes 4 bands, and was given 3"):
        preprocessor(dict(inputs=[image[:3]]))


def test_a_backbone_that_cannot_be_widened():
    with pytest.raises(InputError, match="CSPDarknet does not begin"):
        build(dict(type="BandsBackbone", architecture="CSPDarknet", widen_factor=0.125, bands=4))
