import copy

import pytest
import torch
from mmdet.registry import MODELS
from mmdet.testing import demo_mm_inputs
from mmengine.registry import init_default_scope

from mmrsdet.compat import operators
from mmrsdet.engine.config import read_config, skip_pretrained_weights
from mmrsdet.engine.stock import stock_config
from mmrsdet.settings.tree import sections
from tests.tensors import on_each_device

NARROW_R50 = {
    "model.backbone.base_channels": 8,
    "model.neck.in_channels": [32, 64, 128, 256],
    "model.roi_head.bbox_head.fc_out_channels": 32,
    "model.train_cfg.rpn_proposal": dict(nms_pre=40, max_per_img=60),
    "model.train_cfg.rcnn.sampler.num": 32,
    "model.test_cfg.rpn": dict(nms_pre=20, max_per_img=20),
}


def fast_and_stock(name, precision="fp32", device="cpu"):
    init_default_scope("mmdet")
    config = read_config(name, NARROW_R50 | {"model.precision": precision})
    skip_pretrained_weights(config)
    plain = stock_config(config)
    for section in sections(plain.model):
        if section.get("type") == "RoIAlign":
            section["use_torchvision"] = operators.are_supplied()
    torch.manual_seed(0)
    fast, stock = MODELS.build(config.model), MODELS.build(plain.model)
    # Batch norm that does something, and objectness scores that do not tie.
    for layer in stock.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            for tensor in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
                tensor.data += 0.3 * torch.rand_like(tensor)
    stock.rpn_head.rpn_cls.weight.data *= 10
    fast.load_state_dict(stock.state_dict())
    return fast.to(device), stock.to(device)


def batch(model, objects=(3, 0), **options):
    shapes = [(3, 96, 130), (3, 70, 100)]
    data = demo_mm_inputs(2, shapes, num_items=list(objects), num_classes=10, **options)
    return model.data_preprocessor(data, training=True)


def losses_and_gradients(model):
    torch.manual_seed(1)
    total, losses = model.parse_losses(model.train()(**batch(model), mode="loss"))
    total.backward()
    return dict(losses), {name: p.grad for name, p in model.named_parameters() if p.requires_grad}


@torch.no_grad()
def detections(model):
    found = model(**batch(model), mode="predict")[0].pred_instances
    return found.bboxes, found.scores


@on_each_device
@pytest.mark.parametrize("name", ["fpn_r50_nwpu", "fpn-mlff-igiou_r50_nwpu"])
def test_fp32_losses_gradients_and_detections_equal_stock(name, device):
    fast, stock = fast_and_stock(name, device=device)
    (losses, gradients), (stock_losses, stock_gradients) = map(losses_and_gradients, (fast, stock))
    torch.testing.assert_close(losses, stock_losses, atol=1e-5, rtol=1e-5)
    assert gradients.keys() == stock_gradients.keys()
    # Distributed training warns otherwise.
    assert all(
        p.grad.stride() == p.stride() for p in fast.parameters() if p.is_cpu and p.requires_grad
    )
    for key, expected in stock_gradients.items():
        assert (gradients[key] - expected).norm() <= 1e-3 * expected.norm(), key
    (boxes, scores), (stock_boxes, stock_scores) = detections(fast.eval()), detections(stock.eval())
    assert len(scores) > 10
    torch.testing.assert_close(scores, stock_scores)
    assert torch.cdist(boxes, stock_boxes, p=1).amin(1).max() < 0.01
    stock.load_state_dict(fast.state_dict())


@on_each_device
def test_bf16_runs_the_network_narrow_and_the_boxes_wide(device):
    fast, stock = fast_and_stock("fpn-mlff-igiou_r50_nwpu", "bf16", device)
    assert fast.train().extract_feat(batch(fast)["inputs"])[0].dtype == torch.bfloat16
    (losses, gradients), (stock_losses, _) = map(losses_and_gradients, (fast, stock))
    for key in ("loss_rpn_cls", "loss_rpn_bbox", "loss_cls"):
        assert losses[key].item() == pytest.approx(stock_losses[key].item(), rel=0.1)
    assert all(gradient.isfinite().all() for gradient in gradients.values())
    assert {tensor.dtype for tensor in detections(fast.eval())} == {torch.float32}


def test_a_cpu_without_bf16_instructions_stays_in_fp32(monkeypatch):
    monkeypatch.setattr("mmrsdet.models.fast.precision.has_bfloat16", lambda device: False)
    fast, _ = fast_and_stock("fpn_r50_nwpu", "auto")
    assert fast.extract_feat(batch(fast)["inputs"])[0].dtype == torch.float32


@torch.no_grad()
def test_inference_follows_every_change_of_the_weights():
    fast, stock = (model.eval() for model in fast_and_stock("fpn_r50_nwpu"))
    images = batch(fast)["inputs"]
    before = fast.extract_feat(images)
    twin = copy.deepcopy(fast)
    stock.backbone.bn1.running_mean += 1
    fast.load_state_dict(stock.state_dict())
    torch.testing.assert_close(fast.extract_feat(images), stock.extract_feat(images))
    # As mmengine's EMAHook swaps weights before a validation loop.
    for model in (fast, stock):
        model.backbone.conv1.weight.data.mul_(2)
    torch.testing.assert_close(fast.eval().extract_feat(images), stock.extract_feat(images))
    torch.testing.assert_close(twin.extract_feat(images), before)
