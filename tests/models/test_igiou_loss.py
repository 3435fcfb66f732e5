import math

import pytest
import torch
import torchvision
from mmdet.registry import MODELS
from mmengine.registry import DefaultScope

from mmrsdet.errors import InputError
from mmrsdet.models.igiou_loss import IGIoULoss
from tests.tensors import on_each_device, random_boxes, value_and_gradients


def test_by_hand():
    # IoU 1/7, union 7, hull 9.
    loss = IGIoULoss()(torch.tensor([[0.0, 0, 2, 2]]), torch.tensor([[1.0, 1, 3, 3]]))
    assert loss.item() == pytest.approx(-2 * math.log((1 / 7 + 7 / 9) / 2))


def test_equals_equation_7_on_torchvisions_giou():
    target = random_boxes(200, 100, 1).double()

    def equation_7(boxes):
        giou = 1 - torchvision.ops.generalized_box_iou_loss(boxes, target, eps=0)
        return 2 * math.log(2) - 2 * torch.log(1 + giou)

    boxes, loss = random_boxes(200, 100).double(), IGIoULoss(reduction="none")
    ours = value_and_gradients(lambda x: loss(x, target), boxes)
    torch.testing.assert_close(ours, value_and_gradients(equation_7, boxes))


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    ("box", "target"),
    [
        ([0, 0, 1, 1], [40000, 40000, 40256, 40256]),
        ([5, 5, 5, 5], [5, 5, 5, 5]),
        ([5, 5, 5, 5], [900, 900, 900, 900]),
        ([5, 5, 5, 90], [5, 5, 5, 9]),
        ([0, 0, 0, 900], [7, 7, 7, 7]),
        ([9, 9, 2, 2], [1, 1, 8, 8]),
    ],
)
def test_is_finite_for_distant_and_degenerate_boxes(device, dtype, box, target):
    box, target = (torch.tensor([b], dtype=dtype, device=device) for b in (box, target))
    loss = IGIoULoss(loss_weight=10)(box.requires_grad_(), target)
    loss.backward()
    assert loss.dtype == torch.float32
    assert loss.isfinite() and box.grad.isfinite().all()


def test_is_finite_in_float16_for_any_mixture_of_awkward_corners():
    torch.manual_seed(0)
    corners = torch.tensor([0, 1e-4, 0.002, 1, 5, 5.004, 900, 60000]).half()
    boxes, targets = corners[torch.randint(len(corners), (2, 20000, 4))]
    losses = IGIoULoss(reduction="none", loss_weight=10)(boxes.requires_grad_(), targets)
    losses.sum().backward()
    assert (losses >= 0).all() and losses.isfinite().all() and boxes.grad.isfinite().all()


def test_the_gradient_pulls_the_farthest_box_towards_its_target():
    box = torch.tensor([[0.0, 0, 2, 2]], requires_grad=True)
    IGIoULoss()(box, torch.tensor([[1e5, 1e5, 1e5 + 2, 1e5 + 2]])).backward()
    assert (box.grad[0, 2:] < -0.1).all()


@pytest.mark.parametrize("count", [0, 3])
def test_no_positives_give_zero_with_a_gradient(count):
    boxes = torch.zeros(count, 4, requires_grad=True)
    loss = IGIoULoss()(boxes, torch.zeros(count, 4), torch.zeros(count, 4))
    loss.backward()
    assert loss == 0 and not boxes.grad.any()


def test_weights_and_the_average_factor_are_mmdets():
    boxes, target, weight = (
        random_boxes(4, 50),
        random_boxes(4, 50, 1),
        torch.tensor([1.0, 0, 2, 1]),
    )
    each = IGIoULoss()(boxes, target, reduction_override="none")
    loss = IGIoULoss(loss_weight=3)(boxes, target, weight[:, None].expand(4, 4), avg_factor=8)
    assert loss.item() == pytest.approx(3 * (each * weight).sum().item() / 8)


@pytest.mark.parametrize("head", ["Shared2FCBBoxHead", "RetinaHead"])
def test_a_head_that_encodes_its_boxes_is_refused(head):
    settings = dict(type=head, num_classes=2, in_channels=4, loss_bbox=dict(type="IGIoULoss"))
    with DefaultScope.overwrite_default_scope("mmdet"):
        with pytest.raises(InputError, match="reg_decoded_bbox=True"):
            MODELS.build(settings)
        assert isinstance(MODELS.build(settings | {"reg_decoded_bbox": True}).loss_bbox, IGIoULoss)


@pytest.mark.parametrize("head", ["FCOSHead", "GFLHead", "ATSSHead"])
def test_heads_that_always_decode_are_accepted(head):
    settings = dict(type=head, num_classes=2, in_channels=32, loss_bbox=dict(type="IGIoULoss"))
    if head != "FCOSHead":
        settings["anchor_generator"] = dict(
            type="AnchorGenerator", strides=[8], ratios=[1], scales=[8]
        )
    with DefaultScope.overwrite_default_scope("mmdet"):
        assert isinstance(MODELS.build(settings).loss_bbox, IGIoULoss)


def test_modules_that_are_not_mmdets_heads_are_not_watched():
    module = torch.nn.Module()
    module.reg_decoded_bbox = False
    module.loss_bbox = IGIoULoss()
    assert not torch.nn.modules.module._global_module_registration_hooks
