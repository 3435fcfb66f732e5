"""MultiViewRCNN: test-time turns and flips, inside the detector so that every command has them."""

import torch
from mmdet.models import TwoStageDetector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor

from mmrsdet.ensemble.clusters import find_clusters
from mmrsdet.errors import InputError
from mmrsdet.models.instances import to_detections, to_instances

# Whether to transpose, then to mirror x and y. The first 2, 4 and 8 each form a group.
VIEWS = [
    (False, False, False),
    (False, True, True),
    (True, True, False),
    (True, False, True),
    (False, True, False),
    (False, False, True),
    (True, False, False),
    (True, True, True),
]
SAME_OBJECT_IOU = 0.55


@MODELS.register_module()
class MultiViewRCNN(TwoStageDetector):
    """Faster or Cascade R-CNN that predicts on `test_cfg.views` (1 to 8) turns and flips.

    An object's box is the views' mean, weighted by score. Its score is their plain mean, in
    which a view that missed it counts 0. Training is unchanged.
    """

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample], rescale: bool = True
    ) -> list[DetDataSample]:
        count = self.test_cfg.get("views", 1)
        if count not in range(1, len(VIEWS) + 1) or (count > 1 and self.roi_head.with_mask):
            raise InputError(f"test_cfg.views is {count!r}; give 1 to 8, or 1 with a mask head")
        if count == 1:
            return super().predict(batch_inputs, batch_data_samples, rescale)
        for image, sample in zip(batch_inputs, batch_data_samples, strict=True):
            views = [self._predict_view(image, sample, *view) for view in VIEWS[:count]]
            merged = _merge(views)[: self.test_cfg.rcnn.max_per_img]
            if rescale:
                merged.bboxes /= merged.bboxes.new_tensor(sample.scale_factor).repeat(2)
            sample.pred_instances = merged
        return batch_data_samples

    def _predict_view(
        self, padded: Tensor, sample: DetDataSample, transpose: bool, mirror_x: bool, mirror_y: bool
    ) -> InstanceData:
        height, width = sample.img_shape[:2]
        if transpose:
            padded, height, width = padded.mT, width, height
        # The padding stays below and to the right, as in training.
        view = torch.zeros_like(padded, memory_format=torch.contiguous_format)
        view[:, :height, :width] = padded[:, :height, :width].flip([2] * mirror_x + [1] * mirror_y)
        shapes = {"img_shape": (height, width), "batch_input_shape": view.shape[1:]}
        turned = DetDataSample(metainfo=sample.metainfo | shapes)
        found = super().predict(view[None], [turned], rescale=False)[0].pred_instances
        corners = found.bboxes.unflatten(1, (2, 2))
        for axis, mirror, size in ((0, mirror_x, width), (1, mirror_y, height)):
            if mirror:
                corners[..., axis] = size - corners[..., axis].flip(1)
        found.bboxes = (corners.flip(2) if transpose else corners).flatten(1)
        return found


def _merge(views: list[InstanceData]) -> InstanceData:
    named = {str(number): to_detections(view) for number, view in enumerate(views)}
    return to_instances(find_clusters(named, SAME_OBJECT_IOU).consensus(), views[0].scores.device)
