import pytest
import torch
from mmengine.structures import InstanceData

import mmrsdet.plugin  # noqa: F401
from mmrsdet.errors import InputError
from mmrsdet.models.instances import to_detections, to_instances


def instances(boxes):
    return InstanceData(bboxes=boxes, scores=torch.ones(len(boxes)), labels=torch.zeros(len(boxes)))


@pytest.mark.parametrize("columns", [4, 5, 8])
@pytest.mark.parametrize("count", [0, 4])
def test_boxes_keep_their_number_and_kind(count, columns):
    boxes = torch.arange(count * columns * 1.0).reshape(count, columns)
    assert torch.equal(to_instances(to_detections(instances(boxes)), "cpu").bboxes, boxes)


def test_boxes_of_another_length_never_become_more_boxes():
    with pytest.raises(InputError, match=r"shape \(4, 6\)"):
        to_detections(instances(torch.ones(4, 6)))
