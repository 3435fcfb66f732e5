"""After any transform, an oriented box still lies on the pixels that were painted for it."""

import math

import cv2
import numpy as np
import pytest
import shapely
import torch
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes
from mmdet.structures.mask import BitmapMasks

import mmrsdet.plugin  # noqa: F401
from mmrsdet.geometry import Oriented, Quadrilaterals, Upright
from mmrsdet.models.oriented.boxes import OrientedBoxes, regularised

SHIPS = [[60, 50, 70, 16, 0.6], [170, 110, 80, 20, -1.1], [215, 30, 44, 30, 0.1]]
SIZE = 250, 160


def painted(boxes, size):
    """For each box, which pixels have their centres in it."""
    y, x = np.mgrid[: size[1], : size[0]] + 0.5
    polygons = shapely.polygons(Oriented(boxes).outlines)
    return np.stack([shapely.contains_xy(polygon, x, y) for polygon in polygons], axis=-1)


MASKS = painted(SHIPS, SIZE)


def sample():
    return {
        "img": MASKS.astype(np.uint8) * 255,
        "img_shape": SIZE[::-1],
        "gt_bboxes": OrientedBoxes(SHIPS, dtype=torch.float32),
        "gt_bboxes_labels": np.arange(3),
        "gt_ignore_flags": np.zeros(3, bool),
    }


def random_boxes(count, seed=0):
    random = np.random.default_rng(seed)
    return random.uniform([-20, -20, 2, 2, -7], [120, 120, 90, 90, 7], (count, 5))


@pytest.mark.parametrize(
    "step",
    [
        dict(type="Resize", scale=(400, 300), keep_ratio=True),
        dict(type="Resize", scale=(400, 300)),
        dict(type="RandomScale", factor=1.5),
        dict(type="RandomFlip", prob=1.0, direction=["horizontal", "vertical", "diagonal"]),
        dict(type="RandomQuarterTurn"),
        dict(type="RandomRotation"),
        dict(type="Rotate", min_mag=10.0, max_mag=40.0, img_border_value=0),
        dict(type="RandomCrop", crop_size=(120, 120), allow_negative_crop=True),
        dict(type="RandomObjectCrop", size=120),
        dict(type="RandomObjectCrop", size=120, rotate=1.0, anywhere=0.3),
        dict(type="FilterAnnotations", min_gt_bbox_wh=(10, 10)),
    ],
    ids=lambda step: step["type"],
)
def test_boxes_follow_their_pixels(step):
    np.random.seed(0)
    transform, checked = TRANSFORMS.build(step), 0
    for _ in range(8):
        results = transform(sample())
        boxes, shown = results["gt_bboxes"].numpy(), results["img"] > 127
        assert set(np.flatnonzero(shown.sum((0, 1)) > 20)) <= set(results["gt_bboxes_labels"])
        assert (boxes[:, 2] >= boxes[:, 3]).all() and (abs(boxes[:, 4]) <= 1.5708).all()
        for box, label in zip(boxes, results["gt_bboxes_labels"], strict=True):
            own, theirs = painted(box, shown.shape[1::-1])[..., 0], shown[..., label]
            if theirs.sum() > 400:
                checked += 1
                assert (own & theirs).sum() > 0.88 * (own | theirs).sum()
    assert checked >= 4


def test_a_rotation_moves_pixels_and_boxes_to_the_same_place():
    np.random.seed(1)
    for _ in range(5):
        results = TRANSFORMS.build(dict(type="RandomObjectCrop", size=150, rotate=1.0))(sample())
        whole = results["gt_bboxes"].is_inside((150, 150), all_inside=True).numpy()
        assert whole.any() and not results["gt_ignore_flags"][whole].any()
        for row in np.flatnonzero(whole):
            moments = cv2.moments(results["img"][..., results["gt_bboxes_labels"][row]].copy())
            centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
            np.testing.assert_allclose(results["gt_bboxes"].centers[row], centre, atol=0.1)


def test_a_turned_crop_of_a_narrow_image_holds_a_long_ship():
    crop = TRANSFORMS.build(dict(type="RandomObjectCrop", size=200, rotate=1.0))
    np.random.seed(0)
    for _ in range(10):
        results = {"img": np.zeros((40, 180, 3), np.uint8), "gt_bboxes_labels": np.zeros(1, int)}
        results = crop(results | {"gt_bboxes": OrientedBoxes([[90.0, 20, 160, 20, 0]])})
        assert results["gt_bboxes"].widths.item() == pytest.approx(160, abs=0.01)


def test_round_objects_keep_their_angles_and_masks_and_bands_follow():
    np.random.seed(2)
    results = sample() | {"gt_masks": BitmapMasks(MASKS.transpose(2, 0, 1), *SIZE[::-1])}
    results["img"] = np.tile(results["img"], 2)
    results = TRANSFORMS.build(dict(type="RandomRotation", round_labels=[1]))(results)
    row = results["gt_bboxes_labels"].tolist().index(1)
    assert results["gt_bboxes"].tensor[row, 4].item() == pytest.approx(-1.1)
    assert (results["gt_masks"].masks[row] != (results["img"][..., 4] > 127)).sum() < 40


def test_a_box_that_is_mostly_cut_off_is_no_target():
    crop = TRANSFORMS.build(dict(type="RandomObjectCrop", size=100, rotate=0.5, anywhere=1.0))
    np.random.seed(0)
    ignored = 0
    for _ in range(20):
        results = crop(sample())
        shares = (results["img"].sum((0, 1)) / 255 / MASKS.sum((0, 1)))[results["gt_bboxes_labels"]]
        clear = abs(shares - 0.5) > 0.03
        assert (results["gt_ignore_flags"] == (shares < 0.5))[clear].all()
        ignored += results["gt_ignore_flags"].sum()
    assert ignored


def test_trimming_by_hand():
    window, diagonal = [0, 0, 100, np.inf], math.sqrt(2)
    # Its axis leaves the window at its centre, and one of its sides stays in for 5 pixels more.
    halved = Oriented([100, 50, 40, 10, math.pi / 4]).trimmed(window)
    expected = [100 - 7.5 / diagonal, 50 - 7.5 / diagonal, 25, 10, math.pi / 4]
    np.testing.assert_allclose(halved.numbers, [expected])
    for box in ([84, 50, 40, 10, math.pi / 4], [300, 50, 40, 10, 1]):
        np.testing.assert_allclose(Oriented(box).trimmed(window).numbers, [box])


@pytest.mark.parametrize("kind", [Oriented, Quadrilaterals])
def test_trimming_loses_nothing_visible_and_is_clipping_for_upright_boxes(kind):
    window, numbers = [10, 20, 90, 70], random_boxes(200)
    boxes = kind.around(Oriented(numbers).outlines)
    trimmed = boxes.trimmed(window)
    np.testing.assert_allclose(trimmed.area_within(window), boxes.area_within(window), atol=1e-8)
    np.testing.assert_allclose(trimmed.share_inside(boxes), 1)
    upright = Upright(numbers[:, :4])
    upright = upright[upright.area_within(window) > 0]
    trimmed = kind.around(upright.outlines).trimmed(window)
    np.testing.assert_allclose(trimmed.corners, upright.clipped(window).corners, atol=1e-9)


def test_the_box_type_agrees_with_shapely():
    boxes = OrientedBoxes(random_boxes(30))
    polygons = shapely.polygons(boxes.corners.numpy())
    np.testing.assert_allclose(boxes.corners, boxes.shapes.outlines, atol=1e-9)
    np.testing.assert_allclose(boxes.areas, shapely.area(polygons))
    np.testing.assert_allclose(boxes.convert_to("hbox").tensor, shapely.bounds(polygons))
    shared = shapely.area(shapely.intersection(polygons[:, None], polygons[:7]))
    share = shared / shapely.area(polygons)[:, None]
    np.testing.assert_allclose(boxes.overlaps(boxes, boxes[:7], "iof"), share, atol=1e-9)
    regular = OrientedBoxes(regularised(boxes.tensor))
    np.testing.assert_allclose(boxes.overlaps(boxes, regular, is_aligned=True), 1)
    assert (regular.widths >= regular.heights).all() and regular.tensor[:, 4].abs().max() < 1.571
    inside = shapely.intersects(polygons, shapely.box(0, 0, 40, 60))
    assert boxes.is_inside((60, 40)).tolist() == inside.tolist()
    points = random_boxes(50, seed=1)[:, :2]
    held = shapely.contains_xy(polygons, points[:, :1], points[:, 1:])
    assert boxes.find_inside_points(torch.tensor(points)).tolist() == held.tolist()


def test_conversions():
    upright = HorizontalBoxes([[10.0, 20, 40, 30]])
    assert upright.convert_to("obox").tensor.tolist() == [[25, 25, 30, 10, 0]]
    found = OrientedBoxes.from_instance_masks(BitmapMasks(MASKS.transpose(2, 0, 1), *SIZE[::-1]))
    assert (found.shapes.iou(Oriented(SHIPS)) > 0.88).all()


def test_no_boxes():
    boxes = OrientedBoxes([], dtype=torch.float32)
    boxes.flip_((10, 10))
    boxes.clip_((10, 10))
    assert boxes.shape == (0, 5) and boxes.is_inside((10, 10)).shape == (0,)
