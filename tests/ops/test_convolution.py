import pytest
import torch
import torch.nn.functional as F

from mmrsdet.ops.convolution import Geometry, fused_conv2d, packed_for
from mmrsdet.ops.folding import scale_filters
from mmrsdet.ops.linear import linear
from tests.tensors import on_each_device, value_and_gradients


@on_each_device
@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("with_residual", [False, True])
@pytest.mark.parametrize("geometry", [Geometry(), Geometry((2, 1), (1, 2), (1, 2), 2)])
@pytest.mark.parametrize("onednn", [True, False])
def test_fused_convolution_equals_its_steps(
    device, relu, with_residual, geometry, onednn, monkeypatch
):
    if not onednn:
        monkeypatch.setattr("mmrsdet.ops.convolution.runs_on_onednn", lambda input: False)
    torch.manual_seed(0)
    inputs = [torch.randn(2, 8, 9, 7), torch.randn(6, 8 // geometry.groups, 3, 3), torch.randn(6)]
    inputs += [torch.randn_like(F.conv2d(*inputs, *geometry))] * with_residual
    inputs = [tensor.to(device) for tensor in inputs]

    def in_steps(x, weight, bias, residual=0):
        output = F.conv2d(x, weight, bias, *geometry) + residual
        return output.relu() if relu else output

    def fused(x, weight, bias, residual=None):
        return fused_conv2d(x, weight, bias, geometry, residual, relu)

    expected = value_and_gradients(in_steps, *inputs)
    torch.testing.assert_close(value_and_gradients(fused, *inputs), expected, atol=1e-4, rtol=1e-4)
    # A weight packed for one size of image serves every other.
    packed = packed_for(torch.zeros(1, 8, 40, 40, device=device), inputs[1], geometry)
    torch.testing.assert_close(
        fused(inputs[0], packed, *inputs[2:]), expected[0], atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("rows", [0, 1, 33])
def test_linear_equals_torch(rows):
    torch.manual_seed(0)
    inputs = torch.randn(rows, 20), torch.randn(7, 20), torch.randn(7)
    torch.testing.assert_close(*(value_and_gradients(op, *inputs) for op in (linear, F.linear)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("kernel", "size"), [((7, 7), (9, 12)), ((3, 5), (6, 5)), ((7, 7), (2, 1))]
)
def test_large_depthwise_gradients_equal_torchs(dtype, kernel, size):
    torch.manual_seed(0)
    geometry = Geometry(padding=(kernel[0] // 2, kernel[1] // 2), groups=20)
    inputs = [torch.randn(shape).to(dtype) for shape in ((2, 20, *size), (20, 1, *kernel), (20,))]
    found = value_and_gradients(lambda *x: fused_conv2d(*x, geometry), *inputs)
    expected = value_and_gradients(
        lambda *x: F.conv2d(*(each.float() for each in x), *geometry).to(dtype), *inputs
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=2 * torch.finfo(dtype).eps)


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("shape", [(5, 7, 3, 3), (4, 9, 1, 1), (6, 1, 7, 7)])
def test_scaled_filters_equal_the_product(device, dtype, layout, shape):
    torch.manual_seed(0)
    inputs = torch.randn(shape).to(device, memory_format=layout), torch.randn(shape[0]).to(device)
    found = value_and_gradients(lambda w, s: scale_filters(w, s, dtype), *inputs)
    expected = value_and_gradients(lambda w, s: (w * s.view(-1, 1, 1, 1)).to(dtype), *inputs)
    torch.testing.assert_close(found, expected)
