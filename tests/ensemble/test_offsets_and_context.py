from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from mmrsdet.ensemble import calibrated
from mmrsdet.ensemble.clusters import find_clusters
from mmrsdet.ensemble.examples import make_examples
from mmrsdet.geometry import Oriented, Quadrilaterals, Upright
from mmrsdet.scoring.offsets import moved
from mmrsdet.scoring.scores import score
from tests.ensemble.simulation import random_truth, simulate, three_models


def fit(truth, models):
    return calibrated.fit_calibrated(make_examples(find_clusters(models, 0.5), truth))


def metrics(rule, truth, models):
    scores = score(truth, rule.fuse(find_clusters(models, 0.5)), giou=False).metrics
    return np.array([scores["iou/mAP"], scores["iou/AP50"]])


def fit_without_context(monkeypatch, truth, models):
    with monkeypatch.context() as patch:
        patch.setattr(calibrated, "_context", lambda clusters: np.zeros((len(clusters), 2)))
        return fit(truth, models)


@pytest.mark.parametrize("kind", [Upright, Oriented, Quadrilaterals])
def test_every_kind_of_box_moves_alike(kind):
    box = kind.around(Upright([[10, 20, 8, 4]]).outlines)
    result = moved(box, np.array([[1.0, -2.0]]), np.array([[1.5]]))
    assert type(result) is kind
    np.testing.assert_allclose(result.xywh, [[9, 17, 12, 6]])


@pytest.mark.parametrize("kind", [Upright, Oriented])
def test_a_models_offset_is_found_and_removed(kind):
    def team(truth, move=(3, -2), scale=1.1):
        a, b = (simulate(truth, seed, noise=0.03) for seed in (1, 2))
        shapes = moved(b.shapes, np.array([move]), np.array([[scale]]))
        return {"a": as_kind(a), "b": as_kind(b.with_shapes(shapes))}

    def as_kind(boxes):
        return boxes.with_shapes(kind.around(boxes.shapes.outlines))

    truth, new = random_truth(), random_truth(seed=1)
    rule = fit(as_kind(truth), team(truth))
    x, y, scale = structs.astuple(rule.offsets["b"])
    assert (x, y) == pytest.approx((-3, 2), abs=0.5) and scale == pytest.approx(1 / 1.1, abs=0.02)
    clean = fit(as_kind(truth), team(truth, (0, 0), 1))
    expected = metrics(clean, as_kind(new), team(new, (0, 0), 1))
    assert metrics(rule, as_kind(new), team(new)) == pytest.approx(expected, abs=0.01)


def in_groups(images, seed):
    """An image's objects are of one class and about one size."""
    truth, rng = random_truth(images, seed=seed), np.random.default_rng(seed)
    sides = rng.uniform(20, 90, (images, 1))[truth.image] * rng.uniform(0.9, 1.1, (len(truth), 2))
    xywh = np.hstack([truth.xywh[:, :2], sides])
    return replace(truth, xywh=xywh, label=truth.image % 3)


def with_strays(truth):
    """Weak models, whose false alarms are of any class and size."""
    models = {name: simulate(truth, seed, skill=0) for seed, name in enumerate("ab")}
    strays = random_truth(len(truth.image_ids), seed=7)
    return {
        name: type(boxes).join([boxes, simulate(strays, 5 + seed, skill=-1)])
        for seed, (name, boxes) in enumerate(models.items())
    }


def test_objects_that_come_in_groups_are_told_from_strays(monkeypatch):
    truth, new = in_groups(60, 0), in_groups(100, 1)
    plain = fit_without_context(monkeypatch, truth, with_strays(truth))
    rule = fit(truth, with_strays(truth))
    assert rule.found.company > 0 > rule.found.odd_size
    gain = metrics(rule, new, with_strays(new)) - metrics(plain, new, with_strays(new))
    assert gain.min() > 0.02


def test_with_no_offsets_or_groups_to_learn_little_is_lost(monkeypatch):
    losses = []
    for seed in range(5):
        truth, new = random_truth(30 + seed, seed=seed), random_truth(100, seed=10 + seed)
        seen, unseen = three_models(truth), three_models(new)
        rule = fit(truth, seen)
        with monkeypatch.context() as patch:
            patch.setattr(calibrated, "fit_offsets", lambda hits: {})
            plain = fit_without_context(patch, truth, seen)
        losses.append(metrics(plain, new, unseen) - metrics(rule, new, unseen))
    assert np.mean(losses, axis=0).max() < 0.003
