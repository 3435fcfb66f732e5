import pytest
import torch
import torchvision

from mmrsdet.ops import deform_conv2d
from tests.tensors import on_each_device, value_and_gradients


@on_each_device
@pytest.mark.parametrize("modulated", [False, True])
@pytest.mark.parametrize(
    ("kernel", "stride", "padding", "dilation", "groups", "offset_groups"),
    [((3, 3), 1, 1, 1, 1, 1), ((3, 2), (2, 1), (1, 0), (1, 2), 2, 3), ((1, 1), 2, 0, 1, 3, 2)],
)
def test_equals_torchvision(
    device, modulated, kernel, stride, padding, dilation, groups, offset_groups
):
    torch.manual_seed(0)
    image, weight = torch.randn(2, 36, 9, 11), torch.randn(6, 36 // groups, *kernel)
    size = torch.conv2d(image, weight, None, stride, padding, dilation, groups).shape[2:]
    points = offset_groups * kernel[0] * kernel[1]
    inputs = [image, 3 * torch.randn(2, 2 * points, *size), weight, torch.randn(6)]
    inputs = [x.to(device) for x in inputs + [torch.rand(2, points, *size)] * modulated]
    ours, theirs = (
        value_and_gradients(
            lambda *x, op=op: op(*x[:4], stride, padding, dilation, *x[4:]), *inputs
        )
        for op in (deform_conv2d, torchvision.ops.deform_conv2d)
    )
    torch.testing.assert_close(ours, theirs, atol=5e-4, rtol=1e-4)


def test_positions_are_not_rounded_to_bfloat16():
    # At x = 700, bfloat16 steps by 4 pixels.
    image = (torch.arange(704) % 2).expand(1, 1, 1, 704).bfloat16()
    offset = torch.tensor([0, 0.25]).view(1, 2, 1, 1).expand(1, 2, 1, 704).bfloat16()
    output = deform_conv2d(image, offset, torch.ones(1, 1, 1, 1))
    assert output[0, 0, 0, 700:702].tolist() == [0.25, 0.75]


def test_offsets_of_the_wrong_size_are_refused():
    with pytest.raises(ValueError, match="offsets"):
        deform_conv2d(torch.ones(1, 1, 5, 5), torch.ones(1, 18, 5, 5), torch.ones(1, 1, 3, 3))
