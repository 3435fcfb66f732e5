"""A two-stage detector's prediction for one image, in a form that a trace can follow.

The layers, anchors, coders and operators are the detector's own. Only mmdet's steps between them
are written again. Those branch on the data and count in Python, and a trace would keep for good
what they did with its example.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmrsdet.models.oriented.heads import OrientedBBoxHead
from mmrsdet.models.proposals import footprints
from mmrsdet.ops.suppression import nms, nms_by_group


class Prediction(nn.Module):
    """It runs only under a trace, in which a tensor's sizes are tensors too."""

    def __init__(self, detector: Any) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, image: Tensor, min_score: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Boxes, scores and labels, from 8-bit RGB of (height, width, bands).

        Upright boxes come best first. Oriented ones are still to be suppressed.
        """
        size = torch.stack(list(image.shape[:2])).float()  # type: ignore[arg-type]
        features = self.detector.extract_feat(self._prepared(image))
        boxes, scores = self._classified(features, self._proposals(features, size), size)
        rows, labels = (scores > min_score).nonzero().unbind(1)
        boxes, scores = boxes[rows, labels], scores[rows, labels]
        if is_oriented(self.detector):
            return boxes, scores, labels
        settings = final_settings(self.detector)
        kept = nms_by_group(boxes, scores, labels, settings["nms"]["iou_threshold"])
        kept = kept[: most_objects(self.detector)]
        return boxes[kept], scores[kept], labels[kept]

    def _prepared(self, image: Tensor) -> Tensor:
        steps = self.detector.data_preprocessor
        maps = image.permute(2, 0, 1)[None].float()
        wants_rgb = steps._order[0] == 2 if hasattr(steps, "bands") else steps._channel_conversion
        if not wants_rgb:
            maps = torch.cat([maps[:, :3].flip(1), maps[:, 3:]], 1)
        if steps._enable_normalize:
            maps = (maps - steps.mean) / steps.std
        step = steps.pad_size_divisor
        below, right = ((side + step - 1) // step * step - side for side in image.shape[:2])
        return F.pad(maps, (0, right, 0, below), value=steps.pad_value)

    def _proposals(self, features: Sequence[Tensor], size: Tensor) -> Tensor:
        head, settings = self.detector.rpn_head, self.detector.test_cfg["rpn"]
        anchors = head.prior_generator.grid_priors([f.shape[2:] for f in features], device="cpu")
        levels = []
        for logits, deltas, priors in zip(*head(features), anchors, strict=True):
            deltas = deltas.permute(0, 2, 3, 1).reshape(-1, head.bbox_coder.encode_size)
            logits, best = _best(logits.permute(0, 2, 3, 1).flatten(), settings.get("nms_pre", -1))
            boxes = _decoded(head.bbox_coder, priors[best], deltas[best], size)
            sides = boxes[:, 2:4] if boxes.shape[1] == 5 else boxes[:, 2:] - boxes[:, :2]
            large = (sides.amin(1) > settings.get("min_bbox_size", -1)).nonzero()[:, 0]
            kept = large[nms(footprints(boxes)[large], logits[large], settings.nms.iou_threshold)]
            levels.append((boxes[kept], logits[kept]))
        boxes, logits = map(torch.cat, zip(*levels, strict=True))
        return boxes[_best(logits, settings.max_per_img)[1]]

    def _classified(
        self, features: Sequence[Tensor], boxes: Tensor, size: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each proposal's box (R, classes, 4 or 5) and score (R, classes) for each class."""
        roi_head, columns = self.detector.roi_head, int(boxes.shape[1])
        # A spare proposal, as ONNX's loops and reshapes fail on none.
        boxes = F.pad(boxes, (0, 0, 0, 1), value=1)
        logits: list[Tensor] = []
        for extractor, head in stages_of(self.detector):
            if logits:
                likeliest = logits[-1][:, :-1].argmax(1)
                boxes = boxes[torch.arange(likeliest.shape[0]), likeliest]
            pooled = extractor(features[: extractor.num_inputs], F.pad(boxes, (1, 0)))
            own, deltas = head(
                roi_head.shared_head(pooled) if roi_head.with_shared_head else pooled
            )
            logits.append(own)
            count = 1 if head.reg_class_agnostic else head.num_classes
            priors = boxes[:, None].expand(-1, count, -1).reshape(-1, columns)
            boxes = _decoded(head.bbox_coder, priors, deltas.reshape(-1, columns), size)
            boxes = boxes.reshape(-1, count, columns).expand(-1, head.num_classes, -1)
        return boxes[:-1], torch.stack(logits).mean(0).softmax(1)[:-1, :-1]


def stages_of(detector: Any) -> list[tuple[Any, Any]]:
    """Each stage's RoI extractor and box head."""
    parts = detector.roi_head.bbox_roi_extractor, detector.roi_head.bbox_head
    return list(zip(*parts, strict=True)) if isinstance(parts[0], nn.ModuleList) else [parts]


def is_oriented(detector: Any) -> bool:
    return isinstance(stages_of(detector)[-1][1], OrientedBBoxHead)


def final_settings(detector: Any) -> Any:
    return np.ravel([detector.test_cfg["rcnn"]])[-1]


def most_objects(detector: Any) -> int:
    limit = final_settings(detector)["max_per_img"]
    return limit if limit > 0 else 2**31


def _best(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    length: Any = values.shape[0]
    return values.topk(length.clamp(max=count) if count > 0 else length)


def _decoded(coder: Any, priors: Tensor, deltas: Tensor, size: Tensor) -> Tensor:
    """`size` is the image's height and width."""
    if coder.encode_size != 4:
        return coder.decode(priors, deltas, size)
    # mmdet clips in place, through slices, which ONNX cannot follow.
    boxes = coder.decode(priors, deltas)
    return torch.minimum(boxes.clamp(min=0), size[[1, 0, 1, 0]]) if coder.clip_border else boxes
