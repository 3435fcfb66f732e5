import math

import pytest
import torch

from mmrsdet.models.oriented.boxes import regularised, to_upright
from mmrsdet.models.oriented.coders import MidpointCoder, OrientedDeltaCoder
from mmrsdet.models.oriented.heads import near
from mmrsdet.ops import oriented_iou

MIDPOINTS, DELTAS = MidpointCoder([1, 1, 1, 1, 0.5, 0.5]), OrientedDeltaCoder([0.1] * 5)


def boxes(seed, count=500):
    draws = torch.rand(count, 5, generator=torch.Generator().manual_seed(seed)).double()
    return draws * torch.tensor([200, 200, 100, 100, 20]) + torch.tensor([0, 0, 4, 4, -10])


def test_a_diamonds_corners_are_the_midpoints_and_an_upright_boxs_are_the_ends():
    anchors = torch.tensor([[0.0, 0, 20, 20]] * 2)
    truths = torch.tensor([[10, 10, 200**0.5, 200**0.5, math.pi / 4], [20, 10, 40, 20, 0]])
    expected = torch.tensor([[0, 0, 0, 0, 0, 0], [0.5, 0, math.log(2), 0, 1, 1]])
    torch.testing.assert_close(MIDPOINTS.encode(anchors, truths), expected)


def test_a_box_moves_along_its_own_axes_and_never_turns_by_more_than_45_degrees():
    proposal = torch.tensor([[0, 0, 40, 10, math.pi / 2]])
    truth = torch.tensor([[0, 4, 10, 40, 0.1]])
    torch.testing.assert_close(DELTAS.encode(proposal, truth), torch.tensor([[1.0, 0, 0, 0, 1]]))


@pytest.mark.parametrize(("coder", "start"), [(MIDPOINTS, to_upright), (DELTAS, regularised)])
def test_decoding_undoes_encoding_and_gives_the_regular_form(coder, start):
    priors, truths = start(boxes(0)), boxes(1)
    decoded = coder.decode(priors, coder.encode(priors, truths))
    # The midpoint coder takes a box within a tenth of a pixel of upright as upright.
    overlaps = oriented_iou(decoded, truths, aligned=True)
    assert overlaps.min() > 0.97 and overlaps.quantile(0.05) > 1 - 1e-9
    torch.testing.assert_close(decoded, regularised(decoded))


def test_a_thin_box_keeps_its_shape_at_every_angle_close_to_upright():
    angles = torch.linspace(-0.02, 0.02, 401) + torch.tensor([[0], [math.pi / 2]])
    truths = torch.tensor([50.0, 50, 200, 10, 0]).repeat(802, 1)
    truths[:, 4] = angles.flatten()
    anchors = to_upright(truths)
    decoded = MIDPOINTS.decode(anchors, MIDPOINTS.encode(anchors, truths))
    assert oriented_iou(decoded, truths, aligned=True).min() > 0.98


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_any_deltas_give_finite_boxes_in_float32(dtype):
    deltas = torch.cartesian_prod(*[torch.tensor([-6e4, 0, 6e4], dtype=dtype)] * 6)
    priors = boxes(0, len(deltas)).float()
    for decoded in (
        MIDPOINTS.decode(to_upright(priors), deltas),
        DELTAS.decode(priors, deltas[:, :5]),
    ):
        assert decoded.dtype == torch.float32 and decoded.isfinite().all()


@pytest.mark.parametrize("length", [12, 40, 200])
def test_boxes_near_a_truth_overlap_it_alike_however_thin_it_is(length):
    torch.manual_seed(0)
    truth = torch.tensor([[50, 50, length, 10, 0.7]])
    overlaps = oriented_iou(near(truth, 1000), truth)
    assert 0.25 < overlaps.quantile(0.05) < 0.45 and overlaps.quantile(0.95) > 0.9
