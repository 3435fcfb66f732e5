import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose
from shapely import affinity

from mmrsdet.geometry import TURNS, Oriented, Quadrilaterals, Shapes, Upright, overlapping_pairs

COUNT = 1000


def rectangles(rng):
    """From squares to needles, far from the origin."""
    centres, sides = rng.uniform(5000, 5030, (COUNT, 2)), 2 ** rng.uniform(-2, 8, (COUNT, 2))
    return Oriented(np.column_stack([centres, sides, rng.uniform(-7, 7, COUNT)]))


def on_a_grid(rng):
    """Sides and corners that coincide."""
    whole = rng.integers(1, 4, (COUNT, 5))
    return Oriented(whole * [1, 1, 2, 2, np.pi / 2])


def quadrilaterals(rng):
    """Convex and concave, in either direction, some with three corners in a line."""
    points = rng.integers(0, 9, (9 * COUNT, 4, 2))
    return Quadrilaterals(points[shapely.is_valid(shapely.polygons(points))][:COUNT].reshape(-1, 8))


def upright(rng):
    return Upright(rng.uniform(1, 6, (COUNT, 4)))


PAIRS = [
    (rectangles, rectangles),
    (on_a_grid, on_a_grid),
    (quadrilaterals, quadrilaterals),
    (on_a_grid, quadrilaterals),
    (upright, quadrilaterals),
    (on_a_grid, upright),
]


def polygons(shapes):
    outlines = shapes.outlines
    # GEOS can fail on sides that are a rounding error apart.
    whole = np.allclose(outlines, outlines.round(), rtol=0, atol=1e-12)
    return shapely.polygons(outlines.round() if whole else outlines)


def shapely_iou(a, b):
    shared = shapely.area(shapely.intersection(a, b))
    return shared / np.maximum(shapely.area(a) + shapely.area(b) - shared, 1e-300)


def test_the_angle_is_clockwise_on_the_screen():
    expected = affinity.rotate(shapely.box(0, 4, 10, 6), 0.3, use_radians=True)
    box = Oriented([5, 5, 10, 2, 0.3])
    assert shapely_iou(polygons(box), expected) == pytest.approx(1)
    assert_allclose(box.corners[0], expected.bounds)
    assert box.outlines[0, 1, 1] > box.outlines[0, 0, 1]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_overlaps_equal_shapelys(first, second, seed):
    rng = np.random.default_rng(seed)
    a, b = first(rng), second(rng)
    assert_allclose(a.iou(b), shapely_iou(polygons(a), polygons(b)), rtol=0, atol=1e-9)
    assert_allclose(a.area, shapely.area(polygons(a)), rtol=1e-9)
    x, y = np.median(a.outlines, axis=(0, 1)) + 0.25
    window = shapely.box(x, -1e4, 1e4, y + 1)
    cut = (shapely.intersection(polygons(boxes), window) for boxes in (a, b))
    assert_allclose(a.iou(b, [x, -np.inf, np.inf, y + 1]), shapely_iou(*cut), rtol=0, atol=1e-9)


@pytest.mark.parametrize("width", [8e-7, 1e-12, 3])
def test_a_box_equals_its_copy_however_thin(width):
    boxes = rectangles(np.random.default_rng(0))
    boxes.numbers[:, 2] = width
    assert_allclose(boxes.iou_and_giou(boxes), 1, rtol=0, atol=1e-12)
    assert 0 <= boxes.iou(boxes[0]).min() <= boxes.iou(boxes[0]).max() <= 1


def test_no_area_and_crossed_outlines_stay_within_bounds():
    points = Quadrilaterals(np.random.default_rng(0).integers(0, 3, (COUNT, 8)))
    iou, giou = points.iou_and_giou(points[::-1])
    assert (iou >= 0).all() and (iou <= 1).all() and np.isfinite(giou).all()
    assert len(Oriented([]).iou(Oriented([]))) == len(Oriented([]).scaled(2, 2)) == 0


def test_giou_is_the_upright_one_at_angle_0_and_turns_with_the_pair():
    rng = np.random.default_rng(0)
    a, b = upright(rng), upright(rng)
    cos, sin = np.cos(0.7), np.sin(0.7)
    for kind in (Oriented, Quadrilaterals):
        turned = [kind.around(s.outlines).mapped([[cos, -sin, 9], [sin, cos, 4]]) for s in (a, b)]
        assert_allclose(turned[0].iou_and_giou(turned[1]), a.iou_and_giou(b), atol=1e-9)


@pytest.mark.parametrize("turn", TURNS)
def test_a_turn_moves_every_corner(turn):
    boxes, matrix = rectangles(np.random.default_rng(0))[:50], turn.matrix(6000, 7000)
    turned = turn.shapes(boxes, 6000, 7000)
    expected = Quadrilaterals.around(boxes.outlines @ matrix[:2, :2].T + matrix[:2, 2])
    assert_allclose(turned.corner_offsets(expected), 0, atol=1e-8)
    assert (turned.numbers[:, 2] >= turned.numbers[:, 3]).all()
    assert (abs(turned.angle) <= np.pi / 2).all()


def test_the_smallest_rectangle_equals_shapelys():
    points = np.random.default_rng(0).uniform(0, 50, (200, 7, 2))
    expected = shapely.area(shapely.oriented_envelope(shapely.multipoints(points)))
    assert_allclose(Oriented.around(points).area, expected)


@pytest.mark.parametrize("kind", [Oriented, Quadrilaterals])
@pytest.mark.parametrize(
    ("first", "second", "mean"),
    [
        ([40, 8, np.pi / 2 - 0.04], [40, 8, 0.04 - np.pi / 2], [40, 8, np.pi / 2]),
        ([20, 19, 0.1], [21, 20, 0.1 - np.pi / 2], [20, 20, 0.1]),
        ([20, 20, 0.76], [20, 20, -0.76], [20, 20, np.pi / 4]),
        ([40, 8, 0.2], [8, 44, 0.2 + 3 * np.pi / 2], [42, 8, 0.2]),
    ],
    ids=["across the wrap", "near-square", "square", "another convention"],
)
def test_the_mean_does_not_depend_on_how_a_box_is_written(first, second, mean, kind):
    boxes = Oriented([[50, 60, *first], [52, 60, *second]])
    boxes = boxes if kind is Oriented else kind.around(boxes.outlines)
    for order in ([0, 1], [1, 0]):
        found = boxes[order].mean(np.zeros(2, int), np.ones(2))
        assert_allclose(found.corner_offsets(Oriented([51, 60, *mean])), 0, atol=0.02)


def test_weights_and_hulls():
    step = np.array([np.cos(0.5), np.sin(0.5)])
    boxes = Oriented([[0, 0, 20, 6, 0.5], [9, 9, 2, 1, 1], [*12 * step, 6, 4, 0.5 + np.pi / 2]])
    group = np.array([0, 1, 0])
    means = boxes.mean(group, np.array([3.0, 1, 1]))
    assert_allclose(means.numbers, [[*3 * step, 16, 6, 0.5], [9, 9, 2, 1, 1]])
    assert_allclose(boxes.hull(group).numbers, [[*2 * step, 24, 6, 0.5], [9, 9, 2, 1, 1]])


@pytest.mark.parametrize("threshold", [0, 0.5])
def test_no_overlapping_pair_is_missed(threshold):
    rng = np.random.default_rng(0)
    a, b = rectangles(rng)[:150], rectangles(rng)[:300]
    i, j = np.indices((150, 300)).reshape(2, -1)
    close = a[i].iou(b[j]) > threshold
    found = set(zip(*overlapping_pairs(a, b, None, (threshold, threshold)), strict=True))
    assert close.any() and found >= set(zip(i[close], j[close], strict=True))


def test_kinds_join_as_the_most_general():
    joined = Shapes.join([Upright([0, 0, 4, 2]), Oriented([1, 1, 4, 2, 0.3]), Upright([])])
    assert_allclose(joined.numbers, [[2, 1, 4, 2, 0], [1, 1, 4, 2, 0.3]], atol=1e-12)
