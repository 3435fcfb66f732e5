"""Training for a number of minutes."""

import time
from collections.abc import Iterator
from typing import Any

from mmdet.registry import LOOPS
from mmengine.dist import broadcast_object_list
from mmengine.hooks import ParamSchedulerHook
from mmengine.runner import EpochBasedTrainLoop

from mmrsdet.engine.schedules import WARM_UP_SHARE

# Validation is put off while it has taken more than this share of the time so far.
VALIDATION_SHARE = 0.2


@LOOPS.register_module()
class TimedTrainLoop(EpochBasedTrainLoop):
    """Each epoch lasts an equal share of `minutes`, however many images fit into that.

    So all that counts epochs (schedules, validation, checkpoints, hooks) follows the clock.
    """

    _epoch: int

    def __init__(self, *args: Any, minutes: float, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.seconds = 60 * minutes
        # From 0 to 1.
        self.progress = 0.0

    def run(self) -> Any:
        runner = self.runner
        runner.hooks[:] = [h for h in runner.hooks if not isinstance(h, ParamSchedulerHook)]
        runner.call_hook("before_train")
        self.progress = self._epoch / self._max_epochs
        self._start, validating = time.monotonic() - self.progress * self.seconds, 0.0
        while self._epoch < self._max_epochs and not self.stop_training:
            if self.progress == 1:
                # The epochs that are left would each save and validate the same weights.
                self._epoch = self._max_epochs - 1
            self.run_epoch()
            self._decide_current_val_interval()
            is_due = self._epoch >= self.val_begin and self._epoch % self.val_interval == 0
            has_time = self.progress < 1 and validating <= VALIDATION_SHARE * self.progress
            if runner.val_loop and ((is_due and has_time) or self._epoch == self._max_epochs):
                before = self._read_clock()
                runner.val_loop.run()
                validating += self._read_clock() - before
        runner.call_hook("after_train")
        return runner.model

    def run_epoch(self) -> None:
        self.runner.call_hook("before_train_epoch")
        self.runner.model.train()
        for index, batch in enumerate(self._batches()):
            self.run_iter(index, batch)
            self._read_clock()
            self._advance(by_epoch=False)
        self._advance(by_epoch=True)
        self.runner.call_hook("after_train_epoch")
        self._epoch += 1

    def _batches(self) -> Iterator[Any]:
        end = (self._epoch + 1) / self._max_epochs
        while self.progress < end:
            for batch in self.dataloader:
                yield batch
                if self.progress >= end:
                    return
            if hasattr(self.dataloader.sampler, "set_epoch"):
                self.dataloader.sampler.set_epoch(self._max_epochs + self._iter)

    def _read_clock(self) -> float:
        # All processes must stop at the same step.
        progress = [(time.monotonic() - self._start) / self.seconds]
        broadcast_object_list(progress)
        self.progress = min(progress[0], 1.0)
        return self.progress

    def _advance(self, by_epoch: bool) -> None:
        schedulers = self.runner.param_schedulers or []
        if isinstance(schedulers, dict):
            schedulers = [each for of_one in schedulers.values() for each in of_one]
        for scheduler in (each for each in schedulers if each.by_epoch == by_epoch):
            step = self._epoch + 1 if by_epoch else self.progress * self._max_iters
            if not by_epoch and hasattr(scheduler, "start_factor") and not scheduler.begin:
                # A warm-up is a number of real steps, as far as the time allows.
                step = max(self._iter, scheduler.end * self.progress / WARM_UP_SHARE)
            for _ in range(scheduler._global_step, int(step)):
                scheduler.step()
