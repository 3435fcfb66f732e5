import json

import numpy as np
import pytest

from mmrsdet.annotations.coco import read_results, read_truth
from mmrsdet.ensemble import Ensemble, fit_ensemble
from mmrsdet.errors import InputError
from tests.ensemble.simulation import detections, random_truth, three_models

TRUTH = random_truth()
MODELS = three_models(TRUTH)

# Written by release 0.1.0. Every later release must read it and fuse as it did.
VERSION_1 = """{
  "format_version": 1,
  "rule": {
    "method": "calibrated", "weights": {"a": 0.25, "b": 0.75}, "score_power": 1.0,
    "found": {"bias": -2.0, "models": {
      "a": {"present": 1.0, "score": 0.0, "logit": 0.0, "agreement": 0.0},
      "b": {"present": 0.0, "score": 2.0, "logit": 0.0, "agreement": 0.0}}},
    "tight": {"bias": -0.8, "models": {
      "a": {"present": 0.0, "score": 0.0, "logit": 0.0, "agreement": 1.0},
      "b": {"present": 0.0, "score": 0.0, "logit": 4.0, "agreement": 0.0}}}
  },
  "iou_threshold": 0.5,
  "categories": [{"id": 1, "name": "ship"}],
  "fit_images": [{"id": 7, "file_name": "007.jpg"}]
}"""


def fuse(weights, **models):
    return rows(Ensemble.from_weights(weights).fuse(models))


def rows(boxes):
    table = np.column_stack([boxes.image, boxes.label, boxes.xywh, boxes.score])
    return np.array(sorted(table.tolist())).reshape(-1, 7)


@pytest.fixture(scope="module", params=["paper", "calibrated"])
def fitted(request):
    return fit_ensemble(TRUTH, MODELS, request.param).ensemble


def test_the_papers_equations_by_hand():
    fused = fuse(
        dict(a=1, b=2, c=1),
        a=detections([10, 10, 100, 100, 0.9]),
        b=detections([14, 10, 100, 108, 0.6]),
        c=detections([10, 18, 96, 100, 0.3]),
    )
    np.testing.assert_allclose(fused, [[0, 0, 12, 12, 99, 104, 0.6]])


def test_weights_are_renormalised_over_the_models_present():
    a, b = detections([0, 0, 10, 10, 0.2]), detections([1, 0, 10, 10, 0.4])
    fused = fuse(dict(a=3, b=1, c=9), a=a, b=b, c=detections())
    np.testing.assert_allclose(fused, [[0, 0, 0.25, 0, 10, 10, 0.25]])


def test_models_of_weight_zero_share_a_cluster_equally():
    a, b = detections([0, 0, 10, 10, 0.2]), detections([1, 0, 10, 10, 0.4])
    fused = fuse(dict(a=0, b=0, c=1), a=a, b=b, c=detections())
    np.testing.assert_allclose(fused, [[0, 0, 0.5, 0, 10, 10, 0.3]])


def test_a_lone_box_must_score_above_the_threshold():
    models = dict(a=detections([0, 0, 9, 9, 0.5], [50, 0, 9, 9, 0.51]), b=detections())
    assert fuse(dict(a=1, b=1), **models)[:, 6].tolist() == [0.51]
    assert len(Ensemble.from_weights(dict(a=1, b=1), lone_threshold=0.1).fuse(models)) == 2


def test_a_repeated_box_votes_once():
    a, b = detections(*[[0, 0, 10, 10, 0.4]] * 5), detections([2, 0, 10, 10, 0.2])
    np.testing.assert_allclose(fuse(dict(a=1, b=1), a=a, b=b), [[0, 0, 1, 0, 10, 10, 0.3]])


def test_copies_of_a_model_give_back_its_boxes_exactly():
    awkward = detections(
        *([0.1, 0.2, 9.3, 9.7, score] for score in (1, 0.3, 0.3, 0)),
        [5, 5, 0, 0, 0.2],
        [7, 7, -0.4, -0.5, 0.1],
    )
    for model in (awkward, MODELS["sloppy"]):
        fused = fuse(dict(a=0.1, b=0.7, c=3), a=model, b=model, c=model)
        np.testing.assert_array_equal(fused, rows(model))


def test_copies_of_a_real_run_give_back_its_boxes(real_data):
    folder = real_data / "nwpu_detections"
    run = read_results(folder / "run_a.json", read_truth(folder / "ground_truth.json"))
    np.testing.assert_array_equal(fuse(dict(a=1, b=2), a=run, b=run), rows(run))


@pytest.mark.parametrize("factor", [1e-300, 0.1, 7, 5e307])
def test_scaling_the_weights_changes_nothing(factor):
    weights = dict(zip(MODELS, (1, 3, 2), strict=True))
    scaled = {name: factor * weight for name, weight in weights.items()}
    np.testing.assert_allclose(fuse(scaled, **MODELS), fuse(weights, **MODELS), rtol=1e-12)


def test_the_order_of_models_and_rows_changes_nothing(fitted):
    rng = np.random.default_rng(0)
    shuffled = {name: d.select(rng.permutation(len(d))) for name, d in reversed(MODELS.items())}
    np.testing.assert_array_equal(rows(fitted.fuse(shuffled)), rows(fitted.fuse(MODELS)))


def test_scores_stay_between_0_and_1(fitted):
    extremes = detections([0, 0, 9, 9, 0], [50, 0, 9, 9, 1])
    for models in (MODELS, dict.fromkeys(MODELS, extremes)):
        fused = rows(fitted.fuse(models))
        assert np.isfinite(fused).all()
        assert 0 <= fused[:, 6].min() < fused[:, 6].max() <= 1


def test_no_detections_give_none(fitted):
    assert len(fitted.fuse(dict.fromkeys(MODELS, detections()))) == 0


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (dict(a=1, b=-1), "weight of 'b' is -1"),
        (dict(a=1, b=np.nan), "weight of 'b' is nan"),
        (dict(a=np.inf, b=1), "weight of 'a' is inf"),
        (dict(a=0, b=0), "all weights are zero"),
        (dict(a=1), "two or more models"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        Ensemble.from_weights(weights)


def test_a_missing_or_unknown_model_is_named():
    with pytest.raises(InputError, match="'b' is missing and 'c' is not one of them"):
        fuse(dict(a=1, b=1), a=detections(), c=detections())


def test_a_saved_ensemble_is_read_back_whole(fitted, tmp_path):
    fitted.save(tmp_path / "ensemble.json")
    assert Ensemble.load(tmp_path / "ensemble.json") == fitted
    saved = json.loads((tmp_path / "ensemble.json").read_text())
    assert [image["id"] for image in saved["fit_images"]] == TRUTH.image_ids


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_format_version_1_keeps_its_meaning(tmp_path, encoding):
    (tmp_path / "old.json").write_text(VERSION_1, encoding)
    models = dict(a=detections([0, 0, 10, 10, 0.5]), b=detections([0, 0, 10, 8, 0.5]))
    # found is sigmoid(0). tight is sigmoid(log 1001), as the IoU of 0.8 cancels its bias.
    expected = [[0, 0, 0, 0, 10, 8.5, 0.5 * 1001 / 1002]]
    np.testing.assert_allclose(rows(Ensemble.load(tmp_path / "old.json").fuse(models)), expected)


VERSION_3 = (
    VERSION_1.replace('"format_version": 1', '"format_version": 3')
    .replace('"bias": -2.0,', '"bias": -2.0, "company": 3.0, "odd_size": -1.0,')
    .replace('"score_power"', '"offsets": {"b": {"x": 2, "y": -1, "scale": 0.5}}, "score_power"')
)


def test_format_version_3_keeps_its_meaning(tmp_path):
    (tmp_path / "ensemble.json").write_text(VERSION_3)
    both = detections([0, 0, 16, 16, 1.0], [100, 0, 8, 8, 1.0])
    fused = Ensemble.load(tmp_path / "ensemble.json").fuse(dict(a=both, b=both))
    # b's first box becomes [6, 3, 8, 8]. Each cluster has one sure companion, of twice or half
    # its side.
    found = 1 / (1 + np.exp(-(1 + 3 / 2 - np.log(2) / 2)))
    np.testing.assert_allclose(rows(fused)[0], [0, 0, 4.5, 2.25, 10, 10, found], atol=1e-6)


def test_an_image_is_fused_alike_alone_and_among_others(tmp_path):
    truth = random_truth(4)
    (tmp_path / "ensemble.json").write_text(VERSION_3)
    ensemble = Ensemble.load(tmp_path / "ensemble.json")
    models = dict(zip("ab", three_models(truth).values(), strict=False))
    together = ensemble.fuse(models)
    alone = ensemble.fuse({name: boxes.select(boxes.image == 2) for name, boxes in models.items()})
    np.testing.assert_allclose(rows(alone), rows(together.select(together.image == 2)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VERSION_3.replace('"scale": 0.5', '"scale": 0'), "scale between"),
        (VERSION_3.replace('{"b": {"x"', '{"c": {"x"'), "has no weight"),
        (VERSION_1.replace('"format_version": 1', '"format_version": 4'), "Upgrade"),
        (VERSION_1.replace("0.25", "-1"), "weight of 'a'"),
        (VERSION_1.replace("-2.0", "NaN"), "not an ensemble file"),
        (VERSION_1.replace('"a": 0.25', '"c": 0.25'), "same models"),
        (VERSION_1.replace("iou_threshold", "iou_thr"), "unknown field"),
        (VERSION_1[:200], "not an ensemble file"),
        ("[]", "not an ensemble file"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=message):
        Ensemble.load(tmp_path / "bad.json")
