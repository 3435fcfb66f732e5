import numpy as np
import pytest
import torch
from pycocotools import mask
from torchvision.ops import generalized_box_iou

from mmrsdet.geometry import Upright


def random_boxes(seed, count=200):
    rng = np.random.default_rng(seed)
    return Upright(np.hstack([rng.uniform(-20, 20, (count, 2)), rng.uniform(1, 40, (count, 2))]))


def test_overlaps_equal_pycocotools_to_the_last_bit():
    a, b = random_boxes(0), random_boxes(1)
    for crowd, ours in ((0, a.iou(b)), (1, a.share_inside(b))):
        np.testing.assert_array_equal(ours, mask.iou(a.xywh, b.xywh, [crowd] * len(b)).diagonal())


def test_giou_equals_torchvisions():
    a, b = random_boxes(0), random_boxes(1)
    expected = generalized_box_iou(torch.tensor(a.corners), torch.tensor(b.corners)).diagonal()
    np.testing.assert_allclose(a.iou_and_giou(b)[1], expected, atol=1e-12)


def test_one_box_pairs_with_every_row_and_no_area_overlaps_nothing():
    boxes = Upright([[0, 0, 10, 10], [0, 0, 5, 10], [3, 3, 0, 0]])
    assert boxes[0].iou(boxes).tolist() == [1, 0.5, 0]
    assert boxes[2].iou(boxes).tolist() == boxes[2].share_inside(boxes).tolist() == [0, 0, 0]


def test_inside_a_window_a_fragment_equals_the_whole():
    whole, fragment, window = (
        Upright([0, 0, 40, 10]),
        Upright([30, 0, 10, 10]),
        [32, -np.inf, 99, 5],
    )
    assert (whole.iou(fragment), whole.iou(fragment, window)) == (0.25, 1)
    assert whole.area_within(window) == 40


def test_means_and_hulls_of_groups():
    boxes = Upright([[0, 0, 10, 10], [50, 50, 2, 2], [4, 0, 14, 10], [52, 50, 2, 2]])
    group = np.array([0, 1, 0, 1])
    means = boxes.mean(group, np.array([3.0, 0, 1, 0]))
    assert means.xywh.tolist() == [[1, 0, 11, 10], [51, 50, 2, 2]]
    assert boxes.hull(group).corners.tolist() == [[0, 0, 18, 10], [50, 50, 54, 52]]


def test_rows_of_five_are_not_reshaped_into_more_boxes():
    with pytest.raises(ValueError, match=r"4 numbers a box.*\(4, 5\)"):
        Upright.from_corners(np.ones((4, 5)))
