"""Test-time turns and flips, inside the detector so that every command has them."""

from functools import cache, partial
from typing import Any

import numpy as np
import torch
from mmdet.models import BaseDetector, TwoStageDetector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from torch import Tensor

from mmrsdet.annotations.arrays import Detections
from mmrsdet.ensemble.views import merged_views
from mmrsdet.errors import InputError
from mmrsdet.geometry import TURNS, Turn
from mmrsdet.models.instances import to_detections, to_instances


class MultiView(BaseDetector):
    """Put before a detector's class, it predicts on `test_cfg.views` (1 to 8) turns and flips.

    An object's box is the views' mean, weighted by score. Its score is their plain mean, in
    which a view that missed it counts 0. Training, and the names of the weights, are unchanged.
    """

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample], rescale: bool = True
    ) -> list[DetDataSample]:
        settings = self.test_cfg or {}
        count = settings.get("views", 1)
        if count not in range(1, len(TURNS) + 1):
            raise InputError(f"test_cfg.views is {count!r}; give 1 to 8")
        if count == 1:
            return super().predict(batch_inputs, batch_data_samples, rescale=rescale)
        # A cascade may have settings for each stage.
        last_stage = np.ravel([settings.get("rcnn", settings)])[-1]
        for image, sample in zip(batch_inputs, batch_data_samples, strict=True):
            look = partial(self._predict_view, image, sample)
            merged = merged_views(look, count, *sample.img_shape[1::-1])
            # CenterNet takes the border that its pipeline added off its boxes.
            top, _, left, _ = sample.get("border", np.zeros(4))
            merged = merged.with_shapes(merged.shapes.shifted(-left, -top))
            if rescale:
                merged = merged.with_shapes(
                    merged.shapes.scaled(*np.divide(1, sample.scale_factor))
                )
            best = to_instances(merged, image.device)
            sample.pred_instances = best[: last_stage.get("max_per_img")]
        return batch_data_samples

    def _predict_view(self, padded: Tensor, sample: DetDataSample, turn: Turn) -> Detections:
        width, height = turn.size(*sample.img_shape[1::-1])
        # The padding stays below and to the right, as in training.
        view = padded.mT if turn.transpose else padded
        view = view.clone(memory_format=torch.contiguous_format)
        view[:, :height, :width] = view[:, :height, :width].flip(turn.mirrored_axes(1, 2))
        shapes = dict.fromkeys(("batch_input_shape", "pad_shape"), view.shape[1:])
        changes = shapes | {"img_shape": (height, width), "border": np.zeros(4, np.float32)}
        turned = DetDataSample(metainfo=sample.metainfo | changes)
        found = super().predict(view[None], [turned], rescale=False)[0].pred_instances
        if "masks" in found:
            raise InputError("masks cannot be merged over views; set test_cfg.views to 1")
        return to_detections(found)


@MODELS.register_module()
class MultiViewRCNN(MultiView, TwoStageDetector):
    """In place of `FasterRCNN` or `CascadeRCNN`."""


@MODELS.register_module(name="MultiViewDetector")
def build_multi_view_detector(detector: str, **settings: Any) -> BaseDetector:
    """`dict(type=detector, **settings)`, with the views of `MultiView`."""
    model = MODELS.build({"type": detector, **settings})
    if not isinstance(model, BaseDetector) or not hasattr(model, "test_cfg"):
        raise InputError(f"MultiViewDetector needs a detector with a test_cfg, not {detector!r}")
    if not isinstance(model, MultiView):
        model.__class__ = _with_views(model.__class__)  # type: ignore[arg-type]
    return model


@cache
def _with_views(detector: type) -> type:
    return type(f"MultiView{detector.__name__}", (MultiView, detector), {})
