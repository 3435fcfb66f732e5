from types import SimpleNamespace

import numpy as np
import torch
from mmengine.logging import MessageHub
from torch.utils.data import DataLoader

from mmrsdet.cli import main
from mmrsdet.engine.hard_images import HardImageHook, HardImageSampler
from tests.runs import CONFIG, assert_same_weights, options, saved


def counts(sampler):
    return np.bincount(list(sampler), minlength=len(sampler.dataset))


def test_at_first_every_image_is_drawn_once():
    assert (counts(HardImageSampler(range(101), seed=0)) == 1).all()


def test_shares_follow_the_squared_loss_within_limits():
    sampler = HardImageSampler(range(4000), seed=0)
    sampler.difficulty = np.repeat([0.0, 1.0, 2.0, 100.0], 1000)
    expected = 4000 * np.array([0.2, 1, 4, 5]) / 10.2
    assert np.abs(counts(sampler).reshape(4, -1).sum(axis=1) - expected).max() <= 1


def test_ranks_share_out_the_draws():
    whole, parts = HardImageSampler(range(10), seed=3), []
    for rank in range(2):
        part = HardImageSampler(range(10), seed=3)
        part.rank, part.world_size = rank, 2
        parts += part
    assert sorted(parts) == sorted(whole)


def test_hard_images_are_found_although_a_batch_shares_one_falling_loss():
    sampler, hook = HardImageSampler(range(200), seed=0), HardImageHook()
    loader = DataLoader(range(200), batch_size=2, sampler=sampler)
    runner = SimpleNamespace(train_dataloader=loader, message_hub=MessageHub("hard"))
    hook.before_train(runner)
    for epoch in range(4):
        sampler.set_epoch(epoch)
        hook.before_train_epoch(runner)
        for step, images in enumerate(loader):
            loss = torch.where(images < 20, 8.0, 1.0).mean() * 0.99 ** (100 * epoch + step)
            hook.after_train_iter(runner, step, {"data_samples": images}, {"s0.loss_cls": loss})
        hook.after_train_epoch(runner)
    drawn = counts(sampler)
    assert drawn[:20].mean() > 3 * drawn[20:].mean()


def test_a_resumed_run_draws_what_an_unbroken_one_would(scenes, tmp_path):
    settings = (
        "train_dataloader.dataset.indices=8",
        "train_dataloader.sampler.type=HardImageSampler",
        "default_hooks.hard_images.type=HardImageHook",
        "default_hooks.checkpoint.interval=1",
    )
    main(["train", CONFIG, *options(scenes, tmp_path, *settings)])
    assert np.ptp(
        saved(tmp_path / "epoch_1.pth")["message_hub"]["runtime_info"]["image_difficulty"]
    )
    again = options(scenes, tmp_path / "again", *settings)
    main(["train", CONFIG, "--resume", str(tmp_path / "epoch_1.pth"), *again])
    assert_same_weights(tmp_path / "epoch_2.pth", tmp_path / "again/epoch_2.pth")
