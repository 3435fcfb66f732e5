import json
import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pycocotools.cocoeval import COCOeval

from mmrsdet.annotations.coco import read_results, read_truth
from mmrsdet.errors import InputError
from mmrsdet.scoring import evaluate, find_outcomes, matching
from tests.scoring.cases import GIoUEval, make_results, make_truth, pycocotools_curves, random_case

BOX = (0, 0, 10, 10)
FAR = (500, 500, 10, 10)


def assert_equals_pycocotools(truth, results, cap):
    scores = evaluate(truth, results, max_dets=cap)
    for kind, evaluator in enumerate((COCOeval, GIoUEval)):
        precision, recall = pycocotools_curves(truth, results, evaluator, cap or 10**6)
        assert_allclose(scores.precision[:, kind], precision, rtol=0, atol=1e-12)
        assert_allclose(scores.recall[:, kind], recall, rtol=0, atol=1e-12)
        overlap = scores.overlaps[kind]
        if np.isfinite(precision[:, 0]).any():
            assert scores.metrics[f"{overlap}/mAP"] == pytest.approx(np.nanmean(precision[:, 0]))
            expected = np.nanmean(precision[:, 0, 5])
            assert scores.metrics[f"{overlap}/AP75"] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(90))
def test_equals_pycocotools_with_ties_and_crowds(seed):
    assert_equals_pycocotools(*random_case(seed, ties=seed % 4 > 0), cap=[None, 100, 3][seed % 3])


def test_equals_pycocotools_on_real_runs(real_data):
    folder = real_data / "nwpu_detections"
    truth = json.loads((folder / "ground_truth.json").read_text())
    runs = sorted(folder.glob("run_*.json"))
    assert runs
    for run in runs:
        assert_equals_pycocotools(truth, json.loads(run.read_text()), 100)


def test_threads_and_iou_alone_change_nothing(monkeypatch):
    case = random_case(1)
    both = evaluate(*case)
    monkeypatch.setattr(matching, "_BOXES_WORTH_THREADS", 0)
    alone = evaluate(*case, giou=False)
    assert alone.overlaps == ("iou",)
    assert_allclose(alone.precision[:, 0], both.precision[:, 0], rtol=0)


def test_scores_that_differ_in_the_last_bit_keep_their_order():
    results = make_results([(1, 1, FAR, 0.5), (1, 1, BOX, math.nextafter(0.5, 1))])
    assert evaluate(make_truth([(1, 1, BOX)]), results).metrics["iou/mAP"] == 1


def test_giou_is_stricter_for_a_diagonal_shift():
    # IoU = 81/119 = 0.681; GIoU = 0.681 - 2/121 = 0.664. By 1.7: 0.525 and 0.483.
    truth = make_truth([(1, 1, BOX)])
    near = evaluate(truth, make_results([(1, 1, (1, 1, 10, 10), 1)])).metrics
    assert (near["iou/mAP"], near["giou/mAP"]) == (0.4, 0.4)
    further = evaluate(truth, make_results([(1, 1, (1.7, 1.7, 10, 10), 1)])).metrics
    assert (further["iou/AP50"], further["giou/AP50"]) == (1, 0)


def test_the_three_definitions_of_ap50_by_hand():
    # Hit, false, hit of three: precision 1 up to recall 1/3, then 2/3 up to 2/3.
    truth = make_truth([(1, 1, (x, 0, 10, 10)) for x in (0, 20, 40)])
    results = make_results([(1, 1, BOX, 0.9), (1, 1, FAR, 0.8), (1, 1, (20, 0, 10, 10), 0.7)])
    metrics = evaluate(truth, results).metrics
    assert metrics["iou/AP50"] == pytest.approx((34 + 33 * 2 / 3) / 101)
    assert metrics["iou/AP50_all_point"] == pytest.approx((1 + 2 / 3) / 3)
    assert metrics["iou/AP50_voc07"] == pytest.approx((4 + 3 * 2 / 3) / 11)
    assert [metrics["iou/recall50"], metrics["iou/AR"]] == pytest.approx([2 / 3] * 2)


def test_voc_gives_a_repeated_detection_no_second_choice():
    truth = make_truth([(1, 1, BOX), (1, 1, (2, 0, 10, 10))])
    metrics = evaluate(truth, make_results([(1, 1, BOX, 0.9), (1, 1, BOX, 0.8)])).metrics
    assert (metrics["iou/AP50"], metrics["iou/AP50_all_point"]) == (1, 0.5)


def test_150_perfect_ships_score_1_unless_capped():
    ships = [(1, 1, (12 * n, 0, 10, 10)) for n in range(150)]
    case = make_truth(ships), make_results((*ship, 0.9) for ship in ships)
    assert evaluate(*case).metrics["iou/mAP"] == evaluate(*case).metrics["giou/mAP"] == 1
    assert evaluate(*case, max_dets=100).metrics["iou/mAP"] == pytest.approx(67 / 101)
    with pytest.raises(InputError, match="cap is 0"):
        evaluate(*case, max_dets=0)


def test_no_detections_score_0_under_every_key():
    boxes = [(1, 1, (0, 0, side, side)) for side in (10, 50, 200)]
    full = evaluate(make_truth(boxes), make_results([(1, 1, BOX, 1)])).metrics
    assert evaluate(make_truth(boxes), []).metrics == dict.fromkeys(full, 0)


@pytest.mark.parametrize("categories", [(), (1,)])
def test_without_truth_every_metric_is_nan(categories):
    metrics = evaluate(make_truth([], categories=categories), []).metrics
    assert metrics and all(map(math.isnan, metrics.values()))


@pytest.mark.parametrize(("image", "category"), [(0, 0), ("P0001", "ship"), (2**70, -1)])
def test_any_ids_will_do(image, category):
    truth = make_truth([(image, category, BOX)], [image, 5], [category])
    truth["annotations"][0]["id"] = 0
    assert evaluate(truth, make_results([(image, category, BOX, 1)])).metrics["iou/mAP"] == 1


def test_a_class_without_truth_is_left_out_but_an_empty_image_counts():
    truth = make_truth([(1, 1, BOX)], images=[1, 2], categories=[1, 2])
    scores = evaluate(truth, make_results([(1, 1, BOX, 0.5), (1, 2, BOX, 0.9), (2, 1, BOX, 0.9)]))
    assert_allclose(scores.by_class["iou/mAP"], [0.5, np.nan])
    assert scores.metrics["iou/mAP"] == 0.5


def test_a_difficult_box_is_neither_missed_nor_hit():
    truth = read_truth(make_truth([(1, 1, BOX), (1, 1, FAR)]))
    truth = replace(truth, ignore=np.array([False, True]))
    for results in ([(1, 1, BOX, 0.5)], [(1, 1, BOX, 0.5), (1, 1, FAR, 0.9)]):
        metrics = evaluate(truth, make_results(results)).metrics
        assert metrics["iou/mAP"] == metrics["iou/AP50_all_point"] == 1


@pytest.mark.parametrize(
    ("column", "value"), [("image", 1), ("image", -1), ("label", 1), ("score", np.nan)]
)
def test_arrays_built_by_hand_are_checked(column, value):
    truth = read_truth(make_truth([(1, 1, BOX)]))
    detections = read_results(make_results([(1, 1, BOX, 1)] * 3), truth)
    getattr(detections, column)[2] = value
    with pytest.raises(InputError, match="entry 2"):
        evaluate(truth, detections)


@pytest.mark.parametrize("file", ["val/1.png", "val\\1.png", ""])
def test_an_ensemble_is_not_scored_on_its_fit_images(file):
    truth = make_truth([(1, 1, BOX)])
    results = [make_results([(1, 1, BOX, 1)])[0] | {"fitted_on": file}]
    with pytest.raises(InputError, match="used to fit"):
        evaluate(truth, results)
    assert evaluate(truth, results, allow_fit_images=True).metrics["iou/mAP"] == 1
    truth["images"][0]["file_name"] = "another.png"
    if file:
        assert evaluate(truth, results).metrics["iou/mAP"] == 1


def test_outcomes():
    crowd, weak = (100, 100, 50, 50), (50, 0, 10, 10)
    truth = read_truth(make_truth([(1, 1, weak), (1, 1, BOX), (1, 1, crowd, True)]))
    rows = [(weak, 0.1), (BOX, 0.8), (BOX, 0.9), ((110, 110, 5, 5), 0.9), (FAR, 0.9)]
    outcomes = find_outcomes(truth, read_results(make_results((1, 1, *r) for r in rows), truth))
    assert np.flatnonzero(outcomes.true).tolist() == [2]
    assert np.flatnonzero(outcomes.false).tolist() == [1, 4]
    assert np.flatnonzero(outcomes.missed).tolist() == [0]
