import pytest
import torch
from mmdet.models.task_modules import MaxIoUAssigner
from mmengine.structures import InstanceData

from mmrsdet.models.fast.assigner import StreamingAssigner
from mmrsdet.ops import assignment
from tests.tensors import on_each_device, random_boxes


@on_each_device
@pytest.mark.parametrize("truths", [0, 1, 60])
@pytest.mark.parametrize(
    "settings",
    [
        dict(pos_iou_thr=0.7, neg_iou_thr=0.3, min_pos_iou=0.3),
        dict(pos_iou_thr=0.5, neg_iou_thr=0.4, min_pos_iou=0),
        dict(pos_iou_thr=0.5, neg_iou_thr=0.5, gt_max_assign_all=False),
        dict(pos_iou_thr=0.5, neg_iou_thr=0.5, match_low_quality=False),
    ],
)
def test_equals_mmdets_assigner(device, truths, settings):
    # Whole numbers on a small canvas give many ties.
    priors = InstanceData(priors=random_boxes(3000, 20).round()).to(device)
    labels = torch.arange(truths) % 7
    truth = InstanceData(bboxes=random_boxes(truths, 24, 1).round(), labels=labels).to(device)
    ours, theirs = (
        kind(**settings).assign(priors, truth) for kind in (StreamingAssigner, MaxIoUAssigner)
    )
    for name in ("gt_inds", "labels", "max_overlaps"):
        assert getattr(ours, name).equal(getattr(theirs, name)), name


@pytest.mark.parametrize("claim_ties", [False, True])
def test_the_path_for_other_devices_agrees(claim_ties, monkeypatch):
    monkeypatch.setattr(assignment, "OVERLAPS_PER_BLOCK", 7 * 3000)
    arguments = random_boxes(60, 24, 1).round(), random_boxes(3000, 20).round(), 0.3, claim_ties
    torch.testing.assert_close(
        assignment._match_priors.portable(*arguments), tuple(assignment.match_priors(*arguments))
    )
