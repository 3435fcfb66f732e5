import numpy as np
import pytest
from pycocotools import mask

from mmrsdet.geometry import Upright, candidate_pairs, overlapping_pairs


@pytest.mark.parametrize("share", [0, 0.1, 0.5])
@pytest.mark.parametrize("seed", range(8))
def test_the_pairs_are_those_of_trying_them_all(seed, share):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 600, 2)
    a, b = (
        Upright(np.hstack([rng.uniform(0, 300, (n, 2)), 2 ** rng.uniform(0, 8, (n, 2))]))
        for n in counts
    )
    groups = tuple(rng.integers(0, seed + 1, n) for n in counts)
    of_a = mask.iou(a.xywh, b.xywh, [1] * len(b))
    of_b = mask.iou(b.xywh, a.xywh, [1] * len(a)).T
    expected = (np.minimum(of_a, of_b) > share) & (groups[0][:, None] == groups[1])
    found = overlapping_pairs(a, b, groups, (share, share))
    np.testing.assert_array_equal(found, np.nonzero(expected))


def test_a_heap_comes_in_batches_that_split_no_row():
    heap = Upright(np.tile([0, 0, 10, 10], (700, 1)))
    batches = [rows for rows, _ in candidate_pairs(heap, heap)]
    assert len(batches) > 1 and all(len(rows) % 700 == 0 for rows in batches)
    np.testing.assert_array_equal(np.concatenate(batches), np.arange(700).repeat(700))


def test_no_boxes_give_no_pairs():
    one, none = Upright([0, 0, 1, 1]), Upright([])
    assert not any(map(len, (*overlapping_pairs(one, none), *overlapping_pairs(none, one))))
