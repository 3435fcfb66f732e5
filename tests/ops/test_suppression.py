import math

import pytest
import torch
import torchvision

from mmrsdet.compat import operators
from mmrsdet.ops import nms, soft_nms
from mmrsdet.ops.suppression import SOFT_METHODS, nms_by_group
from tests.tensors import on_each_device, random_boxes


def scored_boxes(count, seed, device="cpu"):
    torch.manual_seed(seed)
    return random_boxes(count, 100, seed).to(device), torch.rand(count).to(device)


@on_each_device
@pytest.mark.parametrize("count", [0, 1, 500])
@pytest.mark.parametrize("threshold", [0.0, 0.5, 0.7])
def test_equals_torchvision(device, count, threshold):
    boxes, scores = scored_boxes(count, count, device)
    assert nms(boxes, scores, threshold).equal(torchvision.ops.nms(boxes, scores, threshold))
    groups = torch.arange(count, device=device) % 3
    expected = torchvision.ops.batched_nms(boxes, scores, groups, threshold)
    assert nms_by_group(boxes, scores, groups, threshold).equal(expected)


@on_each_device
@pytest.mark.parametrize(
    ("method", "second"), [("naive", []), ("linear", [0.16]), ("gaussian", [0.8 * math.exp(-1.28)])]
)
def test_soft_nms_by_hand(device, method, second):
    boxes = torch.tensor([[0.0, 0, 10, 10], [0, 0, 10, 8], [20, 20, 30, 30]], device=device)
    kept, scores = soft_nms(boxes, boxes.new_tensor([0.9, 0.8, 0.7]), 0.5, 0.5, 0.01, method)
    assert kept.tolist() == [0, 2, 1][: 2 + len(second)]
    assert scores.tolist() == pytest.approx([0.9, 0.7, *second])


@pytest.mark.skipif(operators.are_supplied(), reason="needs a compiled mmcv")
@pytest.mark.parametrize("method", SOFT_METHODS)
def test_soft_nms_equals_compiled_mmcv(method):
    import mmcv.ops

    arguments = (*scored_boxes(300, 0), 0.3, 0.5, 0.05, method)
    detections, kept = mmcv.ops.soft_nms(*arguments)
    torch.testing.assert_close(soft_nms(*arguments), (kept, detections[:, 4]))
