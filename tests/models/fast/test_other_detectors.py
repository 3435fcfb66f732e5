"""FastDetector on mmdet's own configs. Run these beside a compiled mmcv too."""

import copy
from pathlib import Path

import mmdet
import pytest
import torch
from mmdet.models import FPN, FasterRCNN, RetinaHead, RetinaNet
from torch import nn

from mmrsdet.models.fast.detector import accelerate
from mmrsdet.models.fast.known import is_known
from mmrsdet.models.fast.precision import AsStock, LowPrecision
from tests.detectors import (
    SHIPPED,
    batch,
    build,
    detections,
    distance,
    gradients,
    losses,
    narrow_config,
)

MMDET_CONFIGS = Path(mmdet.__file__).parent / ".mim" / "configs"
RETINANET = "retinanet/retinanet_r50_fpn_1x"
NARROW_NORM = {"bbox_head.norm_cfg": dict(type="GN", num_groups=2)}
FAMILIES = {
    "atss/atss_r50_fpn_1x": NARROW_NORM,
    "cascade_rcnn/cascade-mask-rcnn_r50_fpn_1x": {},
    "dcnv2/faster-rcnn_r50-mdconv-c3-c5_fpn_1x": {},
    "detr/detr_r18_8xb2-500e": {},
    "dino/dino-4scale_r50_8xb2-12e": {},
    "faster_rcnn/faster-rcnn_x101-32x4d_fpn_1x": {"backbone.depth": 50, "backbone.groups": 2},
    "fcos/fcos_r50-caffe_fpn_gn-head_1x": NARROW_NORM,
    "gfl/gfl_r50_fpn_1x": NARROW_NORM,
    "gn+ws/faster-rcnn_r50_fpn_gn-ws-all_1x": {},
    "groie/faste-rcnn_r50_fpn_groie_1x": {},
    "libra_rcnn/libra-faster-rcnn_r50_fpn_1x": {},
    "sparse_rcnn/sparse-rcnn_r50_fpn_1x": {},
    "vfnet/vfnet_r50_fpn_1x": NARROW_NORM,
    "yolox/yolox_s_8xb8-300e": {
        "backbone.widen_factor": 1 / 32,
        "data_preprocessor": dict(batch_augments=None, mean=[128] * 3, std=[1000] * 3),
    },
    RETINANET: {},
}


def stock_detector(name):
    settings = {f"model.{key}": value for key, value in FAMILIES[name].items()}
    return build(narrow_config(MMDET_CONFIGS / f"{name}_coco.py", settings).model)


def outcome(model, with_gradients=False):
    found = detections(model)
    by_name = losses(model)
    if with_gradients:
        by_name["loss"].backward()
    return found, by_name


@pytest.mark.parametrize("name", FAMILIES, ids=lambda name: name.split("/")[0])
def test_losses_and_detections_equal_stock(name):
    stock = stock_detector(name)
    exact, narrow = (accelerate(copy.deepcopy(stock), each) for each in ("fp32", "bf16"))
    expected, expected_losses = outcome(stock, with_gradients=True)
    assert len(expected) > 5

    found, found_losses = outcome(exact, with_gradients=True)
    torch.testing.assert_close(found_losses, expected_losses, atol=1e-5, rtol=1e-4)
    assert distance(gradients(exact), gradients(stock)) < 1e-2
    torch.testing.assert_close(found.scores, expected.scores, atol=1e-5, rtol=1e-4)
    assert torch.cdist(found.bboxes, expected.bboxes, p=1).amin(1).median() < 0.01

    # Rounding reorders scores that nearly tie, so other boxes win and other RoIs are sampled.
    found, found_losses = outcome(narrow)
    assert {found.bboxes.dtype, found.scores.dtype, found_losses["loss"].dtype} == {torch.float32}
    assert found_losses["loss"].item() == pytest.approx(expected_losses["loss"].item(), rel=0.05)
    assert found.scores.max().item() == pytest.approx(expected.scores.max().item(), rel=0.15)


class Probe:
    """Mixed into a class, it makes one that FastDetector cannot know."""

    def forward(self, inputs):
        maps = [inputs] if isinstance(inputs, torch.Tensor) else inputs
        self.seen = [(each.dtype, each.stride()) for each in (*maps, *self.parameters(False))]
        self.seen.append(torch.is_autocast_enabled("cpu"))
        return super().forward(inputs)


@pytest.mark.parametrize(
    "path", ["backbone.layer2.0.conv2", "backbone.layer4.1.bn1", "neck", "bbox_head"]
)
def test_what_is_unknown_gets_stocks_types_and_layout(path):
    stock = stock_detector(RETINANET).eval()
    part = stock.get_submodule(path)
    part.__class__ = type("Own", (Probe, type(part)), {})
    fast = accelerate(copy.deepcopy(stock), "bf16")
    for model in (stock, fast):
        detections(model)
    assert fast.get_submodule(path).seen == part.seen
    assert isinstance(fast.backbone.forward, LowPrecision)


def test_an_unknown_detector_gets_stocks_features():
    class Own(RetinaNet):
        def extract_feat(self, images):
            return [level.view(-1).view(level.shape) for level in super().extract_feat(images)]

    model = stock_detector(RETINANET)
    model.__class__ = Own
    levels = accelerate(model, "bf16").extract_feat(batch(model)["inputs"])
    assert {level.dtype for level in levels} == {torch.float32}


@pytest.mark.parametrize("kind", [FasterRCNN, FPN, RetinaHead, nn.Conv2d])
def test_a_subclass_is_known_if_it_only_adds_a_constructor(kind):
    for method, expected in (("__init__", True), ("forward", False)):
        own = type("Own", (kind,), {method: lambda self: None})
        assert is_known(object.__new__(own)) == expected


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_config_is_fast_throughout(name):
    model = build(narrow_config(name).model)
    forwards = {path: vars(part).get("forward") for path, part in model.named_modules()}
    assert not any(isinstance(forward, AsStock) for forward in forwards.values())
    assert not forwards["backbone"].wide and not forwards["backbone"].contiguous
    assert not {nn.Conv2d, nn.Linear} & set(map(type, model.modules()))
