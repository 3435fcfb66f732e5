import copy

import pytest
import torch
from mmdet.registry import MODELS

from mmrsdet.errors import InputError
from tests.detectors import batch, build, detections, narrow_config

SEPARATE = {"ssd": "ssd", "retinanet": "retinanet", "frcnn": "improved-frcnn"}


@pytest.fixture(scope="module")
def settings():
    return narrow_config("joint_small_nwpu", {"model.precision": "fp32"}).model


def on_its_own(joint, settings, name):
    """A member as an ordinary detector, with a copy of the shared backbone."""
    member = copy.deepcopy(settings.members[name])
    member.backbone = dict(settings.backbone, out_indices=member.backbone.out_indices)
    alone = build(dict(member, data_preprocessor=settings.data_preprocessor))
    weights = joint.members[joint.names.index(name)].state_dict()
    alone.load_state_dict(weights | joint.backbone.state_dict(prefix="backbone."))
    return alone


def total_loss(model):
    return model.parse_losses(model.train()(**batch(model), mode="loss"))[0]


def test_the_backbones_gradient_is_the_sum_of_the_members(settings):
    joint = build(settings)
    members = [on_its_own(joint, settings, name) for name in joint.names]
    for models in ([joint], members):
        torch.manual_seed(1)
        sum(map(total_loss, models)).backward()
    found, *parts = (model.backbone.layer2[0].conv1.weight.grad for model in (joint, *members))
    assert all(part.any() for part in parts)
    assert (found - sum(parts)).norm() < 1e-3 * found.norm()


def test_it_predicts_the_fusion_of_its_members(settings):
    joint, samples = build(settings), {}
    for name in joint.names:
        alone = on_its_own(joint, settings, name).eval()
        with torch.no_grad():
            (samples[name], _) = alone(**batch(alone, training=False), mode="predict")
        found = detections(build(dict(settings, test_cfg=dict(member=name))))
        assert torch.allclose(found.bboxes, samples[name].pred_instances.bboxes, atol=1e-2)
    fusion = dict(weights=dict(ssd=1, retinanet=2, frcnn=3), lone_threshold=0)
    expected = MODELS.build(dict(fusion, type="WeightedBoxEnsemble"))(samples).pred_instances
    found = detections(build(dict(settings, fusion=fusion)))
    assert len(found) > 20 and torch.allclose(found.bboxes, expected.bboxes, atol=1e-2)


def test_an_unknown_member_is_named(settings):
    with pytest.raises(InputError, match=r"'yolo' is unknown.*retinanet"):
        build(dict(settings, test_cfg=dict(member="yolo")))


@pytest.mark.parametrize("name", SEPARATE)
def test_a_member_has_the_layers_of_the_separate_model(settings, name):
    separate = build(narrow_config(f"{SEPARATE[name]}_small_nwpu").model)
    found, expected = (
        {key: weight.shape for key, weight in model.named_parameters() if "backbone" not in key}
        for model in (build(settings.members[name]), separate)
    )
    assert found == expected
