"""Hooks that keep a run's checkpoints good and show its progress."""

import math
import time
from typing import Any

import numpy as np
import torch
from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner, set_random_seed
from rich.progress import Progress, TextColumn, TimeElapsedColumn

from mmrsdet.errors import InputError

TRAINING_SECONDS = "training_seconds"


@HOOKS.register_module()
class DivergenceHook(Hook):
    """Stop when the loss or a weight is no longer finite, before a checkpoint can hold it."""

    priority = "HIGH"

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not math.isfinite(outputs["loss"].detach()):
            _stop(runner, "the loss")

    def after_train_epoch(self, runner: Runner) -> None:
        # The last step may have had a finite loss and a bad gradient.
        with torch.no_grad():
            total = torch.stack([weight.sum() for weight in runner.model.parameters()])
        if not total.isfinite().all():
            _stop(runner, "a weight")


def _stop(runner: Runner, what: str) -> None:
    last = runner.message_hub.get_info("last_ckpt")
    kept = f"The last good checkpoint is {last}" if last else "No checkpoint was written"
    raise InputError(
        f"{what} is not finite at iteration {runner.iter + 1}, so training stopped. {kept}. "
        "Lower optim_wrapper.optimizer.lr or lengthen the warm-up"
    )


@HOOKS.register_module()
class ProgressBarHook(Hook):
    """A bar for the whole run; in a pipe or a log file, a line an epoch."""

    def before_train(self, runner: Runner) -> None:
        loss = TextColumn("loss {task.fields[loss]:.2f}")
        self.bar = Progress(
            *Progress.get_default_columns(), TimeElapsedColumn(), loss, auto_refresh=False
        )
        self.task = self.bar.add_task("Training", total=runner.max_iters, loss=math.nan)
        self.bar.start()

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        loss = runner.message_hub.get_scalar("train/loss").mean(20)
        self.bar.update(self.task, completed=runner.iter + 1, loss=loss, refresh=batch_idx % 5 == 0)

    def after_train_epoch(self, runner: Runner) -> None:
        # The bar prints itself once more as it stops.
        if not self.bar.console.is_terminal and not self.bar.finished:
            self.bar.console.print(self.bar.get_renderable())

    def after_train(self, runner: Runner) -> None:
        self.bar.stop()


@HOOKS.register_module()
class EpochSeedHook(Hook):
    """Seed each epoch afresh, so that a resumed run draws what an unbroken one would."""

    def before_train_epoch(self, runner: Runner) -> None:
        (seed,) = np.random.SeedSequence([runner.seed, runner.epoch, runner.rank]).generate_state(1)
        set_random_seed(int(seed))


@HOOKS.register_module()
class TrainingTimeHook(Hook):
    """Count the training time in the checkpoint, so that it adds up across resumed runs."""

    def before_train(self, runner: Runner) -> None:
        self.start = time.monotonic() - runner.message_hub.get_info(TRAINING_SECONDS, 0.0)

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        runner.message_hub.update_info(TRAINING_SECONDS, time.monotonic() - self.start)
