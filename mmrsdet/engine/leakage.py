"""Checkpoints remember their training images, so that nobody scores on them by accident."""

import hashlib
from pathlib import PurePath
from typing import Any

from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmrsdet.errors import InputError

META_KEY = "training_images"


def image_digests(dataset: Any) -> list[str]:
    """A hash of each image's file name and boxes. Names alone recur between datasets."""
    digests = []
    for index in range(len(dataset)):
        record = dataset.get_data_info(index)
        if boxes := [list(map(float, item["bbox"])) for item in record.get("instances", ())]:
            identity = f"{PurePath(record['img_path']).name}{sorted(boxes)}"
            digests.append(hashlib.blake2b(ascii(identity).encode(), digest_size=8).hexdigest())
    return digests


def refuse_training_images(dataset: Any, trained_on: list[str]) -> None:
    if trained_on and (seen := set(trained_on).intersection(image_digests(dataset))):
        raise InputError(
            f"the model was trained on {len(seen)} of these {len(dataset)} images, so its score "
            "would be too high. Test under the protocol that it was trained with, on a split that "
            "it has not seen, or pass --allow-fit-images"
        )


@HOOKS.register_module()
class TrainingImagesHook(Hook):
    """Weights that a run starts from bring their own training images with them."""

    def __init__(self) -> None:
        self.digests: set[str] = set()

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self.digests.update((checkpoint.get("meta") or {}).get(META_KEY, ()))

    def before_train(self, runner: Runner) -> None:
        self.digests.update(image_digests(runner.train_dataloader.dataset))

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        checkpoint["meta"][META_KEY] = sorted(self.digests)
