"""Validation and testing show a model its images as its training did."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from mmdet.engine import DetVisualizationHook
from mmdet.registry import HOOKS
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmrsdet.datasets.loading import SHOWN_KEYS, ImageDataset
from mmrsdet.datasets.pipelines import use_our_reader
from mmrsdet.engine.array_pipeline import array_pipeline
from mmrsdet.engine.ensemble_detector import EnsembleDetector
from mmrsdet.engine.tiles import on_tiles, tiling_step
from mmrsdet.errors import InputError
from mmrsdet.imagery.rendering import Rendering, kinds_as_meta, kinds_in
from mmrsdet.settings.fitting import dataset_meta_of
from mmrsdet.settings.image_backend import backend_args


@HOOKS.register_module()
class SamePixelsHook(Hook):
    """Give validation and test images the bands, stretch and ground resolution of training.

    Checkpoints keep those choices. Large images are scanned by tiles.
    """

    def __init__(self) -> None:
        # The entries of `SHOWN_KEYS`. None until a checkpoint or a training set says.
        self.meta: dict[str, Any] | None = None

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self.meta = _shown(dataset_meta_of(checkpoint))

    def before_train(self, runner: Runner) -> None:
        alike = defaultdict(list)
        for dataset in _our_datasets(runner.train_dataloader.dataset):
            alike[dataset.choices].append(dataset)
        # The parts of a ConcatDataset have each measured only their own images.
        for parts in alike.values():
            if len(parts) > 1:
                meta = parts[0].measure(parts)
                for part in parts:
                    part.join(meta)
        metas = [_shown(parts[0].metainfo) for parts in alike.values()]
        kinds = tuple(kind for meta in metas for kind in kinds_in(meta))
        self.meta = (metas[0] | kinds_as_meta(kinds)) if metas else {}
        if sizes := sorted(p.metainfo["image_size"] for parts in alike.values() for p in parts):
            self.meta["image_size"] = sizes[len(sizes) // 2]
        bands = Rendering(kinds=kinds).channels
        if bands != getattr(getattr(_model(runner), "data_preprocessor", None), "bands", 3):
            raise InputError(
                f"the images have {bands} bands, and this script has not built the network for "
                "them; train with `mmrsdet train`, or choose three bands"
            )

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if isinstance(meta := checkpoint["meta"].get("dataset_meta"), dict):
            meta.update(self.meta or {})

    def before_val(self, runner: Runner) -> None:
        self._prepare(runner, "val")

    def before_test(self, runner: Runner) -> None:
        self._prepare(runner, "test")

    def after_val(self, runner: Runner) -> None:
        vars(runner.model).pop("val_step", None)

    def after_test(self, runner: Runner) -> None:
        vars(runner.model).pop("test_step", None)

    def _prepare(self, runner: Runner, phase: str) -> None:
        model = _model(runner)
        if self.meta is None and hasattr(model, "dataset_meta"):
            self.meta = _shown(model.dataset_meta)
        datasets = list(_our_datasets(getattr(runner, f"{phase}_dataloader").dataset))
        for dataset in datasets:
            dataset.show_as(dataset.measure([dataset]) if self.meta is None else self.meta, True)
            for hook in runner.hooks:
                if isinstance(hook, DetVisualizationHook):
                    hook.backend_args = backend_args(dataset.rendering)
        if any(dataset.regions for dataset in datasets):
            # On the model and not in a loop of ours, so that it holds under any config's loop.
            step = getattr(runner.model, f"{phase}_step")
            steps = array_pipeline(Config({"test_dataloader": runner.cfg[f"{phase}_dataloader"]}))
            is_ensemble = isinstance(model, EnsembleDetector)
            detector = on_tiles(step, steps, self.meta or {}, is_ensemble=is_ensemble)
            setattr(runner.model, f"{phase}_step", tiling_step(step, detector))


def _model(runner: Runner) -> Any:
    return getattr(runner.model, "module", runner.model)


def _shown(meta: dict[str, Any]) -> dict[str, Any]:
    return {key: meta[key] for key in SHOWN_KEYS if key in meta}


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
