"""Validation and testing show a model its images with the bands and stretch of its training."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from mmdet.engine import DetVisualizationHook
from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmrsdet.datasets.loading import ImageDataset, use_our_reader
from mmrsdet.imagery.learning import learn_kinds
from mmrsdet.imagery.rendering import META_KEY, ImageKind, kinds_as_meta, kinds_in
from mmrsdet.settings.fitting import dataset_meta_of
from mmrsdet.settings.image_backend import backend_args


@HOOKS.register_module()
class SamePixelsHook(Hook):
    def __init__(self) -> None:
        # None until a checkpoint or a training set says.
        self.kinds: tuple[ImageKind, ...] | None = None

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self.kinds = kinds_in(dataset_meta_of(checkpoint))

    def before_train(self, runner: Runner) -> None:
        alike = defaultdict(list)
        for dataset in _our_datasets(runner.train_dataloader.dataset):
            alike[dataset.choices].append(dataset)
        # The parts of a ConcatDataset have each measured only their own images.
        for choices, parts in alike.items():
            if len(parts) > 1:
                kinds = learn_kinds([file for p in parts for file in p.image_files()], choices)
                for part in parts:
                    part.show_as(kinds)
        self.kinds = tuple(kind for parts in alike.values() for kind in parts[0].rendering.kinds)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        meta = checkpoint["meta"].get("dataset_meta")
        if isinstance(meta, dict) and self.kinds is not None:
            meta.pop(META_KEY, None)
            meta.update(kinds_as_meta(self.kinds))

    def before_val(self, runner: Runner) -> None:
        self._tell(runner, runner.val_dataloader.dataset)

    def before_test(self, runner: Runner) -> None:
        self._tell(runner, runner.test_dataloader.dataset)

    def _tell(self, runner: Runner, outermost: Any) -> None:
        model = getattr(runner.model, "module", runner.model)
        if self.kinds is None and hasattr(model, "dataset_meta"):
            self.kinds = kinds_in(model.dataset_meta)
        for dataset in _our_datasets(outermost):
            if self.kinds is not None:
                dataset.show_as(self.kinds)
            for hook in runner.hooks:
                if isinstance(hook, DetVisualizationHook):
                    hook.backend_args = backend_args(dataset.rendering)


def _our_datasets(dataset: Any) -> Iterator[ImageDataset]:
    """Those within any wrappers. A wrapper that loads their images is given our reader too."""
    if isinstance(dataset, ImageDataset):
        yield dataset
        return
    parts = getattr(dataset, "datasets", None) or [getattr(dataset, "dataset", None)]
    ours = [each for part in parts if part is not None for each in _our_datasets(part)]
    if ours:
        use_our_reader(getattr(dataset, "pipeline", None))
    yield from ours
