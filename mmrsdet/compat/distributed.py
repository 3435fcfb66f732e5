"""mmengine takes a GPU for granted in every distributed run. Without one, this uses gloo."""

import os
from typing import Any
from unittest import mock

import mmengine.runner.runner
import torch
from mmengine.device import get_device
from mmengine.dist import init_dist
from mmengine.model import MMDistributedDataParallel


def init_dist_on_any_device(launcher: str, **settings: Any) -> None:
    if launcher == "slurm":
        # mmengine's fixed port would join two jobs that share a node.
        os.environ.setdefault("MASTER_PORT", str(15000 + int(os.environ["SLURM_JOB_ID"]) % 15000))
    if get_device() != "cpu":
        init_dist(launcher, **settings)
        return
    with mock.patch("torch.cuda.set_device"):
        init_dist(launcher, **settings | {"backend": "gloo"})


def repair() -> None:
    wrap = MMDistributedDataParallel.__init__

    def wrap_on_any_device(self: Any, module: torch.nn.Module, *args: Any, **kwargs: Any) -> None:
        if get_device() == "cpu":
            kwargs.pop("device_ids", None)
        wrap(self, module, *args, **kwargs)

    MMDistributedDataParallel.__init__ = wrap_on_any_device
    mmengine.runner.runner.init_dist = init_dist_on_any_device
