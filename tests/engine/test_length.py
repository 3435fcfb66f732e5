from itertools import count
from types import SimpleNamespace

import pytest
from mmengine.config import Config

from mmrsdet.cli import main
from mmrsdet.engine import timed_loop
from mmrsdet.engine.length import set_length
from tests.runs import CONFIG, saved


def test_a_timed_run_ends_on_time_at_the_end_of_its_schedule(scenes, tmp_path, monkeypatch):
    # Each look at the clock, which is one a step, takes two seconds.
    monkeypatch.setattr(timed_loop, "time", SimpleNamespace(monotonic=count(0, 2).__next__))
    places = "--data-root", str(scenes), "--work-dir", str(tmp_path)
    keep = "--cfg-options", "train_cfg.max_epochs=2"
    main(["train", CONFIG, "--minutes", "0.2", *places, *keep])
    half, last = (saved(tmp_path / f"epoch_{epoch}.pth") for epoch in (1, 2))
    # An epoch of the data would be two steps.
    assert (half["meta"]["iter"], last["meta"]["iter"]) == (3, 6)
    rates = [each["optimizer"]["param_groups"][0]["lr"] / 2e-3 for each in (half, last)]
    assert rates[0] == pytest.approx(0.5, abs=0.1) and rates[1] < 0.2

    (tmp_path / "epoch_2.pth").unlink()
    main(["train", CONFIG, "--minutes", "0.2", "--resume", *places, *keep])
    assert saved(tmp_path / "epoch_2.pth")["meta"]["iter"] == 6


def test_when_the_time_is_up_only_the_last_epoch_follows(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(timed_loop, "time", SimpleNamespace(monotonic=count(0, 99).__next__))
    places = "--data-root", str(scenes), "--work-dir", str(tmp_path)
    keep = "default_hooks.checkpoint.max_keep_ckpts=-1", "default_hooks.checkpoint.interval=1"
    main(["train", CONFIG, "--minutes", "1", *places, "--cfg-options", *keep])
    assert len(list(tmp_path.glob("epoch_*.pth"))) == 2


def test_epochs_stretch_the_schedule_and_the_hooks_that_count_them():
    config = Config.fromstring("_base_ = 'mmdet::rtmdet/rtmdet_tiny_8xb32-300e_coco.py'", ".py")
    set_length(config, 100, epochs=30, minutes=None)
    warm_up, cosine = config.param_scheduler
    assert (config.train_cfg.max_epochs, warm_up.end) == (30, 100)
    assert (cosine.begin, cosine.end, cosine.T_max) == (15, 30, 15)
    assert config.custom_hooks[1].switch_epoch == 28


def test_a_config_that_counts_steps_takes_epochs_too():
    config = Config(
        dict(
            train_dataloader=dict(batch_size=2, sampler=dict(type="InfiniteSampler")),
            train_cfg=dict(type="IterBasedTrainLoop", max_iters=900, val_interval=100),
            param_scheduler=[dict(type="MultiStepLR", by_epoch=False, end=900, milestones=[600])],
            default_hooks=dict(checkpoint=dict(by_epoch=False, interval=100)),
        )
    )
    set_length(config, 100, epochs=6, minutes=None)
    assert config.train_cfg == dict(type="EpochBasedTrainLoop", max_epochs=6, val_interval=2)
    assert (config.param_scheduler[0].end, config.param_scheduler[0].milestones) == (300, [200])
    assert config.train_dataloader.sampler.type == "DefaultSampler"


@pytest.mark.parametrize("option", [("--epochs", "0"), ("--minutes", "-1"), ("--minutes", "nan")])
def test_a_length_must_be_positive(option):
    with pytest.raises(SystemExit, match="above 0"):
        main(["train", CONFIG, *option])
