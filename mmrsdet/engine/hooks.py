"""Hooks that keep a run's checkpoints good and show its progress."""

import copy
import math
import time
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from mmdet.registry import HOOKS
from mmengine.config import Config
from mmengine.dataset import worker_init_fn
from mmengine.dist import is_main_process
from mmengine.hooks import CheckpointHook, Hook
from mmengine.runner import Runner, set_random_seed

from mmrsdet.errors import InputError
from mmrsdet.settings.fitting import fit_class_count
from mmrsdet.settings.tree import type_name

TRAINING_SECONDS = "training_seconds"
# Hooks that keep a run from going wrong, and leave a sound run as it is.
GUARDS = (
    "DivergenceHook",
    "TrainingImagesHook",
    "ZeroMomentumHook",
    "ClassCountHook",
    "SamePixelsHook",
)


def add_guards(config: Config) -> None:
    """Give any config the guards that the shipped ones have."""
    hooks = config.get("custom_hooks") or []
    lacking = [name for name in GUARDS if name not in map(type_name, hooks)]
    config.custom_hooks = [*hooks, *({"type": f"mmdet.{name}"} for name in lacking)]
    saving = (config.get("default_hooks") or {}).get("checkpoint") or {}
    if type_name(saving) == "CheckpointHook" and saving.get("max_keep_ckpts") == 1:
        saving["type"] = "mmdet.SaveThenDeleteHook"


@HOOKS.register_module()
class SaveThenDeleteHook(CheckpointHook):
    """A `CheckpointHook` that deletes the old checkpoint only once the new one is written.

    With `max_keep_ckpts=1`, mmengine's own deletes first, so a kill can leave a run with none.
    """

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict) -> None:
        outdated = [earlier for earlier in self.keep_ckpt_ids if earlier != step]
        self.keep_ckpt_ids.clear()
        super()._save_checkpoint_with_step(runner, step, meta)
        for earlier in outdated if is_main_process() else ():
            path = self.file_backend.join_path(self.out_dir, self.filename_tmpl.format(earlier))
            if self.file_backend.isfile(path):
                self.file_backend.remove(path)


@HOOKS.register_module()
class ZeroMomentumHook(Hook):
    """Start fused SGD's momentum at zero.

    torch leaves it uninitialised if float16 overflows at the first step. Without dampening, a
    start at zero gives the same steps as torch's start at the gradient.
    """

    def before_train(self, runner: Runner) -> None:
        optimizer = getattr(runner.optim_wrapper, "optimizer", None)
        if not isinstance(optimizer, torch.optim.SGD):
            return
        for group in optimizer.param_groups:
            if group.get("fused") and group["momentum"]:
                for weight in filter(attrgetter("requires_grad"), group["params"]):
                    if optimizer.state[weight].get("momentum_buffer") is None:
                        optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)


@HOOKS.register_module()
class ClassCountHook(Hook):
    """Stop a run whose heads do not fit the data, under a config with `num_classes = "auto"`.

    Other training scripts than ours build the heads without a look at that setting.
    """

    def before_train(self, runner: Runner) -> None:
        if runner.cfg.get("num_classes") != "auto":
            return
        fitted = copy.deepcopy(runner.cfg)
        classes = runner.train_dataloader.dataset.metainfo["classes"]
        fit_class_count(fitted, classes, "the dataset")
        if fitted.model != runner.cfg.model:
            raise InputError(
                'this script does not read num_classes = "auto"; train with `mmrsdet train`, or '
                f"give each head num_classes={len(classes)}"
            )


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
class EpochSeedHook(Hook):
    """Seed each epoch afresh, so that a resumed run draws what an unbroken one would."""

    def before_train_epoch(self, runner: Runner) -> None:
        (seed,) = np.random.SeedSequence([runner.seed, runner.epoch, runner.rank]).generate_state(1)
        set_random_seed(int(seed))
        loader = runner.train_dataloader
        seeding = getattr(loader, "worker_init_fn", None)
        if isinstance(seeding, partial) and seeding.func is worker_init_fn:
            # mmengine adds each worker's number, and NumPy takes nothing over 32 bits.
            loader.worker_init_fn = partial(seeding, seed=int(seed) // 2)
            # Workers are seeded only as they start, so persistent ones must start again.
            loader._iterator = None


@HOOKS.register_module()
class TrainingTimeHook(Hook):
    """Count the training time in the checkpoint, so that it adds up across resumed runs."""

    def before_train(self, runner: Runner) -> None:
        self.start = time.monotonic() - runner.message_hub.get_info(TRAINING_SECONDS, 0.0)

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        runner.message_hub.update_info(TRAINING_SECONDS, time.monotonic() - self.start)


class PretrainedBackboneHook(Hook):
    """Refuse weights that leave most of the backbone random, where mmengine only warns."""

    def __init__(self, backbone: torch.nn.Module, source: str) -> None:
        self.source = source
        self.filters = [weight for weight in backbone.parameters() if weight.dim() > 1]
        self.random_sums = self._sums()

    def _sums(self) -> torch.Tensor:
        return torch.tensor([weight.detach().sum().item() for weight in self.filters])

    def before_train(self, runner: Runner) -> None:
        if (self._sums() == self.random_sums).float().mean() > 0.5:
            raise InputError(
                f"{self.source} fits under half of the backbone's layers; give the weights of the "
                "same network, under mmdet's names"
            )
