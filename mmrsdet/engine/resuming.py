"""Find the checkpoint that a run goes on from, and see that it can go on as it began."""

import logging
import zipfile
from pathlib import Path

from mmengine.config import Config
from mmengine.dist import all_gather_object, is_main_process
from mmengine.hooks import CheckpointHook, Hook
from mmengine.logging import print_log
from mmengine.runner import Runner

from mmrsdet.errors import InputError
from mmrsdet.files import remove_partial_files


def checkpoints_in(work_dir: str) -> list[Path]:
    """Newest first. mmengine's last_checkpoint is written in place and holds an absolute path."""
    numbered = [p for p in Path(work_dir).glob("*_*.pth") if p.stem.split("_")[1].isdecimal()]
    return sorted(numbered, key=lambda path: int(path.stem.split("_")[1]), reverse=True)


def choose_start(config: Config) -> None:
    """Resume from the newest whole checkpoint, and never write a fresh run over an old one."""
    earlier = checkpoints_in(config.work_dir)
    if earlier and not config.get("resume"):
        raise InputError(
            f"{config.work_dir} holds the checkpoints of an earlier run; pass --resume to "
            "continue it, or choose another --work-dir"
        )
    if config.get("resume") == "auto" or (config.get("resume") and not config.get("load_from")):
        config.resume = bool(earlier)
        if earlier:
            config.load_from = str(_newest_whole(earlier))


def _newest_whole(checkpoints: list[Path]) -> Path:
    for path in checkpoints:
        # A zip file's index is its last part, so a copy that was cut short has none.
        if zipfile.is_zipfile(path):
            return path
        print_log(f"{path} is cut short, and is passed over", "current", logging.WARNING)
    raise InputError(f"no checkpoint in {checkpoints[0].parent} is whole; delete them all")


class ResumeHook(Hook):
    """Clear what a killed run left, and refuse to go on at another place in the schedule."""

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
        if not runner.epoch or not all(hook.by_epoch for hook in saving):
            return
        before, now = runner.iter / runner.epoch, len(runner.train_dataloader)
        if before != now:
            raise InputError(
                f"the checkpoint's run took {before:g} steps an epoch and this one takes {now}, so "
                "its learning rate and schedule would not fit. Resume with the same data, batch "
                "and number of processes, or start a new run with --cfg-options load_from=FILE"
            )
