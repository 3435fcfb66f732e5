import json

import pytest
import torch

import mmrsdet.plugin  # noqa: F401  # isort: skip
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData

from mmrsdet.errors import InputError


def sample(*rows, img_id=1):
    """Rows of x1, y1, x2, y2, score and label."""
    table = torch.tensor(rows, dtype=torch.float32).reshape(-1, 6)
    instances = InstanceData(bboxes=table[:, :4], scores=table[:, 4], labels=table[:, 5].long())
    return DetDataSample(metainfo={"img_id": img_id}, pred_instances=instances)


def rows(fused):
    found = fused.pred_instances
    return torch.column_stack([found.bboxes, found.scores, found.labels]).tolist()


def build(**settings):
    return MODELS.build({"type": "WeightedBoxEnsemble", "weights": {"a": 3, "b": 1}, **settings})


A = sample([1000, 0, 1040, 40, 0.5, 0], [0, 0, 9, 9, 0.875, 1])
B = sample([1004, 0, 1048, 40, 1.0, 0])
FUSED = [[0, 0, 9, 9, 0.875, 1], [1001, 0, 1042, 40, 0.625, 0]]


def test_fuses_in_pixels_and_leaves_its_inputs_alone():
    before = rows(A)
    fused = build()({"b": B, "a": A})
    assert (rows(fused), fused.img_id, rows(A)) == (FUSED, 1, before)


def test_fuses_lists_with_empty_images():
    nothing = sample(img_id=2)
    assert list(map(rows, build()({"a": [A, nothing], "b": [B, nothing]}))) == [FUSED, []]


def test_files_give_the_same_boxes(tmp_path):
    def as_coco(table):
        return [
            {"image_id": 1, "category_id": int(c), "bbox": [x, y, x2 - x, y2 - y], "score": score}
            for x, y, x2, y2, score, c in table
        ]

    build().fuse_files({"a": as_coco(rows(A)), "b": as_coco(rows(B))}, tmp_path / "fused.json")
    assert json.loads((tmp_path / "fused.json").read_text()) == as_coco(FUSED[::-1])


def test_classes_are_matched_by_name():
    classes = {"a": ["ship", "dam", "bridge"], "b": ["dam", "bridge", "ship"]}
    b = sample([1004, 0, 1048, 40, 1.0, 2])
    assert rows(build(member_classes=classes)({"a": A, "b": b})) == FUSED


@pytest.mark.parametrize(
    ("settings", "predictions", "message"),
    [
        ({}, {"a": A}, "'b' is missing"),
        ({}, {"a": A, "b": sample(img_id=2)}, "different images"),
        ({}, {"a": [A, A], "b": [B]}, "same images"),
        ({"weights": [1, 2]}, {}, "weights=dict"),
        ({"fitted": "ensemble.json"}, {}, "either"),
        ({"member_classes": {"a": ["ship"], "b": ["dam"]}}, {}, r"lacks \['ship'\]"),
        ({"classes": ["ship"]}, {"a": A, "b": B}, "'a' predicts labels from 0 to 1"),
    ],
)
def test_mistakes_get_a_message(settings, predictions, message):
    with pytest.raises(InputError, match=message):
        build(**settings)(predictions)
