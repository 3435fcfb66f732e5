from dataclasses import replace

import numpy as np
import pytest

from mmrsdet.scoring import find_outcomes
from mmrsdet.scoring.thresholds import best_thresholds
from tests.ensemble.simulation import random_truth, three_models

TRUTH = random_truth(30)
FOUND = three_models(TRUTH)["sloppy"]
FOUND = replace(FOUND, score=FOUND.score.round(2))


def f1(truth, found, threshold):
    outcomes = find_outcomes(truth, found, min_score=threshold)
    hits = outcomes.true.sum()
    return 2 * hits / (2 * hits + outcomes.false.sum() + outcomes.missed.sum())


def assert_best(truth, found, threshold):
    rivals = [f1(truth, found, score) for score in np.unique(found.score)]
    assert f1(truth, found, threshold) == pytest.approx(max(rivals))


def test_no_threshold_has_a_better_f1():
    for label, threshold in enumerate(best_thresholds(TRUTH, FOUND)):
        assert_best(*(boxes.select(boxes.label == label) for boxes in (TRUTH, FOUND)), threshold)


def test_a_rare_class_takes_the_threshold_of_all():
    truth = TRUTH.select((TRUTH.label != 0) | (np.cumsum(TRUTH.label == 0) <= 5))
    assert_best(truth, FOUND, best_thresholds(truth, FOUND)[0])


def test_with_nothing_found_there_is_none():
    assert best_thresholds(TRUTH, FOUND.select(slice(0))) is None
