"""mmengine takes a GPU for granted in every distributed run. Without one, this uses gloo."""

import os
import subprocess
from datetime import timedelta
from typing import Any

import mmengine.runner.runner
import torch
from mmengine.device import get_device
from mmengine.dist import init_dist
from mmengine.model import MMDistributedDataParallel

# The variables in which each launcher gives RANK, WORLD_SIZE and LOCAL_RANK.
LAUNCHER_VARIABLES = {
    "pytorch": ("RANK", "WORLD_SIZE", "LOCAL_RANK"),
    "slurm": ("SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"),
    "mpi": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
}


def init_dist_on_any_device(launcher: str, **settings: Any) -> None:
    if launcher == "slurm":
        # mmengine's fixed port would join two jobs that share a node.
        os.environ.setdefault("MASTER_PORT", str(15000 + int(os.environ["SLURM_JOB_ID"]) % 15000))
    if get_device() == "cpu":
        _init_gloo(launcher, **settings)
    else:
        init_dist(launcher, **settings)


def _init_gloo(launcher: str, port: Any = None, timeout: int = 1800, **for_gpus: Any) -> None:
    for name, own in zip(LAUNCHER_VARIABLES["pytorch"], LAUNCHER_VARIABLES[launcher], strict=True):
        os.environ[name] = os.environ[own]
    os.environ["MASTER_PORT"] = str(port or os.environ.get("MASTER_PORT", 29500))
    if launcher == "slurm" and "MASTER_ADDR" not in os.environ:
        listing = ["scontrol", "show", "hostname", os.environ["SLURM_NODELIST"]]
        os.environ["MASTER_ADDR"] = subprocess.check_output(listing, text=True).split()[0]
    torch.distributed.init_process_group("gloo", timeout=timedelta(seconds=timeout))


def repair() -> None:
    wrap = MMDistributedDataParallel.__init__

    def wrap_on_any_device(self: Any, module: torch.nn.Module, *args: Any, **kwargs: Any) -> None:
        if get_device() == "cpu":
            kwargs.pop("device_ids", None)
        wrap(self, module, *args, **kwargs)

    MMDistributedDataParallel.__init__ = wrap_on_any_device
    mmengine.runner.runner.init_dist = init_dist_on_any_device
