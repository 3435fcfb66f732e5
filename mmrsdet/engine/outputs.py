"""What a test writes: whole, and never over anything that it reads."""

import os
from collections.abc import Iterator
from typing import Any

from mmdet.evaluation import DumpDetResults
from mmdet.registry import METRICS
from mmengine.config import Config

from mmrsdet.datasets.parts import image_paths, input_files
from mmrsdet.engine.config import config_files
from mmrsdet.files import StrPath, atomic_path, refuse_overwriting
from mmrsdet.settings.tree import sections


@METRICS.register_module()
class DumpWholeResults(DumpDetResults):
    """mmdet's file of predictions, written whole or not at all."""

    out_file_path: str

    def compute_metrics(self, results: list) -> dict:
        destination = self.out_file_path
        try:
            with atomic_path(destination) as partial:
                self.out_file_path = str(partial)
                return super().compute_metrics(results)
        finally:
            self.out_file_path = destination


def protect_inputs(config: Config, checkpoint: StrPath | None, dataset: Any) -> None:
    refuse_overwriting(_outputs(config, dataset), _inputs(config, checkpoint, dataset))


def _inputs(config: Config, checkpoint: StrPath | None, dataset: Any) -> Iterator[StrPath | None]:
    """Listed only if an output exists already."""
    yield checkpoint
    yield from config_files(config)
    yield from input_files(dataset)


def _outputs(config: Config, dataset: Any) -> Iterator[str | None]:
    for metric in sections(config.get("test_evaluator")):
        yield from map(metric.get, ("outfile", "out_file_path"))
        if prefix := metric.get("outfile_prefix"):
            yield f"{prefix}.bbox.json"
    for hook in sections(config.get("default_hooks")):
        if os.path.isabs(folder := hook.get("test_out_dir") or ""):
            yield from (
                os.path.join(folder, os.path.basename(each)) for each in image_paths(dataset)
            )
