import pytest
import torch
import torchvision

import mmrsdet.plugin  # noqa: F401  # isort: skip
from mmdet.registry import MODELS

from mmrsdet.models.standardised_deform import StandardisedDeformConv2d


@pytest.mark.parametrize("stride", [1, 2])
def test_equals_torchvision_on_standardised_filters(stride):
    torch.manual_seed(0)
    layer = StandardisedDeformConv2d(4, 6, 3, stride, 1, deform_groups=2).double()
    with torch.no_grad():
        layer.weight.normal_(3, 2)
        layer.conv_offset.weight.normal_(0, 0.2)
    input = torch.randn(2, 4, 9, 11, dtype=torch.float64)
    unit = torch.nn.functional.layer_norm(layer.weight, layer.weight.shape[1:])
    weight = unit * layer.filter_std + layer.filter_mean
    expected = torchvision.ops.deform_conv2d(
        input, layer.conv_offset(input), weight, layer.bias, stride, 1
    )
    actual = layer(input)
    torch.testing.assert_close(actual, expected)
    gradients = [
        torch.autograd.grad(output.square().sum(), list(layer.parameters()))
        for output in (actual, expected)
    ]
    torch.testing.assert_close(*gradients)


def test_its_own_checkpoint_keeps_the_moments_it_started_with():
    trained, loaded = (StandardisedDeformConv2d(4, 6, 3) for _ in range(2))
    before = trained.standardised_weight.detach()
    with torch.no_grad():
        trained.weight.mul_(5).add_(1)
    loaded.load_state_dict(trained.state_dict())
    torch.testing.assert_close(loaded.standardised_weight, before, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("depth", "layers"), [(18, 4), (50, 9)])
def test_pretrained_weights_compute_what_they_did(tmp_path, depth, layers):
    plain = MODELS.build(
        dict(type="ResNet", depth=depth, base_channels=8, zero_init_residual=False)
    )
    plain.init_weights()
    with torch.no_grad():
        plain.layer3[0].conv2.weight[0] = 0
    torch.save(plain.state_dict(), tmp_path / "plain.pth")
    deformable = MODELS.build(
        dict(
            type="StandardisedDeformResNet",
            stage_with_dcn=(False, False, True, True),
            depth=depth,
            base_channels=8,
            init_cfg=dict(type="Pretrained", checkpoint=str(tmp_path / "plain.pth")),
        )
    ).to(memory_format=torch.channels_last)
    deformable.init_weights()
    assert sum(isinstance(m, StandardisedDeformConv2d) for m in deformable.modules()) == layers
    plain.eval(), deformable.eval()
    image = torch.randn(1, 3, 64, 96)
    for actual, expected in zip(deformable(image), plain(image), strict=True):
        torch.testing.assert_close(actual, expected, rtol=0, atol=1e-4 * expected.max().item())
