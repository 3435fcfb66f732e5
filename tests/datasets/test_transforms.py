import itertools

import numpy as np
import pytest
from mmdet.structures.mask import BitmapMasks

from mmrsdet.datasets.transforms import RandomObjectCrop, RandomQuarterTurn, UndoLabelShift


def painted():
    image = np.zeros((5, 8, 3), np.uint8)
    image[1:3, 2:7] = np.arange(1, 31).reshape(2, 5, 3)
    mask = (image[..., 0] > 0).astype(np.uint8)
    boxes = np.array([[2, 1, 7, 3]], np.float32)
    return dict(img=image, gt_bboxes=boxes, gt_masks=BitmapMasks([mask], 5, 8), gt_seg_map=mask)


def test_the_draws_are_the_eight_turns_and_flips():
    np.random.seed(0)
    image = painted()["img"]
    expected = {np.rot90(side, n).tobytes() for side in (image, image[:, ::-1]) for n in range(4)}
    assert len(expected) == 8
    assert {RandomQuarterTurn()(painted())["img"].tobytes() for _ in range(80)} == expected


@pytest.mark.parametrize("draw", list(itertools.product([False, True], repeat=3)))
def test_labels_follow_the_pixels_exactly(draw, monkeypatch):
    monkeypatch.setattr(np.random, "randint", lambda *args, **kwargs: draw)
    moved = RandomQuarterTurn()(painted())
    lit = moved["img"][..., 0] > 0
    y, x = lit.nonzero()
    assert moved["gt_bboxes"].tolist() == [[x.min(), y.min(), x.max() + 1, y.max() + 1]]
    assert (moved["gt_masks"].masks[0] == lit).all() and (moved["gt_seg_map"] == lit).all()
    assert moved["img_shape"] == lit.shape


def test_a_crop_holds_a_whole_object_and_ignores_slivers():
    np.random.seed(0)
    image = np.zeros((60, 90, 3), np.uint8)
    image[5:15, 4:24], image[40:50, 30:50] = 1, 2
    boxes = np.array([[4, 5, 24, 15], [30, 40, 50, 50]], np.float32)
    kinds = set()
    for _ in range(100):
        crop = RandomObjectCrop(40)(
            dict(img=image, gt_bboxes=boxes.copy(), gt_bboxes_labels=np.array([1, 2]))
        )
        shown = np.array([(crop["img"][..., 0] == n).sum() for n in crop["gt_bboxes_labels"]])
        assert crop["img"].shape == (40, 40, 3) and shown.max() == 200
        assert (np.prod(crop["gt_bboxes"][:, 2:] - crop["gt_bboxes"][:, :2], 1) == shown).all()
        assert (crop["gt_ignore_flags"] == (shown < 100)).all()
        kinds.update(crop["gt_ignore_flags"].tolist())
    assert kinds == {False, True}


@pytest.mark.parametrize("anywhere", [0, 0.5, 1])
def test_some_crops_may_fall_anywhere(anywhere):
    np.random.seed(0)
    crop, empty = RandomObjectCrop(10, anywhere=anywhere), 0
    for _ in range(100):
        sample = {
            "img": np.zeros((200, 200, 3), np.uint8),
            "gt_bboxes": np.array([[50, 50, 54, 54]], np.float32),
            "gt_bboxes_labels": np.zeros(1, int),
        }
        empty += not len(crop(sample)["gt_bboxes"])
    assert empty == pytest.approx(100 * anywhere, rel=0.25)


def test_shifted_labels_go_back_on_their_objects():
    shifted = dict(gt_bboxes=np.array([[1.5, 0, 6.5, 2]], np.float32))
    assert UndoLabelShift((-0.5, -1))(shifted)["gt_bboxes"].tolist() == [[2, 1, 7, 3]]
