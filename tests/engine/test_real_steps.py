import shutil

import pytest
import torch
from mmdet.registry import MODELS

from mmrsdet.engine import runs
from mmrsdet.engine.config import read_config, set_data_root

# The other arms only combine these parts, as tests/test_configs.py shows.
ARMS = ["fpn", "fpn-mlff-igiou"]
BASELINES = ["faster-rcnn-c4", "panet", "mask-rcnn", "fpn-giou12", "fpn-mlff-sum"]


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
    config = read_config(f"{arm}_r50_nwpu", settings)
    set_data_root(config, real_data / "nwpu_vhr10")
    checkpoint = runs.train(config)
    saved = torch.load(checkpoint, weights_only=True)
    checkpoint.unlink()
    momenta = [state["momentum_buffer"] for state in saved["optimizer"]["state"].values()]
    assert saved["meta"]["iter"] == 2 and len(momenta) > 100
    assert all(momentum.isfinite().all() for momentum in momenta)
    (box_regressor_bias,) = (momentum for momentum in momenta if momentum.shape == (40,))
    assert box_regressor_bias.any()
    # A layer with no gradient has no state, and would stop a distributed run.
    assert len(momenta) == sum(p.requires_grad for p in MODELS.build(config.model).parameters())


@pytest.mark.parametrize("data", ["nwpu", "dior", "rsod"])
def test_each_recipe_trains_every_stage_and_predicts(data, real_data, tmp_path):
    root = real_data / {"nwpu": "nwpu_vhr10"}.get(data, data)
    if data == "dior":
        shutil.unpack_archive(root / "DIOR.tar.xz", root := tmp_path / "dior")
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
    config = read_config(f"cascade-mlff-igiou_convnext_{data}", settings)
    set_data_root(config, root)
    checkpoint = runs.train(read_config(config))
    states = torch.load(checkpoint, weights_only=True)["optimizer"]["state"].values()
    assert len(states) == sum(p.requires_grad for p in MODELS.build(config.model).parameters())
    assert all(state["exp_avg"].isfinite().all() for state in states)
    assert 0 <= runs.test(config, checkpoint, allow_fit_images=True)["iou/mAP"] <= 1
    checkpoint.unlink()
