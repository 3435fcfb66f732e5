import pytest
import torch
import torch.nn.functional as F

from mmrsdet.ops import products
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


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("size", [(1, 1), (1, 2), (2, 1), (2, 2)])
@pytest.mark.parametrize("strides", ["as made", "of a slice"])
def test_packed_weights_serve_the_smallest_maps(dtype, size, strides):
    torch.manual_seed(0)
    geometry, weight = Geometry(padding=(1, 1)), torch.randn(64, 64, 3, 3).div(24).to(dtype)
    maps = torch.randn(1, 64, 2, 2).to(dtype)
    if strides == "of a slice":
        input = maps.to(memory_format=torch.channels_last)[..., : size[0], : size[1]]
    else:
        input = torch.randn(1, 64, *size).to(dtype)
    with torch.no_grad():
        found = fused_conv2d(input, packed_for(maps, weight, geometry), None, geometry, input, True)
    expected = (F.conv2d(input.float(), weight.float(), padding=1) + input).relu()
    torch.testing.assert_close(found.float(), expected, atol=0.05, rtol=0.02)


def assert_layer_equals_torchs(shape, filters, geometry, layout=torch.channels_last):
    inputs = [torch.randn(each).to(memory_format=layout) for each in (shape, filters)]
    inputs.append(torch.randn(filters[0]))
    inputs.append(torch.randn(F.conv2d(*inputs, *geometry).shape))

    def in_float64(x, weight, bias, residual):
        return F.conv2d(x.double(), weight.double(), bias.double(), *geometry) + residual

    # Rounding may carry a sum across 0, where ReLU's gradient jumps.
    clear = in_float64(*inputs).abs() > 0.01
    found = value_and_gradients(
        lambda x, w, b, r: fused_conv2d(x, w, b, geometry, r, relu=True) * clear, *inputs
    )
    expected = value_and_gradients(lambda *x: in_float64(*x).relu().float() * clear, *inputs)
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).norm() <= 1e-5 * theirs.norm()


@pytest.fixture(params=[(4, 6), (6, 8)], ids=["tiles of 4", "tiles of 6"])
def always_winograd(monkeypatch, request):
    monkeypatch.setattr("mmrsdet.ops.winograd._sides", lambda input, weight: request.param)
    monkeypatch.setattr("mmrsdet.ops.convolution._suits_winograd", lambda *layer: True)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    ("shape", "outputs"),
    [
        ((1, 1, 1, 1), 3),
        ((3, 5, 2, 7), 1),
        ((2, 16, 8, 12), 32),
        ((2, 37, 13, 10), 21),
        ((2, 4, 61, 70), 3),  # Several blocks of tiles.
    ],
)
def test_winograd_equals_the_direct_sum(shape, outputs, layout, always_winograd):
    torch.manual_seed(0)
    assert_layer_equals_torchs(shape, (outputs, shape[1], 3, 3), Geometry(padding=(1, 1)), layout)


def test_a_wide_layer_is_right_and_repeatable_on_two_threads():
    torch.manual_seed(0)
    geometry, threads = Geometry(padding=(1, 1)), torch.get_num_threads()
    inputs = torch.randn(1, 128, 55, 57), torch.randn(128, 128, 3, 3)
    torch.set_num_threads(2)
    try:
        assert_layer_equals_torchs(inputs[0].shape, inputs[1].shape, geometry)
        first, second = (
            value_and_gradients(lambda *x: fused_conv2d(*x, None, geometry), *inputs) for _ in "12"
        )
    finally:
        torch.set_num_threads(threads)
    assert all(map(torch.equal, first, second))


def test_winograd_keeps_nan_through_relu(always_winograd):
    input = torch.ones(1, 2, 5, 5)
    input[0, 0, 2, 2] = torch.nan
    output = fused_conv2d(input, torch.ones(1, 2, 3, 3), None, Geometry(padding=(1, 1)), relu=True)
    assert output[0, 0, 2, 2].isnan()


@pytest.mark.parametrize("share", [0, 0.01, 0.1])
def test_winograd_skips_only_tiles_with_no_gradient(share, always_winograd):
    torch.manual_seed(0)
    inputs = torch.randn(3, 5, 22, 19), torch.randn(4, 5, 3, 3)
    read = torch.rand(3, 4, 22, 19) < share / 4
    found = value_and_gradients(
        lambda x, w: fused_conv2d(x, w, None, Geometry(padding=(1, 1))) * read, *inputs
    )
    expected = value_and_gradients(lambda x, w: F.conv2d(x, w, padding=1) * read, *inputs)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("trained", [0, 1])
def test_winograd_gives_either_gradient_alone(trained, always_winograd):
    torch.manual_seed(0)
    inputs = torch.randn(2, 5, 9, 6), torch.randn(4, 5, 3, 3)
    inputs[trained].requires_grad_()
    outputs = fused_conv2d(*inputs, None, Geometry(padding=(1, 1))), F.conv2d(*inputs, padding=1)
    found, expected = (torch.autograd.grad(y.square().mean(), inputs[trained]) for y in outputs)
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("size", [(9, 8), (3, 2)])
@pytest.mark.parametrize("kernel", [(1, 1), (3, 3), (3, 2)])
@pytest.mark.parametrize(
    ("stride", "padding"), [((1, 1), (0, 1)), ((1, 1), (0, 0)), ((2, 3), (0, 0)), ((2, 2), (1, 1))]
)
def test_gradients_by_products_equal_torchs(size, kernel, stride, padding, layout, monkeypatch):
    monkeypatch.setattr("mmrsdet.ops.convolution.HAS_AVX512", False)
    torch.manual_seed(0)
    size = size[0], max(size[1], kernel[1])
    assert_layer_equals_torchs((2, 64, *size), (5, 64, *kernel), Geometry(stride, padding), layout)


@pytest.mark.parametrize("channels", [3, 4, 6])
def test_a_narrow_strided_shortcut_has_its_gradients(channels):
    torch.manual_seed(0)
    assert_layer_equals_torchs((2, channels, 24, 34), (8, channels, 1, 1), Geometry((2, 2)))


@pytest.mark.parametrize("on_onednn", [False, True])
def test_planes_are_multiplied_and_added_as_by_torch(on_onednn, monkeypatch):
    monkeypatch.setattr(products, "HAS_AVX512", on_onednn)
    monkeypatch.setattr(products, "_LEAST_WORK", 0)
    torch.manual_seed(0)
    left, right = torch.randn(3, 7, 5).mT, torch.randn(3, 7, 4)
    out = products.multiply_planes(left, right, torch.full((3, 5, 4), torch.nan))
    torch.testing.assert_close(out, left @ right)
    torch.testing.assert_close(products.multiply_planes(left, right, out, True), 2 * left @ right)


@pytest.mark.parametrize("rows", [0, 1, 33])
def test_linear_equals_torch(rows, monkeypatch):
    monkeypatch.setattr("mmrsdet.ops.linear.HAS_AVX512", True)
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
