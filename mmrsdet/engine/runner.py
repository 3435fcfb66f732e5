"""mmengine's runner, as our commands use it."""

import logging
import os
import uuid
from typing import Any

from mmdet.registry import RUNNERS
from mmengine.config import Config
from mmengine.dist import master_only
from mmengine.runner import Runner
from torch import nn

from mmrsdet.compat.distributed import LAUNCHER_VARIABLES
from mmrsdet.engine.schedules import replay_schedule
from mmrsdet.engine.terminal import TerminalHook, show_from
from mmrsdet.errors import InputError

_STARTED_BY = {
    "pytorch": "torchrun; use tools/dist_train.sh",
    "slurm": "srun; use tools/slurm_train.sh",
    "mpi": "Open MPI's mpirun",
}


def rank_of(config: Config) -> int:
    """This process's rank, which is known before the processes have met."""
    launcher = config.get("launcher", "none")
    if launcher not in LAUNCHER_VARIABLES:
        return 0
    if (rank := os.environ.get(LAUNCHER_VARIABLES[launcher][0])) is None:
        raise InputError(f"--launcher {launcher} must be started by {_STARTED_BY[launcher]}")
    return int(rank)


def build_runner(config: Config, model: nn.Module | None = None) -> Runner:
    """The config's runner, around `model` if one is given."""
    rank_of(config)
    # mmengine names these parts by the second, and under a used name hands back an earlier run's.
    name = {"name": uuid.uuid4().hex}

    class Careful(RUNNERS.get(config.get("runner_type", "Runner"))):  # type: ignore[misc]
        def build_model(self, settings: Any) -> nn.Module:
            return super().build_model(settings) if model is None else model

        def build_logger(self, *args: Any, **kwargs: Any) -> logging.Logger:
            logger = super().build_logger(*args, **kwargs | name)
            show_from(logger, logging.WARNING)
            return logger

        def build_message_hub(self, settings: Any = None) -> Any:
            return super().build_message_hub((settings or {}) | name)

        def build_visualizer(self, settings: Any = None) -> Any:
            return super().build_visualizer(settings and dict(settings) | name)

        @master_only
        def dump_config(self) -> None:
            # mmengine writes into the work folder itself, where the user's own config may lie.
            self.cfg.dump(os.path.join(self.log_dir, "config.py"))

        def resume(self, *args: Any, **kwargs: Any) -> None:
            super().resume(*args, **kwargs)
            if self.message_hub.get_info("max_iters", self.max_iters) != self.max_iters:
                replay_schedule(self)

    # Or yapf would lay the config out four times now, and again for every checkpoint.
    vars(config)["_format_python_code"] = False
    runner = Careful.from_cfg(config)
    runner.register_hook(TerminalHook())
    return runner
