import json
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from mmrsdet.annotations.coco import read_results, read_truth
from mmrsdet.geometry import Oriented
from mmrsdet.scoring import evaluate, find_outcomes
from mmrsdet.scoring.analysis import Kind, analyse
from mmrsdet.scoring.analysis.tables import cost_table
from mmrsdet.scoring.kernels import RECALLS
from mmrsdet.scoring.thresholds import best_thresholds
from tests.scoring.cases import make_results, make_truth, random_case

TIDE_NAMES = ["Cls", "Loc", "Both", "Dupe", "Bkg", "Miss"]


def read(truth, results):
    truth = read_truth(truth)
    return truth, read_results(results, truth)


def spot(n, shift=0):
    return (100 * n + shift, 0, 20, 20)


def one_of_each():
    truth = make_truth([(1, 1, spot(n)) for n in range(4)] + [(1, 2, spot(4))], categories=(1, 2))
    rows = [
        (2, spot(1), 0.9),
        (1, spot(2, 10), 0.8),
        (2, spot(3, 10), 0.7),
        (1, spot(0, 1), 0.55),
        (1, spot(7), 0.65),
        (1, spot(0), 0.6),
        (2, spot(4), 0.3),
    ]
    return truth, make_results((1, *row) for row in rows)


def test_one_error_of_each_kind():
    analysis = analyse(*read(*one_of_each()), min_score=0.5)
    assert analysis.errors.kind.tolist() == [*list(Kind)[:5], -1, -1]
    assert set(analysis.counts.values()) == {1}
    # Each class has its one hit third. The first has four objects.
    assert analysis.class_ap50 == pytest.approx([26 / 101 / 3, 1 / 3])
    assert analysis.class_costs["background"] == pytest.approx([26 / 101 * (1 / 2 - 1 / 3), 0])
    assert analysis.class_costs["miss"] == pytest.approx([(34 - 26) / 101 / 3, 0])
    assert analysis.confusion.tolist() == [[1, 1, 2], [0, 0, 1], [3, 1, 0]]
    lists = analysis.unlabelled, analysis.other_class, analysis.unfound
    assert [rows.tolist() for rows in lists] == [[4], [0], [3]]
    assert analysis.at_thresholds["count_error"].tolist() == [0, 1, 0.2]


def test_images_do_not_offset_each_other():
    truth = make_truth([(1, 1, spot(0)), (1, 1, spot(1)), (2, 1, spot(0))], (1, 2, 3))
    found = make_results([(1, 1, spot(0), 1), (2, 1, spot(0), 1), (2, 1, spot(5), 1)])
    analysis = analyse(*read(truth, found))
    assert analysis.at_thresholds["count_error"][0] == 0
    assert analysis.at_thresholds["count_error_by_image"][0] == 2 / 3
    assert analysis.worst_images.tolist() == [0, 1]


def test_an_error_that_all_boxes_share_is_named():
    truth = make_truth([(1, 1, spot(n)) for n in range(30)])
    shifted, exact = (make_results((1, 1, spot(n, by), 1) for n in range(30)) for by in (2, 0))
    analysis = analyse(*read(truth, shifted))
    assert "moved by -2.0 pixels in x and +0.0 in y." in cost_table({"": analysis}).text()
    assert analyse(*read(truth, exact)).offset is None


def test_with_no_detections_misses_cost_everything():
    costs = analyse(*read(one_of_each()[0], [])).costs
    assert {name: cost for name, cost in costs.items() if cost} == {"miss": 1, "false_negatives": 1}


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("cap", [None, 3])
def test_the_figures_agree_with_scoring(seed, cap):
    truth, found = read(*random_case(seed))
    analysis = analyse(truth, found, max_dets=cap)
    scores = evaluate(truth, found, max_dets=cap, giou=False)
    np.testing.assert_allclose(analysis.class_ap50, scores.by_class["iou/AP50"])
    if cap is None and (best := best_thresholds(truth, found)):
        assert analysis.thresholds.tolist() == best
    kept = found.select(found.score >= analysis.thresholds[found.label])
    outcomes = find_outcomes(truth, kept, min_score=-np.inf, max_dets=cap)
    expected = [outcomes.true.sum(), outcomes.false.sum(), outcomes.missed.sum()]
    assert analysis.by_image.sum(axis=0).tolist() == expected
    hits, matrix = np.trace(analysis.confusion), analysis.confusion
    assert [hits, matrix[:, :-1].sum() - hits, matrix[:-1].sum() - hits] == expected
    for label, tally in enumerate(analysis.tallies):
        at = [analysis.at_thresholds[key][label] for key in ("precision", "recall", "f1")]
        np.testing.assert_allclose(np.ravel(tally.rates([analysis.thresholds[label]])), at)


def scattered(seed):
    """Objects far enough apart for errors of every kind. No two scores or overlaps tie."""
    rng = np.random.default_rng(seed)

    def place():
        return (
            int(rng.integers(4)),
            int(rng.integers(3)),
            rng.uniform([0, 0, 20, 20], [150, 150, 50, 50]),
        )

    objects = [place() for _ in range(61)]
    near = [
        (i, c if rng.random() < 0.8 else 0, b + rng.normal(0, 3, 4)) for i, c, b in objects[:45] * 2
    ]
    found = [(i, c, b.tolist(), rng.random()) for i, c, b in near + [place() for _ in range(40)]]
    truth = make_truth([(i, c, b.tolist()) for i, c, b in objects], range(4), range(3))
    return truth, make_results(found)


def assert_as_hotcoco(analysis, truth, results):
    hotcoco = pytest.importorskip("hotcoco")
    index = hotcoco.COCO(truth)
    run = hotcoco.COCOeval(index, index.load_res(results), "bbox")
    run.params.max_dets = [1, 10, 1000]
    run.evaluate()
    theirs = run.tide_errors()
    assert list(analysis.counts.values()) == [theirs["counts"][name] for name in TIDE_NAMES]
    costs = [theirs["delta_ap"][name] for name in (*TIDE_NAMES, "FP", "FN")]
    assert list(analysis.costs.values()) == pytest.approx(costs, abs=1e-12)
    return run


def with_our_recalls(values):
    return RECALLS if values == [n / 100 for n in range(101)] else np.array(values)


def assert_as_tidecv(analysis, truth, results):
    tidecv = pytest.importorskip("tidecv")
    labels, found = tidecv.Data("labels", max_dets=10**6), tidecv.Data("found")
    for image in truth["images"]:
        labels.add_image(image["id"], image["file_name"])
    for box in truth["annotations"]:
        labels.add_ground_truth(box["image_id"], box["category_id"], box["bbox"])
    for box in results:
        found.add_detection(box["image_id"], box["category_id"], box["score"], box["bbox"])
    run = tidecv.TIDE().evaluate(labels, found)
    assert list(analysis.counts.values()) == list(run.count_errors().values())
    # Its recall points are n / 100, some of which lie one bit below pycocotools' and ours.
    arrays = SimpleNamespace(searchsorted=np.searchsorted, array=with_our_recalls)
    with mock.patch("tidecv.ap.np", arrays):
        run.ap = run.ap_data.get_mAP()
        costs = [*run.fix_main_errors().values(), *run.fix_special_errors().values()]
    assert list(analysis.costs.values()) == pytest.approx(np.divide(costs, 100), abs=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_the_costs_are_tidecvs(seed):
    case = scattered(seed)
    analysis = analyse(*read(*case))
    assert min(analysis.counts.values()) > 0
    assert_as_tidecv(analysis, *case)


@pytest.mark.parametrize("seed", range(4))
def test_turning_the_images_changes_nothing(seed):
    def turned(boxes):
        turn = [[0.8, -0.6, 0], [0.6, 0.8, 0]]
        return boxes.with_shapes(Oriented.around(boxes.shapes.outlines).mapped(turn))

    case = read(*scattered(seed))
    upright, oriented = analyse(*case), analyse(*map(turned, case))
    assert oriented.counts == upright.counts
    assert oriented.costs == pytest.approx(upright.costs)
    assert oriented.confusion.tolist() == upright.confusion.tolist()


@pytest.mark.parametrize("run", "abcdef")
def test_real_runs_equal_hotcoco(real_data, run):
    files = [str(real_data / f"nwpu_detections/{n}.json") for n in ("ground_truth", f"run_{run}")]
    analysis = analyse(*read(*files), min_score=0.5)
    theirs = assert_as_hotcoco(analysis, *files).confusion_matrix(min_score=0.5)["matrix"]
    # hotcoco lets a detection of another class take an object from a weaker, right one.
    assert abs(analysis.confusion - theirs.astype(int)).sum() <= 4


def test_a_real_run_equals_tidecv_once_no_scores_tie(real_data):
    files = (real_data / f"nwpu_detections/{name}.json" for name in ("ground_truth", "run_a"))
    truth, results = (json.loads(file.read_text()) for file in files)
    results = [result for result in results if min(result["bbox"][2:]) > 0]
    for place, result in enumerate(results):
        result["score"] = 0.001 + 0.99 * result["score"] - 1e-9 * place
    assert_as_tidecv(analyse(*read(truth, results)), truth, results)


def test_difficult_labels_and_what_finds_them_are_no_errors():
    truth, found = read(*one_of_each())
    analysis = analyse(replace(truth, ignore=np.arange(5) == 3), found.select(slice(5, 7)))
    assert analysis.unfound.tolist() == [1, 2]
    analysis = analyse(replace(truth, ignore=np.arange(5) == 0), found)
    assert analysis.counts["duplicate"] == 0
