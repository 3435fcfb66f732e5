import os
import resource
import shutil
import signal
import subprocess
import sys

import pytest
import torch
from mmengine.runner.checkpoint import CheckpointLoader

from mmrsdet.cli import main
from mmrsdet.engine import resuming
from tests.runs import CONFIG, assert_same_weights, options, saved

KILLED_MID_CHECKPOINT = """
import os, signal, sys, torch
from mmrsdet.cli import main

save = torch.save
def save_half_and_die(checkpoint, file):
    save(checkpoint, file)
    if checkpoint["meta"]["epoch"] == 2:
        file.truncate(file.tell() // 2)
        os.kill(os.getpid(), signal.SIGKILL)
torch.save = save_half_and_die
main(sys.argv[1:])
"""
HOLDS_THE_LOCK = """
import sys, filelock
with filelock.FileLock(sys.argv[1]):
    print(flush=True)
    input()
"""


def resume(scenes, work_dir, *settings):
    main(["train", CONFIG, "--resume", *options(scenes, work_dir, *settings)])


@pytest.fixture
def broken_off(trained, tmp_path):
    shutil.copy(trained.with_name("epoch_1.pth"), tmp_path)
    return tmp_path


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(scenes, trained, broken_off):
    resume(scenes, broken_off)
    assert_same_weights(broken_off / "epoch_2.pth", trained)


@pytest.mark.parametrize("persistent", [True, False])
def test_it_does_so_with_dataloader_workers_too(scenes, tmp_path, persistent):
    workers = "train_dataloader.num_workers=2", f"train_dataloader.persistent_workers={persistent}"
    resume(scenes, tmp_path, *workers)
    unbroken = (tmp_path / "epoch_2.pth").rename(tmp_path / "unbroken.pth")
    resume(scenes, tmp_path, *workers)
    assert_same_weights(tmp_path / "epoch_2.pth", unbroken)


def test_a_run_killed_as_it_replaces_its_only_checkpoint_resumes(scenes, tmp_path):
    keep_one = "default_hooks.checkpoint.max_keep_ckpts=1"
    arguments = ["train", CONFIG, *options(scenes, tmp_path, keep_one)]
    killed = subprocess.run([sys.executable, "-c", KILLED_MID_CHECKPOINT, *arguments], timeout=300)
    assert killed.returncode == -signal.SIGKILL
    assert saved(tmp_path / "epoch_1.pth")["meta"]["epoch"] == 1
    assert list(tmp_path.glob(".partial*"))
    resume(scenes, tmp_path, keep_one)
    assert [path.name for path in tmp_path.glob("*.pth")] == ["epoch_2.pth"]


def test_a_run_with_no_room_for_its_checkpoint_says_so_and_resumes(scenes, trained, broken_off):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (trained.stat().st_size // 2, limits[1]))
    try:
        with pytest.raises(SystemExit, match=r"cannot write .*epoch_2.pth.*--resume"):
            resume(scenes, broken_off)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in broken_off.glob("*.pth")] == ["epoch_1.pth"]
    resume(scenes, broken_off)
    assert_same_weights(broken_off / "epoch_2.pth", trained)


def test_a_checkpoint_that_was_copied_in_part_is_passed_over(scenes, trained, broken_off):
    os.truncate(shutil.copy(trained, broken_off), 100_000)
    resume(scenes, broken_off)
    assert_same_weights(broken_off / "epoch_2.pth", trained)


def test_a_run_that_is_resumed_for_longer_follows_the_longer_schedule(scenes, trained, tmp_path):
    def rate(folder):
        return saved(tmp_path / folder / "epoch_3.pth")["optimizer"]["param_groups"][0]["lr"]

    (tmp_path / "longer").mkdir()
    shutil.copy(trained, tmp_path / "longer")
    for folder in ("longer", "unbroken"):
        resume(scenes, tmp_path / folder, "train_cfg.max_epochs=4")
    assert rate("longer") == pytest.approx(rate("unbroken")) and rate("longer") > 1e-4


def test_resuming_from_a_file_never_replaces_another_runs_checkpoints(scenes, trained, broken_off):
    with pytest.raises(SystemExit, match="would replace"):
        main(["train", CONFIG, "--resume", str(trained), *options(scenes, broken_off)])


def test_resuming_under_other_coders_is_refused(scenes, broken_off):
    with pytest.raises(SystemExit, match=r"trained with.*target_stds"):
        resume(scenes, broken_off, "model.rpn_head.bbox_coder.target_stds=[2,2,2,2]")


def test_resuming_never_runs_the_config_text_of_mmdetection_2(scenes, broken_off):
    checkpoint = saved(path := broken_off / "epoch_1.pth")
    checkpoint["meta"]["config"] = text = f"open({str(broken_off / 'made')!r}, 'w').close()"
    torch.save(checkpoint, path)
    assert CheckpointLoader.load_checkpoint(str(path))["meta"]["config"] == text
    resume(scenes, broken_off)
    assert not (broken_off / "made").exists()


def test_a_folder_takes_one_run_at_a_time_and_a_kill_frees_it(scenes, broken_off, monkeypatch):
    monkeypatch.setattr(resuming, "LOCK_SECONDS", 0)
    command = [sys.executable, "-c", HOLDS_THE_LOCK, broken_off / ".training.lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(SystemExit, match="another run is training"):
            resume(scenes, broken_off)
        other.kill()
    resume(scenes, broken_off)
    assert (broken_off / "epoch_2.pth").exists()


def test_resuming_with_another_batch_is_refused(scenes, broken_off):
    with pytest.raises(SystemExit, match="took 2 steps an epoch and this one takes 4"):
        resume(scenes, broken_off, "train_dataloader.batch_size=2")
