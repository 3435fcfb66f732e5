"""Find the checkpoint that a run goes on from, and see that it can go on as it began."""

import logging
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from mmengine.config import Config
from mmengine.dist import all_gather_object, is_main_process
from mmengine.hooks import CheckpointHook, Hook
from mmengine.logging import print_log
from mmengine.runner import Runner

from mmrsdet.engine.runner import rank_of
from mmrsdet.engine.timed_loop import TimedTrainLoop
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, remove_partial_files
from mmrsdet.settings.meaning import refuse_other_meaning

LOCK_SECONDS = 6


def checkpoints_in(work_dir: StrPath) -> list[Path]:
    """Newest first. mmengine's last_checkpoint is written in place and holds an absolute path."""
    numbered = [p for p in Path(work_dir).glob("*_*.pth") if p.stem.split("_")[1].isdecimal()]
    return sorted(numbered, key=lambda path: int(path.stem.split("_")[1]), reverse=True)


@contextmanager
def only_run_in(config: Config) -> Iterator[None]:
    """Lock the work folder. The system lets go of the lock when the process ends, however so."""
    if rank_of(config):
        yield
        return
    Path(config.work_dir).mkdir(parents=True, exist_ok=True)
    try:
        # A killed run's dataloader workers may hold on for a moment.
        lock = FileLock(Path(config.work_dir, ".training.lock")).acquire(timeout=LOCK_SECONDS)
    except Timeout:
        raise InputError(
            f"another run is training in {config.work_dir}; wait for it, or choose another "
            "--work-dir"
        ) from None
    with lock:
        yield


def choose_start(config: Config) -> None:
    """Resume from the newest whole checkpoint, and never write a fresh run over an old one."""
    earlier = checkpoints_in(config.work_dir)
    if not config.get("resume"):
        refuse_earlier_run(config.work_dir)
    if config.get("resume") == "auto" or (config.get("resume") and not config.get("load_from")):
        config.resume = bool(earlier)
        if earlier:
            config.load_from = str(_newest_whole(earlier))
    elif earlier and Path(config.load_from).resolve().parent != earlier[0].resolve().parent:
        raise InputError(
            f"{config.work_dir} holds checkpoints that a run from {config.load_from} would "
            "replace; pass --resume alone to continue them, or choose another --work-dir"
        )


def refuse_earlier_run(work_dir: StrPath) -> None:
    if checkpoints_in(work_dir):
        raise InputError(
            f"{work_dir} holds the checkpoints of an earlier run; pass --resume to continue it, or "
            "choose another --work-dir"
        )


def _newest_whole(checkpoints: list[Path]) -> Path:
    for path in checkpoints:
        # A zip file's index is its last part, so a copy that was cut short has none.
        if zipfile.is_zipfile(path):
            return path
        print_log(f"{path} is cut short, and is passed over", "current", logging.WARNING)
    raise InputError(f"no checkpoint in {checkpoints[0].parent} is whole; delete them all")


class ResumeHook(Hook):
    """Clear what a killed run left, and refuse to go on at another place in the schedule."""

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        # A new run may learn other anchors from the weights that it starts with.
        if runner.cfg.get("resume"):
            refuse_other_meaning(runner.cfg.model, checkpoint, runner.cfg.load_from)

    def before_train(self, runner: Runner) -> None:
        if is_main_process():
            remove_partial_files(runner.work_dir, ".pth")
        starts = all_gather_object(runner.iter)
        if len(set(starts)) > 1:
            raise InputError(
                f"the processes would resume at different steps, {starts}; give every node the "
                "same --work-dir, on a shared file system"
            )
        saving = [hook for hook in runner.hooks if isinstance(hook, CheckpointHook)]
        is_timed = isinstance(runner.train_loop, TimedTrainLoop)
        if is_timed or not runner.epoch or not all(hook.by_epoch for hook in saving):
            return
        before, now = runner.iter / runner.epoch, len(runner.train_dataloader)
        if before != now:
            raise InputError(
                f"the checkpoint's run took {before:g} steps an epoch and this one takes {now}, so "
                "its learning rate and schedule would not fit. Resume with the same data, batch "
                "and number of processes, or start a new run with --cfg-options load_from=FILE"
            )
