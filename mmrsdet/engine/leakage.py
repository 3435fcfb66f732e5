"""Checkpoints remember their training images, so that nobody scores on them by accident."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

from mmdet.registry import HOOKS
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmrsdet.datasets.parts import image_paths, leaves, records
from mmrsdet.errors import InputError
from mmrsdet.imagery.identity import Seen, digest_of_files, identify, label_digest

PICTURES_KEY = "training_pictures"
# Checkpoints of version 1 know an image by its name and boxes.
META_KEY = "training_images"


def seen_in(meta: Mapping[str, Any] | None) -> Seen:
    """The training images that a checkpoint's `meta` records."""
    return Seen((meta or {}).get(PICTURES_KEY, ()), (meta or {}).get(META_KEY, ()))


def pixel_digest(dataset: Any) -> str:
    """Changes when any of the dataset's images does, and not when the dataset is moved."""
    return digest_of_files(image_paths(dataset))


def refuse_training_images(dataset: Any, trained_on: Seen) -> None:
    """Refuse to test a model on pictures that it has learnt from."""
    if not trained_on:
        return
    files, boxes, regions = _columns(dataset)
    seen = list(compress(files, trained_on.among(files, boxes, regions)))
    redrawn = {
        file
        for leaf in leaves(dataset)
        if trained_on.label_digests and hasattr(leaf, "learnt_before_redrawing")
        for file in leaf.learnt_before_redrawing(trained_on)
    }
    remedy = "Test under the protocol that it was trained with, on a split that it has not seen"
    if redrawn:
        remedy = (
            "Its split was drawn with no search for twins; to draw it so again, set "
            "test_dataloader.dataset.keep_twins=True"
        )
    if seen := seen + sorted(redrawn.difference(seen)):
        raise InputError(
            f"the model was trained on {len(seen)} of these {len(files)} images, or on the same "
            f"pictures in other files (the first is {min(seen)}), so its score would be too "
            f"high. {remedy}, or pass --allow-fit-images"
        )


def _columns(dataset: Any) -> tuple[list[str], list[Any], list[Any]]:
    """Each image's file, boxes and region."""
    files, boxes, regions = [], [], []
    for record in records(dataset):
        files.append(record.get("img_path") or "")
        boxes.append([item["bbox"] for item in record.get("instances", ())])
        regions.append(record.get("region"))
    return files, boxes, regions


@HOOKS.register_module()
class TrainingImagesHook(Hook):
    """Record the training images in each checkpoint, so that a score on them can be refused.

    Weights that a run starts from bring their own with them, and are not validated on those.
    """

    def __init__(self) -> None:
        self.seen = Seen()

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self.seen |= seen_in(checkpoint.get("meta"))

    def before_train(self, runner: Runner) -> None:
        if self.seen and runner.val_loop and not runner.cfg.get("resume"):
            self._refuse_to_validate_on_seen(runner)
        # The others save no checkpoint.
        if not is_main_process():
            return
        files, boxes, regions = _columns(runner.train_dataloader.dataset)
        pictures = identify(files, regions)
        # Images on a storage back end of mmengine's are no files of ours.
        elsewhere = compress(zip(files, boxes, strict=True), (not each for each in pictures))
        self.seen |= Seen(
            (picture.as_text() for picture in pictures if picture and picture.sketch),
            (label_digest(file, corners) for file, corners in elsewhere if corners),
        )

    def _refuse_to_validate_on_seen(self, runner: Runner) -> None:
        if any(getattr(each, "allow_fit_images", False) for each in runner.val_evaluator.metrics):
            return
        files, boxes, regions = _columns(runner.val_dataloader.dataset)
        if seen := list(compress(files, self.seen.among(files, boxes, regions))):
            raise InputError(
                f"{runner.cfg.get('load_from')} was trained on {len(seen)} of the {len(files)} "
                f"validation images (the first is {min(seen)}), so their score would be too high, "
                "and would choose the wrong checkpoint and thresholds. Keep its images in the "
                "train part, or train with no validation: leave out --validate, and pass "
                "--cfg-options validate=False"
            )

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        checkpoint["meta"][PICTURES_KEY] = sorted(self.seen.pictures)
        checkpoint["meta"][META_KEY] = sorted(self.seen.label_digests)
