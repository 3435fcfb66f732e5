"""Learning-rate schedules that follow the length of the run."""

import copy
from collections.abc import Sequence
from typing import Any

from mmdet.registry import PARAM_SCHEDULERS
from mmengine.config import Config
from mmengine.optim import LinearLR, MultiStepLR
from mmengine.runner import Runner

from mmrsdet.settings.tree import sections

WARM_UP_SHARE = 0.2
# When YOLOX and RTMDet end their strong augmentation, and when averaging begins.
_HOOK_TIMES = ("switch_epoch", "num_last_epochs", "begin_epoch")
_LENGTHS = ("max_epochs", "max_iters")
_TIMES = ("begin", "end", "T_max", "step_size", "total_steps")


@PARAM_SCHEDULERS.register_module()
class WarmUpLR(LinearLR):
    """Rises for `steps`, or for `share` of the run if that is less. Needs `by_epoch=False`."""

    def __init__(
        self, optimizer: Any, steps: int, end: int, share: float = WARM_UP_SHARE, **settings: Any
    ) -> None:
        # The runner gives the run's length as `end`. A line needs two points.
        super().__init__(optimizer, end=max(2, min(steps, round(share * end))), **settings)


@PARAM_SCHEDULERS.register_module()
class StepDecayLR(MultiStepLR):
    """Falls by `gamma` after each of these `shares` of the run, or at `milestones` if given."""

    @classmethod
    def build_iter_from_epoch(  # type: ignore[override]
        cls,
        optimizer: Any,
        shares: Sequence[float],
        end: int,
        epoch_length: int,
        milestones: Sequence[float] | None = None,
        **settings: Any,
    ) -> "StepDecayLR":
        epochs = [share * end for share in shares] if milestones is None else milestones
        steps = [max(1, round(epoch * epoch_length)) for epoch in epochs]
        return cls(optimizer, milestones=steps, end=end * epoch_length, by_epoch=False, **settings)


def length_of(config: Config) -> int | None:
    """In the units of its training loop."""
    return next(filter(None, map((config.get("train_cfg") or {}).get, _LENGTHS)), None)


def stretch_schedule(config: Config, factor: float) -> None:
    """Move every time that the schedule names, for a run that is `factor` times as long."""
    for scheduler in sections(config.get("param_scheduler")):
        for key in _TIMES:
            if scheduler.get(key):
                scheduler[key] = max(1, round(scheduler[key] * factor))
        if scheduler.get("milestones"):
            # Down, so that the last one stays inside the run.
            scheduler["milestones"] = [max(1, int(at * factor)) for at in scheduler["milestones"]]
    for hook in sections(config.get("custom_hooks")):
        hook.update({key: round(hook[key] * factor) for key in _HOOK_TIMES if hook.get(key)})
    if isinstance(config.get("param_scheduler"), list):
        config.param_scheduler = [each for each in config.param_scheduler if _has_room(each)]


def _has_room(scheduler: dict) -> bool:
    steps = scheduler.get("end", float("inf")) - scheduler.get("begin", 0)
    # A line of one step would stay at its start for good.
    is_line = "start_factor" in scheduler and not scheduler.get("convert_to_iter_based")
    return steps > is_line


def replay_schedule(runner: Runner) -> None:
    """Put a resumed run where its config's schedule has it, in place of the checkpoint's."""
    if not isinstance(runner.param_schedulers, list):
        return
    for scheduler in runner.param_schedulers:
        for group in scheduler.optimizer.param_groups:
            group[scheduler.param_name] = group[f"initial_{scheduler.param_name}"]
    schedulers = runner.build_param_scheduler(copy.deepcopy(runner.cfg.param_scheduler))
    for scheduler in schedulers:
        # As if the optimiser had stepped; the schedulers warn otherwise.
        scheduler.optimizer._global_step = runner.iter
    epoch_length = len(runner.train_dataloader)
    for step in range(1, runner.iter + 1):
        for scheduler in schedulers:
            if not scheduler.by_epoch or step % epoch_length == 0:
                scheduler.step()
    runner.param_schedulers = schedulers
