import tarfile
from pathlib import Path

import pytest
import torch
from mmdet.registry import MODELS

from mmrsdet.engine import runs
from mmrsdet.engine.config import read_config, set_data_root
from mmrsdet.settings.tree import sections

# The other arms only combine these parts, as tests/test_configs.py shows.
ARMS = ["fpn", "fpn-mlff-igiou"]
BASELINES = ["faster-rcnn-c4", "panet", "mask-rcnn", "fpn-giou12", "fpn-mlff-sum"]

FEW_ROIS = 32


def shortened(name, root, settings):
    """The whole network, on small images and few RoIs."""
    config = read_config(name, settings)
    set_data_root(config, root)
    for part in sections(config.model.train_cfg.rcnn):
        if "num" in part:
            part["num"] = FEW_ROIS
    config.model.test_cfg.rpn.max_per_img = FEW_ROIS
    return config


def trainable_count(config):
    with torch.device("meta"):
        return sum(weight.requires_grad for weight in MODELS.build(config.model).parameters())


def unpack_images_and_their_labels(archive, root):
    """Of DIOR's 23,463 label files, the copy has images for ten."""
    with tarfile.open(archive) as tar:
        pictured = {Path(name).stem for name in tar.getnames() if name.endswith(".jpg")}
        tar.extractall(root, [each for each in tar if Path(each.name).stem in pictured])


@pytest.mark.parametrize("arm", ARMS + BASELINES)
def test_each_r50_network_takes_optimiser_steps_on_nwpu(arm, real_data, tmp_path):
    settings = {
        "work_dir": str(tmp_path),
        "train_cfg.max_epochs": 1,
        "train_dataloader.batch_size": 1,
        "train_dataloader.dataset.indices": 2,
        "train_dataloader.dataset.pipeline.2.scale": (512, 320),
        "train_dataloader.num_workers": 0,
        "train_dataloader.persistent_workers": False,
    }
    config = shortened(f"{arm}_r50_nwpu", real_data / "nwpu_vhr10", settings)
    checkpoint = runs.train(config)
    saved = torch.load(checkpoint, weights_only=True, mmap=True)
    checkpoint.unlink()
    momenta = [state["momentum_buffer"] for state in saved["optimizer"]["state"].values()]
    assert saved["meta"]["iter"] == 2 and len(momenta) > 100
    assert all(momentum.isfinite().all() for momentum in momenta)
    (box_regressor_bias,) = (momentum for momentum in momenta if momentum.shape == (40,))
    assert box_regressor_bias.any()
    # A layer with no gradient has no state, and would stop a distributed run.
    assert len(momenta) == trainable_count(config)


@pytest.mark.parametrize("data", ["nwpu", "dior", "rsod"])
def test_each_recipe_trains_every_stage_and_predicts(data, real_data, tmp_path):
    root = real_data / {"nwpu": "nwpu_vhr10"}.get(data, data)
    if data == "dior":
        unpack_images_and_their_labels(root / "DIOR.tar.xz", root := tmp_path / "dior")
    settings = {
        "work_dir": str(tmp_path),
        "train_cfg.max_epochs": 1,
        "train_dataloader.batch_size": 1,
        "train_dataloader.dataset.indices": 1,
        "train_dataloader.dataset.pipeline.2.scale": (512, 320),
        "test_dataloader.dataset.indices": 1,
        "test_dataloader.dataset.split": "trainval",
        "test_dataloader.dataset.pipeline.1.scale": (512, 320),
        "model.test_cfg.views": 2,
    }
    config = shortened(f"cascade-mlff-igiou_convnext_{data}", root, settings)
    checkpoint = runs.train(config)
    states = torch.load(checkpoint, weights_only=True, mmap=True)["optimizer"]["state"].values()
    assert len(states) == trainable_count(config)
    assert all(state["exp_avg"].isfinite().all() for state in states)
    assert 0 <= runs.test(config, checkpoint, allow_fit_images=True)["iou/mAP"] <= 1
    checkpoint.unlink()
