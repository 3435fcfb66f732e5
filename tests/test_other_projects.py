"""mmrsdet in users' own configs, under mmdet's own scripts."""

import json
import math
import subprocess
import sys
from pathlib import Path

import mmdet
import pytest
import torch
from mmdet.apis import inference_detector, init_detector
from mmdet.registry import MODELS
from mmdet.testing import demo_mm_inputs
from mmengine.config import Config
from mmengine.registry import init_default_scope

from mmrsdet.annotations.nwpu import NWPU
from mmrsdet.cli import main
from mmrsdet.engine.config import read_config, skip_pretrained_weights
from mmrsdet.engine.inference import load_detector
from mmrsdet.settings.tree import sections
from tests.runs import CONFIG, CONFIG_FILE, on_cpus, saved

MMDET = Path(mmdet.__file__).parent / ".mim"
OWN_CONFIG = """
_base_ = "mmdet::cascade_rcnn/cascade-rcnn_r50_fpn_1x_coco.py"
custom_imports = dict(imports=["mmrsdet.plugin"])

model = _base_.model
model.backbone.update(depth=18, base_channels=8, init_cfg=None)
model.neck.update(in_channels=[8, 16, 32, 64], out_channels=8)
model.rpn_head.update(in_channels=8, feat_channels=8)
model.roi_head.bbox_roi_extractor.update(type="MultiLevelFusionRoIExtractor", out_channels=8)
for head in model.roi_head.bbox_head:
    head.update(in_channels=32, fc_out_channels=16, num_classes=10, reg_decoded_bbox=True)
    head.loss_bbox = dict(type="IGIoULoss")
del head

data = dict(
    data_root=ROOT, ann_file=TRUTH, metainfo=dict(classes=CLASSES),
    data_prefix=dict(img=""),
    pipeline=[dict(type="LoadImageFromFile"), dict(type="Resize", scale=(96, 96)),
              dict(type="LoadAnnotations"), dict(type="PackDetInputs")],
)
train_dataloader = val_dataloader = dict(dataset=data, num_workers=0, persistent_workers=False)
val_evaluator = dict(type="GIoUMetric", ann_file=TRUTH)
train_cfg = dict(max_epochs=1)
visualizer = dict(vis_backends=[dict(type="TensorboardVisBackend")])
"""


def train_with_mmdets_script(folder, text, *arguments):
    (folder / "own.py").write_text(text)
    command = [sys.executable, MMDET / "tools/train.py", "own.py", "--work-dir", "run", *arguments]
    subprocess.run(command, cwd=folder, env=on_cpus(), check=True, timeout=300)
    return folder / "run"


def test_a_cascade_with_our_parts_trains_validates_and_logs_to_tensorboard(scenes, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    truth = str(tmp_path / "truth.json")
    main(["export-coco", "nwpu", str(scenes), "--split", "val", "--out", truth])
    names = f"ROOT, TRUTH, CLASSES = {str(scenes)!r}, {truth!r}, {NWPU.CLASSES}"
    run = train_with_mmdets_script(tmp_path, names + OWN_CONFIG)
    assert saved(run / "epoch_1.pth")["meta"]["iter"] == 2
    logged = events.EventAccumulator(str(next(run.glob("*/vis_data")))).Reload()
    assert logged.Scalars("s2.loss_bbox")[-1].value > 0
    assert 0 <= logged.Scalars("giou/mAP")[-1].value <= logged.Scalars("iou/mAP")[-1].value


def test_a_shipped_config_is_inherited_under_mmdets_script(scenes, tmp_path):
    text = f"""
_base_ = __import__("mmrsdet").CONFIGS + "demo/{CONFIG}.py"
train_cfg = dict(max_epochs=1)
train_dataloader = dict(dataset=dict(data_root={json.dumps(str(scenes))}))
custom_hooks = []
"""
    meta = saved(train_with_mmdets_script(tmp_path, text) / "epoch_1.pth")["meta"]
    # Our dataset has brought the hooks that it needs.
    assert meta["epoch"] == 1 and len(meta["training_pictures"]) == 8


def test_a_shipped_config_is_inherited_by_the_packages_name(tmp_path):
    (tmp_path / "own.py").write_text(f"_base_ = 'mmrsdet::demo/{CONFIG}.py'")
    assert read_config(tmp_path / "own.py").to_dict() == read_config(CONFIG).to_dict()


def test_init_detector_finds_what_our_loader_finds(scenes, trained):
    theirs = init_detector(CONFIG_FILE, str(trained), device="cpu")
    ours = load_detector(CONFIG, trained, "cpu")
    image = str(scenes / "positive image set/001.jpg")
    boxes = [inference_detector(model, image).pred_instances.bboxes for model in (theirs, ours)]
    assert len(boxes[0]) and torch.equal(*boxes)
    assert theirs.dataset_meta["classes"] == NWPU.CLASSES


def losses_of(name, change):
    config = Config.fromfile(MMDET / "configs" / f"{name}_coco.py")
    skip_pretrained_weights(config)
    # Frozen, the backbone needs no backward pass.
    config.model.backbone.frozen_stages = 4
    change(config.model)
    init_default_scope("mmdet")
    torch.manual_seed(0)
    model = MODELS.build(config.model)
    if hasattr(model, "rpn_head"):
        model.rpn_head.init_weights()
    batch = demo_mm_inputs(2, [[3, 64, 96]] * 2, [3, 0], with_mask="mask" in name)
    losses = model(**model.data_preprocessor(batch, training=True), mode="loss")
    total, by_name = model.parse_losses(losses)
    total.backward()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)
    return {key: float(value.detach()) for key, value in by_name.items()}


@pytest.mark.parametrize(
    "name",
    [
        "atss/atss_r50_fpn_1x",
        "autoassign/autoassign_r50-caffe_fpn_1x",
        "detr/detr_r50_8xb2-150e",
        "fcos/fcos_r50-caffe_fpn_gn-head-center-normbbox-centeronreg-giou_1x",
        "gfl/gfl_r50_fpn_1x",
        "rtmdet/rtmdet_tiny_8xb32-300e",
        "sparse_rcnn/sparse-rcnn_r50_fpn_1x",
        "vfnet/vfnet_r50_fpn_1x",
    ],
)
def test_igiou_takes_the_place_of_giou_in_each_kind_of_head(name):
    def swap(model):
        losses = [part for part in sections(model) if part.get("type") == "GIoULoss"]
        assert losses
        for loss in losses:
            loss["type"] = "IGIoULoss"

    assert math.isfinite(losses_of(name, swap)["loss"])


def test_mask_rcnn_fuses_its_levels_for_boxes_and_for_masks():
    def fuse(model):
        head = model.roi_head
        head.bbox_roi_extractor.type = head.mask_roi_extractor.type = "MultiLevelFusionRoIExtractor"
        model.train_cfg.rcnn.sampler.num = 8
        head.bbox_head.in_channels = head.mask_head.in_channels = 4 * 256

    losses = losses_of("mask_rcnn/mask-rcnn_r50_fpn_1x", fuse)
    assert losses["loss_mask"] > 0 and losses["loss_bbox"] > 0
