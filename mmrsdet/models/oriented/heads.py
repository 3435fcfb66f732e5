"""The two heads of Oriented R-CNN (Xie et al., 2021). Their weights have mmrotate's names."""

from typing import Any

import torch
from mmdet.models import RPNHead, Shared2FCBBoxHead
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from torch import Tensor

from mmrsdet.errors import InputError
from mmrsdet.models.oriented.boxes import BOX_TYPE, OrientedBoxes
from mmrsdet.models.oriented.coders import OrientedDeltaCoder
from mmrsdet.models.proposals import best_proposals, is_plain_nms
from mmrsdet.ops import oriented_nms

_UPRIGHT_LOSSES = {f"{kind}IoULoss" for kind in ("", "Bounded", "C", "D", "E", "G", "IG", "S")}
# Boxes made by `near` with these overlap their truths by about 0.3 to 0.95.
_NEAR_STDS = (0.15, 0.3, 0.25, 0.45, 0.8)


@MODELS.register_module()
class MidpointRPNHead(RPNHead):
    """Proposes oriented boxes from upright anchors, with a `MidpointCoder`.

    In training, `rpn_proposal.near_truths` adds so many boxes around each image's truths. An
    untrained RPN hardly ever overlaps a thin object by half, so without them the second stage
    waits for hundreds of steps before it has anything to learn from.
    """

    def loss_and_predict(
        self, x: Any, batch_data_samples: list[DetDataSample], proposal_cfg: Any = None
    ) -> tuple[dict, list[InstanceData]]:
        truths = [get_box_tensor(sample.gt_instances.bboxes) for sample in batch_data_samples]
        if any(boxes.shape[-1] != 5 for boxes in truths):
            raise InputError(
                "this detector learns oriented boxes, and the dataset gives upright ones; set "
                "oriented=True on the dataset"
            )
        losses, proposals = super().loss_and_predict(x, batch_data_samples, proposal_cfg)
        if count := (proposal_cfg or {}).get("near_truths"):
            proposals = [
                InstanceData(bboxes=torch.cat([found.bboxes, near(boxes, count)]))
                for found, boxes in zip(proposals, truths, strict=True)
            ]
        return losses, proposals

    def _bbox_post_process(
        self,
        results: InstanceData,
        cfg: Any,
        rescale: bool = False,
        with_nms: bool = True,
        img_meta: dict | None = None,
    ) -> InstanceData:
        _require_plain(cfg.nms, "nms", "proposals")
        boxes = _in_original_pixels(results.bboxes, img_meta) if rescale else results.bboxes
        return best_proposals(boxes, results.scores, results.level_ids, cfg)


@MODELS.register_module()
class OrientedBBoxHead(Shared2FCBBoxHead):
    """Classifies and refines oriented proposals, with an `OrientedDeltaCoder`."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(predict_box_type=BOX_TYPE, **settings)
        loss = type(self.loss_bbox).__name__
        if loss in _UPRIGHT_LOSSES:
            raise InputError(
                f"{loss} is for upright boxes; give this head OrientedIoULoss, OrientedGIoULoss or "
                "OrientedIGIoULoss"
            )

    def _get_targets_single(
        self, pos_priors: Tensor, neg_priors: Tensor, pos_gt_bboxes: Tensor, *args: Any, **kw: Any
    ) -> tuple:
        # For an image with no object, mmdet's sampler gives four columns.
        truths = pos_gt_bboxes.reshape(-1, 5)
        return super()._get_targets_single(pos_priors, neg_priors, truths, *args, **kw)

    def _predict_by_feat_single(
        self,
        roi: Tensor,
        cls_score: Tensor,
        bbox_pred: Tensor,
        img_meta: dict,
        rescale: bool = False,
        rcnn_test_cfg: Any = None,
    ) -> InstanceData:
        activate = self.loss_cls.get_activation if self.custom_cls_channels else _softmax
        scores = activate(cls_score)
        boxes = self.bbox_coder.decode(roi[:, 1:], bbox_pred, img_meta["img_shape"])
        if rescale:
            boxes = _in_original_pixels(boxes.reshape(-1, 5), img_meta).view_as(boxes)
        if rcnn_test_cfg is None:
            return InstanceData(bboxes=boxes, scores=scores)
        _require_plain(rcnn_test_cfg.nms, "nms_rotated", "oriented boxes")
        rows, labels = (scores[:, :-1] > rcnn_test_cfg.score_thr).nonzero().unbind(1)
        boxes = (
            boxes[rows] if self.reg_class_agnostic else boxes.unflatten(1, (-1, 5))[rows, labels]
        )
        scores = scores[rows, labels]
        kept = oriented_nms(boxes, scores, rcnn_test_cfg.nms.iou_threshold, labels)
        if rcnn_test_cfg.max_per_img > 0:
            kept = kept[: rcnn_test_cfg.max_per_img]
        return InstanceData(bboxes=boxes[kept], scores=scores[kept], labels=labels[kept])


def near(truths: Tensor, count: int) -> Tensor:
    """So many boxes, each a random one of the truths moved by anything from little to much."""
    if not len(truths):
        return truths
    # Drawn on the CPU, as mmdet's samplers do, so that a seed gives the same on any device.
    boxes = truths[torch.randint(len(truths), (count,)).to(truths.device)]
    steps = (torch.randn(count, 5) * torch.rand(count, 1)).to(boxes)
    # A turn that moves a box's ends by its thickness costs any box a like share of its overlap.
    steps[:, 4] *= boxes[:, 2:4].amin(1) / boxes[:, 2:4].amax(1)
    return OrientedDeltaCoder(_NEAR_STDS).decode(boxes, steps)


def _require_plain(nms: dict, kind: str, what: str) -> None:
    if not is_plain_nms(nms, kind):
        raise InputError(
            f"{what} cannot be suppressed by nms={dict(nms)}; give "
            f"nms=dict(type={kind!r}, iou_threshold=...) in test_cfg and train_cfg"
        )


def _softmax(logits: Tensor) -> Tensor:
    return logits.softmax(-1)


def _in_original_pixels(boxes: Tensor, meta: Any) -> Tensor:
    scaled = OrientedBoxes(boxes)
    scaled.rescale_([1 / factor for factor in meta["scale_factor"]])
    return scaled.tensor
