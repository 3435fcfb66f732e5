"""What the tests that train the tiny detector share."""

import os
import socket
import sys
from pathlib import Path

import torch

CHECKOUT = Path(__file__).parents[1]
CONFIG = "fpn-mlff-igiou_tiny_synthetic"
CONFIG_FILE = CHECKOUT / "configs/demo" / f"{CONFIG}.py"


def options(scenes, work_dir, *settings):
    folders = ["--data-root", str(scenes), "--work-dir", str(work_dir)]
    return [*folders, "--cfg-options", "train_cfg.max_epochs=2", *settings]


def saved(path):
    return torch.load(path, weights_only=True)


def assert_same_weights(*checkpoints):
    torch.testing.assert_close(*(saved(each)["state_dict"] for each in checkpoints), atol=0, rtol=0)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def on_cpus(**variables):
    return os.environ | {"PYTHON": sys.executable, "CUDA_VISIBLE_DEVICES": ""} | variables
