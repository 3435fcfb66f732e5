import math

import numpy as np
import pytest

from mmrsdet.annotations.coco import read_results, read_truth
from mmrsdet.scoring import compare, evaluate
from mmrsdet.scoring.bootstrap import resample
from tests.scoring.cases import make_results, make_truth, random_case

BOX = (0, 0, 10, 10)


def with_copies(truth, results, copies):
    ids = {
        image["id"]: [f"{image['id']}/{n}" for n in range(count)]
        for image, count in zip(truth["images"], copies, strict=True)
    }

    def repeat(entries, key):
        return [entry | {key: id_} for entry in entries for id_ in ids[entry[key]]]

    images, annotations = repeat(truth["images"], "id"), repeat(truth["annotations"], "image_id")
    return truth | {"images": images, "annotations": annotations}, repeat(results, "image_id")


@pytest.mark.parametrize("seed", range(25))
def test_a_resample_scores_as_if_its_images_were_copied(seed):
    content, results = random_case(seed, ties=False)
    truth, cap = read_truth(content), [None, 4][seed % 2]
    copies = np.random.default_rng(seed).integers(0, 6, (len(truth.image_ids), 9), np.uint16)
    drawn = resample(truth, read_results(results, truth), [copies], cap)
    assert len(drawn) == 26
    for n, column in enumerate(copies.T):
        expected = evaluate(*with_copies(content, results, column), max_dets=cap).metrics
        assert {key: values[n] for key, values in drawn.items()} == pytest.approx(
            {key: expected[key] for key in drawn}, abs=1e-12, nan_ok=True
        )


def finding(truth, images):
    return read_results(make_results((image, 1, BOX, 1) for image in images), truth)


def test_the_interval_is_that_of_paired_proportions():
    # With one object an image and no false alarm, all-point AP is the share of images found.
    truth = read_truth(make_truth([(n, 1, BOX) for n in range(400)], range(400)))
    models = {"a": range(200), "same": range(200), "more": range(240), "other": range(196, 400)}
    comparison = compare(truth, {name: finding(truth, found) for name, found in models.items()})
    same, more, other = (d["iou/AP50_all_point"] for d in comparison.differences.values())
    assert (same.value, same.low, same.high) == (0, 0, 0)
    margin = 1.96 * math.sqrt(0.1 * 0.9 / 400)
    assert more.value == pytest.approx(0.1)
    assert (more.low, more.high) == pytest.approx((0.1 - margin, 0.1 + margin), abs=0.005)
    assert other.low < 0 < other.value < other.high


def test_the_seed_fixes_the_interval():
    truth = read_truth(make_truth([(n, 1, BOX) for n in range(50)], range(50)))
    models = {"a": finding(truth, range(20)), "b": finding(truth, range(10, 45))}
    one, again, other = (compare(truth, models, resamples=30, seed=s) for s in (1, 1, 2))
    assert one.differences == again.differences != other.differences


def test_one_image_gives_no_interval():
    truth = read_truth(make_truth([(1, 1, BOX)]))
    comparison = compare(truth, {"a": finding(truth, []), "b": finding(truth, [1])})
    difference = comparison.differences["b"]["iou/mAP"]
    assert difference.value == 1 and math.isnan(difference.low) and comparison.resamples == 0
