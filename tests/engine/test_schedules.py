import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from mmdet.registry import PARAM_SCHEDULERS
from mmengine.config import Config

from mmrsdet.engine.config import read_config

MMDETS = [
    dict(type="LinearLR", start_factor=0.001, by_epoch=False, end=500),
    dict(type="MultiStepLR", begin=0, end=12, milestones=[8, 11], gamma=0.1),
]


def rates(config, epoch_length):
    """The share of the full rate at each step, as mmengine's runner would step the schedule."""
    epochs = config.train_cfg.max_epochs
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1)
    schedulers = []
    for each in copy.deepcopy(config.param_scheduler):
        each.setdefault("end", epochs * (1 if each.get("by_epoch", True) else epoch_length))
        given = dict(optimizer=optimizer, epoch_length=epoch_length)
        schedulers.append(PARAM_SCHEDULERS.build(each, default_args=given))
    optimizer.step()
    found = []
    for step in range(1, epochs * epoch_length + 1):
        found.append(optimizer.param_groups[0]["lr"])
        for scheduler in schedulers:
            if not scheduler.by_epoch or step % epoch_length == 0:
                scheduler.step()
    return np.array(found)


def test_at_its_own_length_the_sgd_schedule_is_mmdets():
    theirs = SimpleNamespace(train_cfg=SimpleNamespace(max_epochs=12), param_scheduler=MMDETS)
    assert rates(read_config("fpn_r50_dior"), 250) == pytest.approx(rates(theirs, 250))


@pytest.mark.parametrize(("epochs", "epoch_length"), [(24, 11), (2, 163), (1, 163), (5, 1000)])
def test_a_run_of_any_length_reaches_its_rate_and_both_drops(epochs, epoch_length):
    found = rates(read_config("ssd_r50_nwpu", {"train_cfg.max_epochs": epochs}), epoch_length)
    at = found[(len(found) * np.array([0.21, 0.65, 0.68, 0.9, 0.93])).astype(int)]
    assert found[0] == 0.001 and at == pytest.approx([1, 1, 0.1, 0.1, 0.01])


def test_a_short_cosine_run_comes_near_its_rate():
    assert rates(read_config("fpn_small_nwpu", {"train_cfg.max_epochs": 4}), 9).max() > 0.9


@pytest.mark.parametrize("epochs", [4, 24])
def test_any_configs_schedule_follows_an_option_for_its_length(epochs):
    own = Config(dict(model={}, train_cfg=dict(max_epochs=12), param_scheduler=MMDETS))
    found = rates(read_config(own, {"train_cfg.max_epochs": epochs}), 200)
    assert found[len(found) // 3] == pytest.approx(1) and found[-1] == pytest.approx(0.01)
