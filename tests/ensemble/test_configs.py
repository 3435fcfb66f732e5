from pathlib import Path

import pytest
import torch

import mmrsdet.plugin  # noqa: F401  # isort: skip
from mmdet.registry import DATASETS, MODELS
from mmdet.testing import demo_mm_inputs
from mmengine.optim import build_optim_wrapper
from mmengine.registry import init_default_scope

from mmrsdet.engine.config import read_config, skip_pretrained_weights
from mmrsdet.settings.fitting import fit_class_count

CONFIGS = Path(__file__).parents[2] / "configs" / "ensemble"


@pytest.mark.parametrize("tier", ["small_nwpu", "r50_nwpu", "r50_rsod", "r50_dior"])
def test_members_train_without_val_on_the_ensembles_data(tier):
    init_default_scope("mmdet")
    ensemble = read_config(CONFIGS / f"ensemble_{tier}.py")
    tested = ensemble.test_dataloader.dataset
    classes = DATASETS.build({**tested, "lazy_init": True}).metainfo["classes"]
    assert len(ensemble.model.members) == 3
    for member in ensemble.model.members.values():
        config = read_config(member.config)
        data = config.train_dataloader.dataset
        assert (data.type, data.protocol, data.split) == (tested.type, tested.protocol, "train")
        fit_class_count(config, classes, "the dataset")


@pytest.mark.parametrize("tier", ["small", "r50"])
@pytest.mark.parametrize("name", ["ssd", "retinanet", "improved-frcnn"])
def test_a_step_at_batch_size_1_reaches_every_layer(name, tier):
    init_default_scope("mmdet")
    torch.manual_seed(0)
    config = read_config(CONFIGS / f"{name}_{tier}_nwpu.py")
    skip_pretrained_weights(config)
    model = MODELS.build(config.model)
    optimiser = build_optim_wrapper(model, config.optim_wrapper)
    batch = demo_mm_inputs(1, [[3, 128, 160]], num_items=[3], num_classes=9)
    loss, _ = model.parse_losses(model(**model.data_preprocessor(batch, True), mode="loss"))
    optimiser.backward(loss)
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.requires_grad)
