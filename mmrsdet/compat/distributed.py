"""mmengine takes a GPU for granted in every distributed run. Without one, this uses gloo."""

from datetime import timedelta
from typing import Any

import mmengine.runner.runner
import torch
from mmengine.device import get_device
from mmengine.dist import init_dist
from mmengine.model import MMDistributedDataParallel


def init_dist_on_any_device(launcher: str, **settings: Any) -> None:
    if get_device() != "cpu" or launcher != "pytorch":
        init_dist(launcher, **settings)
        return
    timeout = timedelta(seconds=settings["timeout"]) if "timeout" in settings else None
    torch.distributed.init_process_group("gloo", timeout=timeout)


def repair() -> None:
    wrap = MMDistributedDataParallel.__init__

    def wrap_on_any_device(self: Any, module: torch.nn.Module, *args: Any, **kwargs: Any) -> None:
        if get_device() == "cpu":
            kwargs.pop("device_ids", None)
        wrap(self, module, *args, **kwargs)

    MMDistributedDataParallel.__init__ = wrap_on_any_device
    mmengine.runner.runner.init_dist = init_dist_on_any_device
