"""mmdet's MaxIoUAssigner, in memory that does not grow with the number of objects."""

import math
from typing import Any

import torch
from mmdet.models.task_modules import AssignResult, BboxOverlaps2D, MaxIoUAssigner
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData

from mmrsdet.models.oriented.overlaps import EnclosingOverlaps
from mmrsdet.models.proposals import footprints
from mmrsdet.ops.assignment import match_priors


class StreamingAssigner(MaxIoUAssigner):
    @staticmethod
    def can_replace(assigner: MaxIoUAssigner) -> bool:
        return (
            type(assigner.iou_calculator) in (BboxOverlaps2D, EnclosingOverlaps)
            and isinstance(assigner.neg_iou_thr, float)
            and assigner.ignore_iof_thr <= 0
            and assigner.perm_repeat_gt_cfg is None
        )

    def assign(
        self, pred_instances: InstanceData, gt_instances: InstanceData, *args: Any, **kwargs: Any
    ) -> AssignResult:
        truths = get_box_tensor(gt_instances.bboxes)
        if type(self.iou_calculator) is EnclosingOverlaps:
            truths = footprints(truths)
        priors = get_box_tensor(pred_instances.priors)[:, :4]
        if not len(truths) or not len(priors):
            return super().assign(pred_instances, gt_instances, *args, **kwargs)
        min_claim_iou = self.min_pos_iou if self.match_low_quality else math.inf
        iou, nearest, claimed_by = match_priors(
            truths, priors, min_claim_iou, self.gt_max_assign_all
        )
        # mmdet's coding: -1 is ignored, 0 is background, and truths count from 1.
        assigned = torch.where(
            iou >= self.pos_iou_thr, nearest + 1, (iou < self.neg_iou_thr).long() - 1
        )
        assigned = torch.where(claimed_by >= 0, claimed_by + 1, assigned)
        labels = torch.cat([gt_instances.labels.new_full((2,), -1), gt_instances.labels])
        return AssignResult(len(truths), assigned, iou, labels.index_select(0, assigned + 1))
