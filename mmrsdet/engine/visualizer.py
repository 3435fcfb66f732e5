"""mmdet's visualizer and its hook, able to draw oriented boxes and the parts of large scenes."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet import engine, visualization
from mmdet.registry import HOOKS, VISUALIZERS
from mmdet.structures import DetDataSample
from mmengine.runner import Runner

from mmrsdet.drawing import class_colours, draw_boxes
from mmrsdet.geometry import to_rows
from mmrsdet.imagery.whole import small_copy
from mmrsdet.models.instances import to_shapes

LONGEST_SIDE = 4096


@VISUALIZERS.register_module(force=True)
class DetLocalVisualizer(visualization.DetLocalVisualizer):
    """mmdet's visualizer, which also draws oriented boxes. Upright ones look as they did."""

    def _draw_instances(
        self, image: np.ndarray, instances: Any, classes: Any, palette: Any
    ) -> np.ndarray:
        if "bboxes" not in instances or instances.bboxes.shape[-1] == 4:
            return super()._draw_instances(image, instances, classes, palette)
        labels = instances.labels.tolist()
        captions = [classes[label] if classes else f"class {label}" for label in labels]
        if "scores" in instances:
            scores = instances.scores.tolist()
            captions = [f"{name}: {100 * s:.1f}" for name, s in zip(captions, scores, strict=True)]
        shapes = to_shapes(instances.bboxes)
        return np.array(draw_boxes(image, shapes, class_colours(labels), captions))


@HOOKS.register_module(force=True)
class DetVisualizationHook(engine.DetVisualizationHook):
    """mmdet's hook, which also draws the large images and blocks that are scanned by tiles.

    Such a picture is named for its file and its corner, and is at most 4,096 pixels long.
    """

    def after_val_iter(
        self, runner: Runner, batch_idx: int, data_batch: dict, outputs: Sequence[DetDataSample]
    ) -> None:
        if not self.draw or "region" not in outputs[0]:
            super().after_val_iter(runner, batch_idx, data_batch, outputs)
        elif (step := runner.iter + batch_idx) % self.interval == 0:
            self._draw_region(outputs[0], "val_img", step, None)

    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: dict, outputs: Sequence[DetDataSample]
    ) -> None:
        if not self.draw:
            return
        whole = [sample for sample in outputs if "region" not in sample]
        super().after_test_iter(runner, batch_idx, data_batch, whole)
        for sample in (sample for sample in outputs if "region" in sample):
            self._test_index += 1
            self._draw_region(sample, "test_img", self._test_index, self.test_out_dir)

    def _draw_region(self, sample: Any, title: str, step: int, folder: str | None) -> None:
        region = sample.region
        pixels = small_copy(region.file, LONGEST_SIDE, sample.rendering, region.bounds)
        shown = DetDataSample()
        for kind in ("gt_instances", "pred_instances"):
            instances = sample.get(kind).clone()
            shapes = to_shapes(instances.bboxes).scaled(*pixels.shape[1::-1] / region.extent)
            instances.bboxes = torch.as_tensor(to_rows(shapes), dtype=torch.float32)
            setattr(shown, kind, instances)
        name = "{}_x{}_y{}.jpg".format(Path(region.file).stem, *region.bounds)
        self._visualizer.add_datasample(
            name if self.show else title,
            pixels,
            shown,
            show=self.show,
            wait_time=self.wait_time,
            pred_score_thr=self.score_thr,
            out_file=folder and os.path.join(folder, name),
            step=step,
        )
