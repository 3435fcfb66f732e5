import pytest
import torch
from mmengine.structures import InstanceData

import mmrsdet.plugin  # noqa: F401
from mmrsdet.errors import InputError
from mmrsdet.models.instances import to_detections


def instances(boxes):
    return InstanceData(bboxes=boxes, scores=torch.ones(len(boxes)), labels=torch.zeros(len(boxes)))


def test_boxes_of_another_length_never_become_more_boxes():
    with pytest.raises(InputError, match=r"shape \(4, 5\)"):
        to_detections(instances(torch.ones(4, 5)))
