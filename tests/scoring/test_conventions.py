from dataclasses import replace

import numpy as np
import pytest

from mmrsdet.annotations.coco import read_results, read_truth
from mmrsdet.errors import InputError
from mmrsdet.scoring import evaluate
from tests.ensemble.simulation import random_truth, three_models
from tests.scoring.cases import make_results, make_truth


def sizes(found, truth):
    return np.tile(truth.image_sizes[found.image], 2)


def centres(found):
    return np.hstack([found.xywh[:, :2] + found.xywh[:, 2:] / 2, found.xywh[:, 2:]])


def shifted(found, column, ids, shift):
    """Without the entries whose id the truth would lack: reading refuses those."""
    places = {id_: place for place, id_ in enumerate(ids)}
    moved = np.array([places.get(id_ + shift, -1) for id_ in ids], np.int32)[getattr(found, column)]
    return replace(found, **{column: moved}).select(moved >= 0)


MISTAKES = {
    r"corners, \[x1, y1, x2, y2\]\.": lambda f, t: replace(f, xywh=f.corners),
    "corners with y first": lambda f, t: replace(f, xywh=f.corners[:, [1, 0, 3, 2]]),
    r"centres and sizes, [^.]*\]\.": lambda f, t: replace(f, xywh=centres(f)),
    r"be \[x, y, width, height\], normalised": lambda f, t: replace(f, xywh=f.xywh / sizes(f, t)),
    "centres.*normalised": lambda f, t: replace(f, xywh=centres(f) / sizes(f, t)),
    r"category_id numbering.*Add \+1": lambda f, t: shifted(f, "label", t.category_ids, -1),
    "category_id numbering.*Add -1": lambda f, t: shifted(f, "label", t.category_ids, 1),
    r"image_id numbering.*Add \+1": lambda f, t: shifted(f, "image", t.image_ids, -1),
}


@pytest.fixture(scope="module")
def case():
    truth = random_truth(30)
    truth = replace(truth, image_sizes=np.tile([900, 700], (30, 1)))
    found = three_models(truth)["sloppy"]
    return truth, found.select((found.xywh > 0).all(axis=1))


@pytest.mark.parametrize("cause", MISTAKES)
def test_the_cause_is_named(cause, case):
    truth, found = case
    with pytest.raises(InputError, match=cause):
        evaluate(truth, MISTAKES[cause](found, truth))


def test_a_truth_in_corners_or_fractions_and_unknown_sizes(case):
    truth, found = case
    with pytest.raises(InputError, match="truth's boxes seem to be corners"):
        evaluate(replace(truth, xywh=truth.corners), found)
    with pytest.raises(InputError, match="truth's boxes seem to be normalised"):
        evaluate(replace(truth, xywh=truth.xywh / 1000), found)
    with pytest.raises(InputError, match="its boxes seem to be normalised"):
        evaluate(
            replace(truth, image_sizes=0 * truth.image_sizes),
            replace(found, xywh=found.xywh / 1000),
        )


def test_ids_from_0_against_ids_from_1_and_against_roboflows_dummy():
    boxes = [(1, 1, (0, 0, 9, 9)), (1, 1, (50, 0, 9, 9))]
    results = make_results((1, 0, box, 1) for _, _, box in boxes)
    for categories in ([1, 2], [0, 1]):
        with pytest.raises(InputError, match=r"off by one.* \+1"):
            evaluate(make_truth(boxes, categories=categories), results)


def bad_models(truth, found, rng):
    shake = rng.normal(0, 0.6, (len(found), 2)) * found.xywh[:, 2:]
    yield replace(found, xywh=found.xywh + np.hstack([shake, 0 * shake]))
    yield replace(found, xywh=abs(found.xywh) * [1, 1, 2, 2])
    yield replace(found, xywh=rng.permutation(found.xywh))
    yield replace(found, label=rng.permutation(found.label))
    yield replace(found, score=-found.score)
    for label in range(len(truth.classes)):
        yield replace(found, label=np.full_like(found.label, label))


def test_a_bad_model_gets_its_low_score(case):
    for found in bad_models(*case, np.random.default_rng(0)):
        assert evaluate(case[0], found, giou=False).metrics["iou/mAP"] < 0.15


@pytest.mark.parametrize("run", "ac")
def test_real_runs(run, real_data):
    truth = read_truth(real_data / "nwpu_detections/ground_truth.json")
    found = read_results(real_data / f"nwpu_detections/run_{run}.json", truth)
    for bad in bad_models(truth, found, np.random.default_rng(0)):
        assert evaluate(truth, bad, giou=False).metrics["iou/mAP"] < 0.15
    for cause, mistake in MISTAKES.items():
        with pytest.raises(InputError, match=cause):
            evaluate(truth, mistake(found, truth), giou=False)
