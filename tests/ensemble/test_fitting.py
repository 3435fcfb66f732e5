from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from mmrsdet.annotations.arrays import Detections
from mmrsdet.ensemble import fit_ensemble, fitting
from mmrsdet.ensemble.clusters import find_clusters
from mmrsdet.ensemble.examples import make_examples
from mmrsdet.errors import InputError
from mmrsdet.scoring import evaluate
from tests.ensemble.simulation import detections, random_truth, simulate, three_models

TRUTH = random_truth()
MODELS = three_models(TRUTH)


def displaced(shift):
    return Detections(TRUTH.image, TRUTH.label, TRUTH.xywh + shift, np.full(len(TRUTH), 0.9))


def paper_weights(**models):
    return fit_ensemble(TRUTH, models, "paper").ensemble.rule.weights


def mean_ap(truth, boxes):
    return evaluate(truth, boxes).metrics["iou/mAP"]


def test_the_papers_fit_by_hand():
    left, right, further = (displaced([x, 0, 0, 0]) for x in (-1, 3, 4))
    assert paper_weights(a=left, b=right) == pytest.approx(dict(a=0.75, b=0.25))
    # Unconstrained least squares would give 4 and -3.
    assert paper_weights(a=right, b=further) == pytest.approx(dict(a=1, b=0))
    assert paper_weights(a=right, b=right) == pytest.approx(dict(a=0.5, b=0.5), abs=1e-4)


def test_the_papers_fit_equals_a_general_solvers():
    rng = np.random.default_rng(0)
    models = {
        name: displaced(rng.normal(0, s, (len(TRUTH), 4)))
        for name, s in zip("abc", (0.3, 0.5, 0.9), strict=True)
    }
    corners = np.stack([model.corners for model in models.values()], axis=-1)
    solved = minimize(
        lambda k: ((corners @ k - TRUTH.corners) ** 2).mean(),
        np.ones(3) / 3,
        bounds=[(0, 1)] * 3,
        constraints={"type": "eq", "fun": lambda k: k.sum() - 1},
        tol=1e-12,
    )
    assert list(paper_weights(**models).values()) == pytest.approx(solved.x, abs=1e-4)


def test_an_object_is_found_once_and_crowds_teach_nothing():
    truth = replace(
        TRUTH.select(np.arange(2)),
        image=np.zeros(2, np.int32),
        label=np.zeros(2, np.int32),
        xywh=np.array([[0.0, 0, 10, 10], [100, 0, 50, 50]]),
        crowd=np.array([False, True]),
    )
    a = detections([1, 0, 10, 10, 0.9], [0, 0, 10, 10, 0.8], [110, 0, 10, 10, 0.7])
    examples = make_examples(find_clusters({"a": a, "b": detections()}, 0.5), truth)
    assert examples.hit.tolist() == [True, False, False]
    assert examples.false.tolist() == [False, True, False]
    assert examples[examples.hit].true_shapes.xywh.tolist() == [[0, 0, 10, 10]]


def test_auto_beats_every_model_and_the_papers_rule_on_new_images():
    fit = fit_ensemble(TRUTH, MODELS)
    new_truth = random_truth(100, seed=1)
    new = three_models(new_truth)
    rivals = [*new.values(), fit.candidates["paper"].fuse(new)]
    best_rival = max(mean_ap(new_truth, boxes) for boxes in rivals)
    assert mean_ap(new_truth, fit.ensemble.fuse(new)) > best_rival + 0.03
    assert min(MODELS, key=fit.ensemble.rule.weights.get) == "sloppy"


def test_useless_partners_do_not_drag_a_good_model_down():
    def team(truth):
        weak = {f"weak{seed}": simulate(truth, seed, noise=0.25, skill=-2) for seed in (2, 3)}
        return {"good": simulate(truth, 1, noise=0.02, skill=5), **weak}

    ensemble = fit_ensemble(TRUTH, team(TRUTH)).ensemble
    new_truth = random_truth(200, seed=1)
    new = team(new_truth)
    assert mean_ap(new_truth, ensemble.fuse(new)) > mean_ap(new_truth, new["good"]) - 0.003


def test_auto_takes_the_papers_rule_when_that_does_better(monkeypatch):
    bad_rule = fitting.PaperRule(dict(good=0, timid=0, sloppy=1))
    monkeypatch.setattr(fitting, "fit_calibrated", lambda examples: bad_rule)
    assert fit_ensemble(TRUTH, MODELS).method == "paper"


def test_no_fold_is_scored_by_a_rule_that_saw_it(monkeypatch):
    scored = []

    class Spy(fitting.PaperRule):
        def fuse(self, clusters):
            assert not seen[-1] & set(clusters.image)
            scored.extend(set(clusters.image))
            return super().fuse(clusters)

    seen = []
    rule = Spy(dict.fromkeys(MODELS, 1))
    monkeypatch.setattr(
        fitting, "fit_calibrated", lambda e: seen.append(set(e.clusters.image)) or rule
    )
    fit_ensemble(TRUTH, MODELS)
    assert sorted(scored) == list(range(len(TRUTH.image_ids)))


@pytest.mark.parametrize("method", ["paper", "calibrated"])
def test_a_silent_model_gets_no_weight(method):
    fit = fit_ensemble(TRUTH, {**MODELS, "silent": detections()}, method)
    assert fit.ensemble.rule.weights["silent"] == 0


def test_the_order_of_the_models_changes_nothing():
    backwards = dict(reversed(MODELS.items()))
    assert fit_ensemble(TRUTH, backwards).candidates == fit_ensemble(TRUTH, MODELS).candidates


def test_auto_copes_where_the_papers_fit_cannot():
    """Models that know different classes share no cluster."""
    good = MODELS["good"]
    specialists = {"a": good.select(good.label == 0), "b": good.select(good.label > 0)}
    assert fit_ensemble(TRUTH, specialists).method == "calibrated"
    with pytest.raises(InputError, match="too little data for the paper fit"):
        fit_ensemble(TRUTH, specialists, "paper")


def test_too_little_data_is_refused():
    few = random_truth(images=3)
    with pytest.raises(InputError, match="5 images with objects, and the truth has 3"):
        fit_ensemble(few, three_models(few))
    with pytest.raises(InputError, match=r"too little data .* has 0"):
        fit_ensemble(TRUTH, {"a": detections(), "b": detections()})
