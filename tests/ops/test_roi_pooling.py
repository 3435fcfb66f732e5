import math

import mmcv.ops
import pytest
import torch
import torchvision

from mmrsdet.compat import operators
from mmrsdet.ops import Sampling, pool_pyramid
from tests.tensors import on_each_device, random_boxes, random_oriented_boxes, value_and_gradients

SCALES = [1 / 4, 1 / 8]


def pyramid(channels=20):
    torch.manual_seed(0)
    return [torch.randn(2, channels, 24 // step, 30 // step) for step in (1, 2)]


def rois(count=40):
    return torch.column_stack([torch.arange(count) % 2, random_boxes(count, 140) - 25])


def oriented_rois(count=40):
    boxes = random_oriented_boxes(count, 140) - torch.tensor([15, 15, 0, 0, 0])
    return torch.column_stack([torch.arange(count) % 2, boxes])


def test_a_ramp_pools_to_the_centres_of_its_bins():
    ramp = torch.arange(8.0).expand(1, 1, 8, 8)
    pooled = pool_pyramid([ramp], [0.5], torch.tensor([[0.0, 2, 2, 10, 10]]), Sampling((1, 2), 2))
    assert pooled.flatten().tolist() == [1.5, 3.5]


@on_each_device
@pytest.mark.parametrize("ratio", [0, 1, 2, 3])
@pytest.mark.parametrize("aligned", [True, False])
def test_equals_torchvision(device, ratio, aligned):
    feature, boxes = pyramid()[0].to(device), rois().to(device)
    sampling = Sampling((3, 5), ratio, aligned)
    ours = value_and_gradients(lambda x: pool_pyramid([x], [0.25], boxes, sampling), feature)
    theirs = value_and_gradients(
        lambda x: torchvision.ops.roi_align(x, boxes, (3, 5), 0.25, ratio, aligned), feature
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("levels", [None, torch.arange(40) % 3 // 2, torch.zeros(40, dtype=int)])
@pytest.mark.parametrize("rois", [rois, oriented_rois])
def test_the_portable_form_agrees(rois, levels, monkeypatch):
    settings = (SCALES, rois(), Sampling((7, 7), 2), levels)
    ours = value_and_gradients(lambda *x: pool_pyramid(x, *settings), *pyramid())
    monkeypatch.setattr("mmrsdet.ops.dispatch.is_recording", lambda: True)
    theirs = value_and_gradients(lambda *x: pool_pyramid(x, *settings), *pyramid())
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


@on_each_device
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("rois", [rois, oriented_rois])
def test_narrow_features_are_summed_in_float32(device, rois, dtype):
    features = [level.to(device, dtype) for level in pyramid()]
    settings = (SCALES, rois().to(device), Sampling((7, 7), 2))
    narrow = value_and_gradients(lambda *x: pool_pyramid(x, *settings), *features)
    wide = value_and_gradients(
        lambda *x: pool_pyramid([level.float() for level in x], *settings).to(dtype), *features
    )
    torch.testing.assert_close(narrow, wide)


@pytest.mark.parametrize("wild", [float("nan"), float("inf"), -float("inf"), 1e30])
def test_wild_coordinates_read_nothing(wild):
    boxes = torch.tensor([[0, wild, wild, wild, wild], [0, 0, 0, wild, 10]])
    assert not pool_pyramid(pyramid(), SCALES, boxes, Sampling((2, 2), 0)).any()


def test_an_image_outside_the_batch_is_refused():
    with pytest.raises(IndexError, match="batch of 2"):
        pool_pyramid(pyramid(), SCALES, torch.tensor([[2.0, 0, 0, 5, 5]]), Sampling((2, 2)))


@on_each_device
def test_an_oriented_roi_turns_clockwise(device):
    """A quarter turn points its width down the ramp."""
    ramp = torch.arange(8.0, device=device)[:, None].expand(1, 1, 8, 8)
    roi = torch.tensor([[0, 6, 6, 8, 2, math.pi / 2]], device=device)
    pooled = pool_pyramid([ramp], [0.5], roi, Sampling((1, 2), 2))
    assert pooled.flatten().tolist() == pytest.approx([1.5, 3.5])


@on_each_device
@pytest.mark.parametrize("ratio", [1, 2, 3])
@pytest.mark.parametrize("quarters", [0, 1, 2])
def test_at_quarter_turns_an_oriented_roi_equals_torchvision(device, ratio, quarters):
    feature, upright = pyramid()[0].to(device), rois().to(device)
    x, y, *sides = torchvision.ops.box_convert(upright[:, 1:], "xyxy", "cxcywh").unbind(1)
    angle = torch.full_like(x, quarters * math.pi / 2)
    turned = torch.stack([upright[:, 0], x, y, *sides[:: (-1) ** quarters], angle], 1)
    sampling = Sampling((3, 3), ratio)
    ours = value_and_gradients(lambda x: pool_pyramid([x], [0.25], turned, sampling), feature)
    theirs = value_and_gradients(
        lambda x: torchvision.ops.roi_align(x, upright, 3, 0.25, ratio, True).rot90(
            quarters, (2, 3)
        ),
        feature,
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


@pytest.mark.skipif(operators.are_supplied(), reason="needs a compiled mmcv")
@pytest.mark.parametrize("aligned", [True, False])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_an_oriented_roi_equals_mmcvs(aligned, dtype):
    feature, boxes = pyramid()[0].to(dtype), oriented_rois(200)
    layer = mmcv.ops.RoIAlignRotated(7, 0.25, 2, aligned, clockwise=True)
    sampling = Sampling((7, 7), 2, aligned)
    ours = value_and_gradients(lambda x: pool_pyramid([x], [0.25], boxes, sampling), feature)
    theirs = value_and_gradients(lambda x: layer(x.float(), boxes).to(dtype), feature)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=torch.finfo(dtype).eps)


@on_each_device
@pytest.mark.parametrize("wild", [float("nan"), float("inf"), -float("inf")])
def test_wild_oriented_rois_read_nothing(device, wild):
    boxes = torch.tensor([0.0, 40, 40, 20, 10, 1]).repeat(5, 1)
    boxes[:, 1:].fill_diagonal_(wild)
    features = [level.to(device) for level in pyramid()]
    assert not pool_pyramid(features, SCALES, boxes.to(device), Sampling((2, 2), 2)).any()


def test_oriented_rois_need_a_fixed_sampling_ratio():
    with pytest.raises(ValueError, match="fixed sampling_ratio"):
        pool_pyramid(pyramid(), SCALES, oriented_rois(), Sampling((7, 7), 0))
