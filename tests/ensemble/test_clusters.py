import numpy as np
import pytest
from pycocotools import mask

from mmrsdet.annotations.arrays import Detections
from mmrsdet.ensemble.clusters import find_clusters
from mmrsdet.errors import InputError
from tests.ensemble.simulation import detections


def reference_clusters(models, threshold):
    """The rule as the docs state it, with no index, on pycocotools' IoU."""
    rows = [
        (-d.score[i], *d.xywh[i], m, d.image[i], d.label[i])
        for m, d in enumerate(models)
        for i in range(len(d))
    ]
    xywh = np.vstack([model.xywh for model in models])
    iou = mask.iou(xywh, xywh, [0] * len(xywh))
    free, clusters = sorted(range(len(rows)), key=rows.__getitem__), []
    while free:
        seed, cluster = free[0], []
        near = [i for i in free if rows[i][6:] == rows[seed][6:] and iou[seed, i] > threshold]
        for model in range(len(models)):
            own = [i for i in near if rows[i][5] == model]
            cluster.append(max(own, key=iou[seed].__getitem__, default=-1))
        free = [i for i in free if i not in cluster]
        clusters.append(cluster)
    return sorted(clusters)


def crowded_model(rng, count=120):
    """Whole pixels and coarse scores, so that ties abound, in sizes from 2 to 250."""
    sides = np.round(2 ** rng.uniform(1, 8, (count, 1)) * rng.uniform(0.7, 1, (count, 2)))
    xywh = np.hstack([rng.integers(-20, 20, (count, 2)), sides])
    image, label = rng.integers(0, 2, (2, count)).astype(np.int32)
    return Detections(image, label, xywh, rng.integers(0, 6, count) / 5)


@pytest.mark.parametrize("threshold", [0.05, 0.5, 0.8])
@pytest.mark.parametrize("seed", range(6))
def test_equals_the_plain_algorithm(seed, threshold):
    rng = np.random.default_rng(seed)
    models = [crowded_model(rng) for _ in range(2 + seed % 3)]
    found = find_clusters(dict(zip("abcd", models, strict=False)), threshold)
    assert sorted(found.members.tolist()) == reference_clusters(models, threshold)


def test_an_iou_of_exactly_the_threshold_does_not_join():
    models = {"a": detections([0, 0, 10, 10, 0.9]), "b": detections([0, 0, 10, 5, 0.8])}
    assert find_clusters(models, 0.5).members.tolist() == [[0, -1], [-1, 1]]


def test_the_closest_box_joins_rather_than_the_boldest():
    models = {
        "a": detections([0, 0, 10, 10, 0.9]),
        "b": detections([2, 0, 10, 10, 0.8], [1, 0, 10, 10, 0.1]),
    }
    assert find_clusters(models, 0.5).members.tolist() == [[0, 2], [-1, 1]]


def test_agreement_counts_an_absent_model_as_zero():
    a, b = detections([0, 0, 10, 10, 0.9]), detections([0, 0, 10, 8, 0.5])
    clusters = find_clusters({"a": a, "b": b, "c": detections()}, 0.5)
    assert clusters.agreement.tolist() == [[0.4, 0.4, 0]]
    assert clusters.scores.tolist() == [[0.9, 0.5, 0]]


@pytest.mark.parametrize(
    "row",
    [
        [0, 0, 5, 5, 1.5],
        [0, 0, 5, 5, -0.1],
        [0, 0, 5, 5, np.nan],
        [np.inf, 0, 5, 5, 0.5],
        [0, 0, 5, np.nan, 0.5],
        [0, 0, -5, 5, 0.5],
    ],
)
def test_a_bad_number_names_its_model(row):
    with pytest.raises(InputError, match="model 'b'"):
        find_clusters({"a": detections([0, 0, 5, 5, 1]), "b": detections(row)}, 0.5)


def test_a_heap_of_boxes_is_refused():
    heap = detections(*[[0, 0, 10, 10, 0.5]] * 20_000)
    with pytest.raises(InputError, match="Apply NMS"):
        find_clusters({"a": heap, "b": heap}, 0.5)
