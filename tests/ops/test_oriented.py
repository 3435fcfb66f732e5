"""Overlap, NMS and losses of oriented boxes, against shapely, torchvision and compiled mmcv."""

import math

import mmcv.ops
import numpy as np
import pytest
import shapely
import torch
import torchvision
from shapely import affinity

from mmrsdet.compat import operators
from mmrsdet.ops import (
    igiou_loss,
    oriented_giou_loss,
    oriented_igiou_loss,
    oriented_iou,
    oriented_iou_loss,
    oriented_nms,
)
from tests.tensors import on_each_device, random_oriented_boxes, value_and_gradients

LOSSES = [oriented_iou_loss, oriented_giou_loss, oriented_igiou_loss]
needs_mmcv = pytest.mark.skipif(operators.are_supplied(), reason="needs a compiled mmcv")


def polygons(boxes):
    upright = [shapely.box(-w / 2, -h / 2, w / 2, h / 2) for _, _, w, h, _ in boxes.tolist()]
    return np.array(
        [
            affinity.translate(affinity.rotate(box, angle, (0, 0), use_radians=True), x, y)
            for box, (x, y, _, _, angle) in zip(upright, boxes.tolist(), strict=True)
        ]
    )


def by_shapely(a, b, mode="iou"):
    a, b = polygons(a)[:, None], polygons(b)
    # Without a grid, GEOS can lose the whole overlap of boxes that share a side to rounding.
    shared = shapely.area(shapely.intersection(a, b, grid_size=1e-12))
    whole = shapely.area(a) + (shapely.area(b) - shared if mode == "iou" else 0)
    return torch.from_numpy(shared / whole)


def boxes_of(kind, seed):
    boxes = random_oriented_boxes(40, 60, seed).double()
    if kind == "thin":
        boxes[:, 3] /= 200
    elif kind == "on a grid":
        # Sides that coincide, corners that touch, and boxes within boxes.
        boxes[:, :4] = (boxes[:, :4] / 10).ceil() * 2
        boxes[:, 4] = (boxes[:, 4] * 2).round() * math.pi / 4
    elif kind == "nearly parallel":
        boxes[:, :4] = (boxes[:, :4] / 10).ceil() * 2
        boxes[:, 4] *= 10.0 ** -(torch.arange(40) % 17)
    return boxes


KINDS = ["any", "thin", "on a grid", "nearly parallel"]


@on_each_device
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mode", ["iou", "iof"])
def test_overlaps_equal_shapelys(device, kind, mode):
    a, b = boxes_of(kind, 0), boxes_of(kind, 1)
    expected = by_shapely(a, b, mode)
    assert (expected > 0).sum() > 40
    found = oriented_iou(a[:30].to(device), b.to(device), mode).cpu()
    torch.testing.assert_close(found, expected[:30], atol=1e-9, rtol=0)
    by_row = oriented_iou(a.to(device), b.to(device), mode, aligned=True).cpu()
    torch.testing.assert_close(by_row, expected.diagonal(), atol=1e-9, rtol=0)


def test_a_square_and_its_eighth_turn_share_an_octagon():
    a, b = torch.tensor([[5.0, 5, 2, 2, 0]]), torch.tensor([[5, 5, 2, 2, math.pi / 4]])
    assert oriented_iou(a, b).item() == pytest.approx(math.sqrt(0.5))
    # The hull, with either's axes, is a square of 8. The octagon has 8 (sqrt 2 - 1).
    giou = math.sqrt(0.5) - (math.sqrt(2) - 1)
    assert oriented_giou_loss(a, b).item() == pytest.approx(1 - giou)
    assert oriented_igiou_loss(a, b).item() == pytest.approx(2 * math.log(2 / (1 + giou)))


@on_each_device
def test_every_box_equals_its_copy_however_thin(device):
    boxes = random_oriented_boxes(500, 20_000).to(device)
    boxes[:100, 3] = 8e-7
    assert (oriented_iou(boxes, boxes, aligned=True) - 1).abs().max() < 1e-6


@on_each_device
@pytest.mark.parametrize("column", range(5))
def test_a_box_that_is_no_box_overlaps_nothing(device, column):
    values = [math.nan, math.inf, -math.inf, *[0, -4] * (column in (2, 3))]
    boxes = torch.tensor([5.0, 5, 4, 4, 0]).repeat(len(values) + 1, 1)
    boxes[1:, column] = torch.tensor(values)
    overlaps = oriented_iou(boxes.to(device), boxes.to(device)).cpu().flatten()
    assert overlaps[0] == 1 and not overlaps[1:].any()
    assert len(oriented_nms(boxes.to(device), torch.ones(len(boxes)).to(device), 0.1)) == len(boxes)


@on_each_device
@pytest.mark.parametrize("counts", [(0, 0), (0, 3), (3, 0)])
def test_no_boxes(device, counts):
    a, b = (random_oriented_boxes(count, 50).to(device, torch.bfloat16) for count in counts)
    assert oriented_iou(a, b).shape == counts and oriented_iou(a, b).dtype == torch.float32
    assert oriented_igiou_loss(a[:0], b[:0]).shape == (0,)
    assert oriented_nms(a[:0], a[:0, 0], 0.1).tolist() == []


def test_wrong_shapes_are_refused():
    boxes = random_oriented_boxes(4, 50)
    with pytest.raises(ValueError, match=r"\(N, 5\), not \(4, 4\)"):
        oriented_iou(boxes, boxes[:, :4])
    with pytest.raises(ValueError, match="4 boxes cannot be paired with 3"):
        oriented_iou(boxes, boxes[:3], aligned=True)
    with pytest.raises(ValueError, match="4 boxes cannot be paired with 5"):
        oriented_nms(boxes, torch.ones(5), 0.1)


def test_angles_turn_against_torchvisions():
    a, b = random_oriented_boxes(30, 60, 0), random_oriented_boxes(30, 60, 1)
    anticlockwise = torch.tensor([1, 1, 1, 1, -180 / math.pi])
    try:
        expected = torchvision.ops.box_iou(a * anticlockwise, b * anticlockwise, fmt="cxcywhr")
    except (TypeError, ValueError):
        pytest.skip("this torchvision has no overlap of rotated boxes")
    torch.testing.assert_close(oriented_iou(a, b), expected, atol=1e-4, rtol=0)


@on_each_device
@pytest.mark.parametrize("threshold", [0, 0.1, 0.5])
@pytest.mark.parametrize("classes", [1, 3])
def test_nms_equals_the_greedy_loop(device, threshold, classes):
    boxes = random_oriented_boxes(60, 50)
    # With ties, of which the first wins.
    scores = torch.randint(20, (60,), generator=torch.Generator().manual_seed(0)) / 20
    labels = torch.arange(60) % classes
    clash = (by_shapely(boxes, boxes) > threshold) & (labels[:, None] == labels)
    expected = []
    for box in sorted(range(60), key=lambda box: -scores[box]):
        if not clash[box, expected].any():
            expected.append(box)
    given = labels.to(device) if classes > 1 else None
    assert oriented_nms(boxes.to(device), scores.to(device), threshold, given).tolist() == expected


@on_each_device
def test_a_suppressed_box_suppresses_nothing(device):
    chain = torch.tensor([[x, 0.0, 3, 1, 0] for x in range(0, 18, 2)], device=device)
    assert oriented_nms(chain, -chain[:, 0], 0.1).tolist() == [0, 2, 4, 6, 8]


@needs_mmcv
def test_overlaps_and_nms_equal_mmcvs():
    boxes, scores = random_oriented_boxes(300, 100), torch.linspace(0, 1, 300)
    for mode in ("iou", "iof"):
        theirs = mmcv.ops.box_iou_rotated(boxes[:100], boxes[100:], mode)
        ours = oriented_iou(boxes[:100], boxes[100:], mode)
        torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)
    assert oriented_nms(boxes, scores, 0.1).equal(mmcv.ops.nms_rotated(boxes, scores, 0.1)[1])


@pytest.mark.parametrize("kind", KINDS)
def test_losses_equal_shapelys(kind):
    a, b = boxes_of(kind, 2), boxes_of(kind, 3)
    b[:, :2] = a[:, :2] + (b[:, :2] - a[:, :2]) / 4
    iou = by_shapely(a, b).diagonal()
    hulls = [
        affinity.rotate(shapely.MultiPolygon(pair), -angle, use_radians=True).envelope.area
        for *pair, angle in zip(polygons(a), polygons(b), b[:, 4].tolist(), strict=True)
    ]
    union = (a[:, 2] * a[:, 3] + b[:, 2] * b[:, 3]) / (1 + iou)
    giou = iou - 1 + union / b.new_tensor(hulls)
    expected = 1 - iou, 1 - giou, 2 * torch.log(2 / (1 + giou))
    torch.testing.assert_close(tuple(loss(a, b) for loss in LOSSES), expected, atol=1e-9, rtol=0)


@pytest.mark.parametrize("loss", LOSSES)
def test_gradients_equal_finite_differences(loss):
    pairs = [random_oriented_boxes(12, 20, seed).double().requires_grad_() for seed in (0, 1)]
    assert torch.autograd.gradcheck(loss, pairs)


def test_at_angle_0_igiou_is_the_upright_one_in_value_and_gradient():
    def upright(*pair):
        return igiou_loss(*(torchvision.ops.box_convert(b, "cxcywh", "xyxy") for b in pair))

    def oriented(*pair):
        return oriented_igiou_loss(*(torch.nn.functional.pad(b, (0, 1)) for b in pair))

    pair = [random_oriented_boxes(200, 40, seed).double()[:, :4] for seed in (0, 1)]
    torch.testing.assert_close(*(value_and_gradients(f, *pair) for f in (oriented, upright)))


@pytest.mark.parametrize("kind", KINDS)
def test_float32_gradients_stay_of_the_size_that_the_sides_allow(kind):
    """Where sides nearly coincide, the overlap divides by their tiny slopes."""
    a, b = boxes_of(kind, 0).float().repeat(40, 1), boxes_of(kind, 0).float()
    a, b = a.requires_grad_(), b.repeat_interleave(40, 0)
    oriented_iou_loss(a, b).sum().backward()
    sides = torch.cat([a[:, 2:4], b[:, 2:4]], 1)
    assert (a.grad[:, :4].abs().amax(1) * sides.amin(1)).max() < 4
    assert (a.grad[:, 4].abs() * sides.amin(1) / sides.amax(1)).max() < 4


HARD_PAIRS = [
    ([50, 50, 20, 10, 0.5], [50, 50, 20, 10, 0.5]),
    ([50, 50, 10, 10, 0], [50, 50, 10, 10, math.pi / 2]),
    ([50, 50, 10, 10, 0], [60, 50, 10, 10, 0]),
    ([50, 50, 40, 8e-7, 1], [50, 50, 40, 8e-7, 1]),
    ([50, 50, 40, 8e-7, 1], [50, 50, 40, 5, -1]),
    ([50, 50, 1000, 0.01, 1], [50, 50, 1000, 0.01, 1.001]),
    ([50, 50, 0, 0, 0], [50, 50, 0, 0, 0]),
    ([50, 50, -5, 3, 0], [50, 50, 5, 3, 1e-7]),
    ([0, 0, 1, 1, 0.3], [60_000, 60_000, 1, 1, -0.7]),
    ([0, 0, 60_000, 60_000, 0.3], [9, 9, 1, 1, 0]),
]


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("loss", LOSSES)
def test_hard_pairs_stay_finite(device, dtype, loss):
    a, b = torch.tensor(HARD_PAIRS).to(device, dtype).unbind(1)
    with torch.autocast(device, torch.bfloat16):
        value, *gradients = value_and_gradients(loss, a, b)
    assert all(each.isfinite().all() for each in (value, *gradients))
    assert value.min() > -1e-6 and value[0] < 1e-6 and gradients[0][0].abs().max() < 1e-6


def test_igiou_pulls_a_distant_box_onto_its_target():
    target = torch.tensor([100.0, 80, 40, 10, 0.6])
    box = torch.tensor([0.0, 0, 20, 15, 0], requires_grad=True)
    for step in range(200):
        (gradient,) = torch.autograd.grad(oriented_igiou_loss(box, target), box)
        box.data -= gradient.sign() * torch.tensor([2, 2, 0.5, 0.5, 0.03]) * (1 - step / 200)
    assert oriented_iou(box[None], target[None]) > 0.95
