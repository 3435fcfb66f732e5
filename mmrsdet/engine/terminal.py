"""What a run shows while it goes on. All else is in its log file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.logging import MMLogger
from mmengine.runner import Runner

from mmrsdet.progress import progress_bar

_SHOWN = ("mAP", "AP50", "bbox_mAP", "bbox_mAP_50")


@contextmanager
def unlogged() -> Iterator[None]:
    """For a first look at data that the runner reads again, and then reports on."""
    before = logging.root.manager.disable
    _disable(logging.WARNING)
    try:
        yield
    finally:
        _disable(before)


def _disable(level: int) -> None:
    logging.disable(level)
    # mmengine's logger remembers which levels are on, until its own level is set.
    logger = MMLogger.get_current_instance()
    logger.setLevel(logger.level)


def show_from(logger: logging.Logger, level: int) -> None:
    """The terminal gets lines of this level and above, as far as the log file does."""
    terminal, *files = logger.handlers
    # Other ranks have no file, and show only errors.
    if files and files[0].level > logging.DEBUG:
        terminal.setLevel(max(level, files[0].level))


class TerminalHook(Hook):
    """A bar for the whole run and a line for each validation; for a test, a bar and its scores."""

    @master_only
    def before_train(self, runner: Runner) -> None:
        print(f"Log: {runner.logger.log_file}", flush=True)
        style = "{desc}: {percentage:3.0f}%|{bar}| [{elapsed}<{remaining}{postfix}]"
        done = runner.epoch / runner.max_epochs if _is_timed(runner) else _progress(runner, 0)
        self.bar = progress_bar(desc="Training", initial=done, total=1, bar_format=style)

    @master_only
    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        loss = runner.message_hub.get_scalar("train/loss").mean(20)
        place = f"epoch {runner.epoch + 1}/{runner.max_epochs}, step {runner.iter + 1:,}"
        self.bar.set_postfix_str(f"{place}, loss {loss:.2f}", refresh=False)
        self.bar.update(max(0, _progress(runner, 1) - self.bar.n))

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        figures = [
            f"{name} {100 * value:.1f}"
            for key, value in (metrics or {}).items()
            if (name := key.rpartition("/")[2]) in _SHOWN and not key.startswith("giou")
        ]
        self.bar.write(f"Validation after epoch {runner.epoch}: {', '.join(figures) or metrics}")

    @master_only
    def after_train(self, runner: Runner) -> None:
        self.bar.update(1 - self.bar.n)
        self.bar.close()

    @master_only
    def before_test_epoch(self, runner: Runner) -> None:
        self.bar = progress_bar(desc="Testing", total=len(runner.test_dataloader))

    @master_only
    def after_test_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        self.bar.update()
        if self.bar.n == self.bar.total:
            self.bar.close()
            # The metrics write their tables to the log.
            show_from(runner.logger, logging.INFO)

    def after_test_epoch(self, runner: Runner, metrics: Any = None) -> None:
        # Our metric's table has said it all, and the log's next line repeats it at great length.
        if "iou/mAP" in (metrics or {}):
            show_from(runner.logger, logging.WARNING)


def _is_timed(runner: Runner) -> bool:
    return hasattr(runner.train_loop, "progress")


def _progress(runner: Runner, ahead: int) -> float:
    if _is_timed(runner):
        return runner.train_loop.progress
    return min((runner.iter + ahead) / runner.max_iters, 1)
