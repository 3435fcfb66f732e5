"""Show the network more of the images that it gets wrong.

Most aerial images are easy, such as one ship on open water, and the errors lie in the few that
are not. The sampler draws, and the hook tells it how each step went.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from mmdet.registry import DATA_SAMPLERS, HOOKS
from mmengine.dataset import DefaultSampler
from mmengine.dist import all_gather_object
from mmengine.hooks import Hook
from mmengine.runner import Runner
from scipy.ndimage import uniform_filter1d

_DIFFICULTY = "image_difficulty"
# In multiples of an average image's share. The floor keeps easy images from being forgotten, and
# the ceiling keeps a wrongly labelled one from taking over.
_LEAST, _MOST, _UNSEEN = 0.2, 5.0, 1.5
# The usual loss is a mean over about this many steps.
_MEMORY = 30


@DATA_SAMPLERS.register_module()
class HardImageSampler(DefaultSampler):
    """Draws each image in proportion to the square of its recent classification loss.

    An epoch keeps its length. Without `HardImageHook`, every image is drawn once.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # An image's loss over the usual one at the time, or NaN before it has been seen.
        self.difficulty = np.full(len(self.dataset), np.nan)
        # Handed out, and not yet trained on.
        self.waiting: deque[int] = deque()

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self.seed, self.epoch])
        # Squared, as a loss that a batch shares understates how far its images differ.
        weights = np.nan_to_num(self.difficulty**2, nan=_UNSEEN).clip(_LEAST, _MOST)
        # Evenly spaced draws give each image its share to within one.
        ends = weights.cumsum() * self.total_size / weights.sum()
        drawn = np.searchsorted(ends[:-1], np.arange(self.total_size) + random.random())
        self.waiting.clear()
        for index in random.permutation(drawn)[self.rank :: self.world_size].tolist():
            self.waiting.append(index)
            yield index


@HOOKS.register_module()
class HardImageHook(Hook):
    """Gives a `HardImageSampler` the losses, and keeps them in the checkpoint."""

    def before_train(self, runner: Runner) -> None:
        self.sampler = runner.train_dataloader.sampler
        stored = runner.message_hub.get_info(_DIFFICULTY)
        if stored is not None and isinstance(self.sampler, HardImageSampler):
            self.sampler.difficulty = np.array(stored)

    def before_train_epoch(self, runner: Runner) -> None:
        self.steps: list[tuple[list[int], Any]] = []

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if isinstance(self.sampler, HardImageSampler):
            images = [self.sampler.waiting.popleft() for _ in data_batch["data_samples"]]
            losses = (value.detach() for name, value in outputs.items() if name.endswith("_cls"))
            self.steps.append((images, sum(losses)))

    def after_train_epoch(self, runner: Runner) -> None:
        if not isinstance(self.sampler, HardImageSampler):
            return
        difficulty = self.sampler.difficulty
        for of_a_rank in all_gather_object(_relative(self.steps)):
            for images, loss in of_a_rank:
                difficulty[images] = (np.nan_to_num(difficulty[images], nan=loss) + loss) / 2
        runner.message_hub.update_info(_DIFFICULTY, difficulty.tolist())


def _relative(steps: list[tuple[list[int], Any]]) -> list[tuple[list[int], float]]:
    """Each step's loss over that of the steps around it, as all losses fall with time."""
    losses = np.array([float(loss) for _, loss in steps]) + 1e-9
    relative = losses / uniform_filter1d(losses, _MEMORY)
    return [(images, loss) for (images, _), loss in zip(steps, relative.tolist(), strict=True)]
