import pytest
import timm
import torch
from safetensors.torch import save_file

from mmrsdet.errors import InputError
from mmrsdet.models.timm_backbone import TimmBackbone


def pretrained(name, folder):
    source = timm.create_model(name).eval()
    save_file(source.state_dict(), path := str(folder / "model.safetensors"))
    return source, {"type": "Pretrained", "checkpoint": path}


@pytest.mark.parametrize("name", ["convnext_atto", "resnet10t"])
def test_it_gives_timms_features_and_trains_all_that_is_not_frozen(name, tmp_path):
    source, start = pretrained(name, tmp_path)
    backbone = TimmBackbone(name, out_indices=(1, 2, 3), frozen=["stem"], init_cfg=start).eval()
    backbone.init_weights()
    images = torch.randn(1, 3, 64, 64)
    expected = source.forward_intermediates(images, [1, 2, 3], intermediates_only=True)
    found = backbone(images)
    torch.testing.assert_close(
        found, tuple(norm(stage) for norm, stage in zip(backbone.norms, expected, strict=True))
    )
    sum(level.sum() for level in found).backward()
    for key, parameter in backbone.named_parameters():
        assert (parameter.grad is None) == key.startswith("network.stem")


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_the_maps_have_the_layout_of_the_weights(layout):
    backbone = TimmBackbone("convnext_atto").to(memory_format=layout)
    assert all(
        each.is_contiguous(memory_format=layout) for each in backbone(torch.ones(1, 3, 64, 64))
    )


def test_the_weights_of_another_network_and_an_unknown_name_are_refused(tmp_path):
    with pytest.raises(InputError, match="give this backbone's weights"):
        TimmBackbone("convnext_atto", init_cfg=pretrained("resnet10t", tmp_path)[1]).init_weights()
    with pytest.raises(InputError, match="no model named"):
        TimmBackbone("convnet_atto")
