"""Shared cores, read-only containers, other devices and other versions."""

import os
import subprocess
import sys

import pytest
import torch
from mmengine.device import utils

from mmrsdet.cli import main
from mmrsdet.cli.process import share_the_cores
from mmrsdet.engine.config import SHIPPED_CONFIGS, read_config
from mmrsdet.engine.devices import feed
from mmrsdet.jit import kernel
from tests.runs import CONFIG, options


@pytest.mark.parametrize(
    ("given", "spins"),
    [({}, "1500"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "active"}, None)],
)
def test_spinning_is_bounded_unless_the_user_has_chosen(monkeypatch, given, spins):
    monkeypatch.setattr(os, "environ", dict(given))
    share_the_cores()
    assert os.environ.get("GOMP_SPINCOUNT") == spins


def test_a_kernel_runs_where_nothing_can_be_cached(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    assert kernel()(lambda value: value + 1)(1) == 2


def test_every_kernel_is_made_that_way():
    package = SHIPPED_CONFIGS.parents[1]
    found = [file.name for file in package.rglob("*.py") if b"cache=True" in file.read_bytes()]
    assert found == ["jit.py"]


def test_apples_gpu_is_used_only_when_asked_for(scenes, trained, tmp_path, monkeypatch):
    monkeypatch.setattr(utils, "DEVICE", "mps")
    main(["test", CONFIG, str(trained), "--out", f"{tmp_path}/a.pkl", *options(scenes, tmp_path)])
    assert (tmp_path / "a.pkl").stat().st_size and utils.DEVICE == "mps"


@pytest.mark.parametrize("command", ["train", "test"])
@pytest.mark.parametrize("device", ["cuda:99", "gpu"])
def test_a_device_that_is_not_there_is_one_message(scenes, tmp_path, command, device):
    with pytest.raises(SystemExit, match=f"cannot use the device '{device}'"):
        main([command, CONFIG, "--device", device, *options(scenes, tmp_path)])


@pytest.mark.parametrize("name", ["own_data", "cascade-mlff-igiou_convnext_nwpu", "ssd_small_nwpu"])
def test_a_gpu_is_fed_by_workers_and_a_cpu_is_not(name):
    def workers(device, **settings):
        feed(config := read_config(name, settings), torch.device(device))
        return config.train_dataloader.num_workers

    assert workers("cuda") > 0 == workers("cpu")
    assert workers("cuda", **{"train_dataloader.num_workers": 0}) == 0


def test_the_plugin_imports_beside_mmcv_2_2_and_leaves_its_version():
    program = (
        "import mmcv; mmcv.__version__ = '2.2.0'; import mmrsdet.plugin; print(mmcv.__version__)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "2.2.0"
