"""Cases worked by hand, with the mistakes that real models make."""

import numpy as np
import pytest

from mmrsdet.geometry import Upright, shapes
from mmrsdet.scenes import stitching, tiling
from mmrsdet.scenes.detector import Found, as_detections
from mmrsdet.scenes.stitching import Stitched, combine, seen_whole, stitch
from tests.scenes.painted import assert_same_boxes

LEFT, RIGHT, SIZE = (0, 0, 500, 300), (300, 0, 800, 300), np.array([800, 300])
MARGIN = 6


def found(*rows):
    """From rows of x1, y1, x2, y2, score, label."""
    table = np.array(rows, float).reshape(-1, 6)
    return as_detections(Found(table[:, :4], table[:, 4], table[:, 5]))


def test_two_clear_views_are_averaged_by_score():
    views = {LEFT: found((380, 10, 420, 50, 0.9, 0)), RIGHT: found((384, 10, 420, 50, 0.3, 0))}
    whole = stitch(views, SIZE, MARGIN).whole
    assert_same_boxes(whole.corners, [(381, 10, 420, 50)])
    assert whole.score == pytest.approx([0.6])


@pytest.mark.parametrize("fragment_end", [500, 497, 490])
def test_a_confident_fragment_gives_way_to_the_whole(fragment_end):
    views = {
        LEFT: found((460, 10, fragment_end, 50, 0.99, 0)),
        RIGHT: found((460, 10, 600, 50, 0.6, 0)),
    }
    whole, cut = stitch(views, SIZE, MARGIN)
    assert_same_boxes(whole.corners, [(460, 10, 600, 50)])
    assert whole.score == pytest.approx([0.6])
    assert not len(cut.score)


def test_a_fragment_taken_for_another_class_is_dropped():
    views = {LEFT: found((480, 10, 500, 50, 0.9, 1)), RIGHT: found((480, 10, 600, 50, 0.8, 0))}
    whole, cut = stitch(views, SIZE, MARGIN)
    assert whole.label.tolist() == [0]
    assert not len(cut.score)


def test_a_weak_second_box_does_not_steal_the_match():
    views = {
        LEFT: found((380, 10, 420, 50, 0.9, 0)),
        RIGHT: found((382, 10, 422, 50, 0.9, 0), (380, 10, 420, 50, 0.1, 0)),
    }
    assert sorted(stitch(views, SIZE, MARGIN).whole.score) == pytest.approx([0.05, 0.9])


def test_the_edge_of_the_scene_cuts_nothing():
    views = {LEFT: found((0, 0, 30, 300, 0.7, 0)), RIGHT: found((780, 0, 800, 20, 0.7, 0))}
    assert_same_boxes(
        stitch(views, SIZE, MARGIN).whole.corners, [(0, 0, 30, 300), (780, 0, 800, 20)]
    )


def test_fragments_of_an_object_wider_than_the_overlap_are_joined():
    views = {LEFT: found((100, 10, 500, 90, 0.5, 0)), RIGHT: found((300, 12, 700, 95, 0.8, 0))}
    whole, cut = stitch(views, SIZE, MARGIN)
    assert not len(whole.score)
    assert_same_boxes(cut.corners, [(100, 10, 700, 95)])
    assert cut.score == pytest.approx([0.8])


@pytest.mark.parametrize(("coarse_score", "width"), [(0.8, 2000), (0.1, 600)])
def test_a_piece_gives_way_to_a_credible_view_of_the_whole(coarse_score, width):
    fine = Stitched(whole=found(), cut=found((0, 0, 600, 500, 0.9, 0)))
    result = combine(fine, found((0, 0, 2000, 500, coarse_score, 0)))
    assert_same_boxes(result.corners[result.score > 0.3], [(0, 0, width, 500)])


def test_the_work_grows_in_step_with_the_area(monkeypatch):
    """It counts the boxes and tiles that are compared, where a clock would be unsteady."""
    compared = []

    def counting(function):
        def counted(*arguments):
            result = function(*arguments)
            compared.append(np.size(result))
            return result

        return counted

    monkeypatch.setattr(shapes, "_ratio", counting(shapes._ratio))
    monkeypatch.setattr(Upright, "corner_offsets", counting(Upright.corner_offsets))
    for module in (stitching, tiling):
        monkeypatch.setattr(module, "clearance", counting(module.clearance))

    def work(side):
        random, size, grid = (
            np.random.default_rng(0),
            np.full(2, side),
            tiling.Tiling((128, 128), 32),
        )
        views = {}
        for window in grid.grid(size):
            points = np.sort(random.uniform(-30, 158, (20, 2, 2)).clip(0, 128), axis=1) + window[:2]
            views[window] = found(
                *np.column_stack([points.reshape(-1, 4), random.random(20), [0] * 20])
            )
        compared.clear()
        fine = stitch(views, size, grid.margin)
        looks = grid.around(fine.cut.corners, size)
        seen_whole(fine.cut.shapes, looks, size, grid.margin)
        assert len(looks) > 10
        combine(fine, fine.cut.with_shapes(fine.cut.shapes.shifted(9, 9)))
        return sum(compared) / len(views)

    assert work(32 + 24 * 96) < 1.4 * work(32 + 8 * 96)
