"""mmdet's visualizer, able to draw oriented boxes."""

from typing import Any

import numpy as np
from mmdet import visualization as stock
from mmdet.registry import VISUALIZERS

from mmrsdet.drawing import class_colours, draw_boxes
from mmrsdet.models.instances import to_shapes


@VISUALIZERS.register_module(force=True)
class DetLocalVisualizer(stock.DetLocalVisualizer):
    """mmdet's, which it is in every way for upright boxes."""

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
