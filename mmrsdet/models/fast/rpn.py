"""mmdet's RPN, with a backward pass over the sampled anchors alone.

Its loss reads 256 anchors of about 200,000. The dense pass therefore runs without gradient, for
the proposals, and the sampled anchors are computed again from their 3x3 patches.
"""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.models import RPNHead
from mmdet.models.task_modules import RandomSampler, anchor_inside_flags
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor

from mmrsdet.models.fast.layers import conv_norm
from mmrsdet.models.oriented.heads import MidpointRPNHead
from mmrsdet.models.proposals import best_proposals, is_plain_nms


class SparseRPNHead(RPNHead):
    @staticmethod
    def can_replace(head: RPNHead) -> bool:
        samples = not head.train_cfg or (
            type(head.sampler) is RandomSampler
            and not head.sampler.add_gt_as_proposals
            and head.train_cfg["pos_weight"] <= 0
        )
        plain_boxes = not head.reg_decoded_bbox and not head.prior_generator.use_box_type
        return samples and plain_boxes and head.num_convs == 1 and head.use_sigmoid_cls

    def forward_single(self, x: Tensor) -> tuple[Tensor, Tensor]:
        hidden = conv_norm(self.rpn_conv, None, x, relu=True)
        return self.rpn_cls(hidden), self.rpn_reg(hidden)

    def loss_and_predict(
        self,
        x: Sequence[Tensor],
        batch_data_samples: list[DetDataSample],
        proposal_cfg: dict | None = None,
    ) -> tuple[dict[str, Tensor], list[InstanceData]]:
        metas = [sample.metainfo for sample in batch_data_samples]
        with torch.no_grad():
            proposals = self.predict_by_feat(*self(x), batch_img_metas=metas, cfg=proposal_cfg)
        anchors, valid = self.get_anchors([level.shape[2:] for level in x], metas, x[0].device)
        flat_anchors = torch.cat(anchors[0])
        sampled = [
            self._sample(flat_anchors, torch.cat(flags), sample)
            for flags, sample in zip(valid, batch_data_samples, strict=True)
        ]
        images = torch.cat([torch.full_like(part[0], i) for i, part in enumerate(sampled)])
        chosen, is_object, targets = map(torch.cat, zip(*sampled, strict=True))
        chosen, order = chosen.sort()
        is_object, targets = is_object[order], targets[order]
        logits, deltas = self._forward_at(x, images[order], chosen)
        # As in mmdet's SamplingResult, an image counts at least one anchor of each kind.
        count = sum(part[1].sum().clamp(min=1) + (~part[1]).sum().clamp(min=1) for part in sampled)
        labels, weights = (~is_object).long(), is_object[:, None].to(deltas).expand_as(deltas)
        losses = {
            "loss_rpn_cls": self.loss_cls(
                logits, labels, torch.ones_like(logits[:, 0]), avg_factor=count
            ),
            "loss_rpn_bbox": self.loss_bbox(deltas, targets, weights, avg_factor=count),
        }
        return losses, proposals

    def _sample(
        self, anchors: Tensor, valid: Tensor, sample: DetDataSample
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The sampled anchors' indices, whether each holds an object, and its box target."""
        border = self.train_cfg["allowed_border"]
        inside = anchor_inside_flags(anchors, valid, sample.img_shape[:2], border).nonzero()[:, 0]
        priors = InstanceData(priors=anchors.index_select(0, inside))
        assigned = self.assigner.assign(
            priors, sample.gt_instances, sample.get("ignored_instances")
        )
        drawn = self.sampler.sample(assigned, priors, sample.gt_instances)
        chosen = inside[torch.cat([drawn.pos_inds, drawn.neg_inds])]
        targets = self.bbox_coder.encode(drawn.pos_priors, drawn.pos_gt_bboxes)
        is_object = torch.arange(len(chosen), device=chosen.device) < len(targets)
        return chosen, is_object, F.pad(targets, (0, 0, 0, len(drawn.neg_inds)))

    def _forward_at(
        self, x: Sequence[Tensor], images: Tensor, anchors: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The logit (S, 1) and the deltas (S, 4 or 6) of the sorted flat indices `anchors`."""
        cells, shapes = anchors // self.num_base_priors, anchors % self.num_base_priors
        starts = torch.tensor([0, *(level.shape[2:].numel() for level in x)]).cumsum(0)
        edges = torch.searchsorted(cells.cpu(), starts).tolist()
        patches = [
            _patches(level, images[first:last], cells[first:last] - start)
            for level, start, first, last in zip(x, starts.tolist(), edges, edges[1:], strict=False)
        ]
        kernel = _as_matrix(self.rpn_conv.weight)
        with torch.autocast(anchors.device.type, enabled=False):
            hidden = F.linear(
                torch.cat(patches).to(kernel.dtype), kernel, self.rpn_conv.bias
            ).relu()
            logits, deltas = (
                F.linear(hidden, _as_matrix(layer.weight), layer.bias)
                .unflatten(1, (self.num_base_priors, -1))
                .take_along_dim(shapes[:, None, None], dim=1)[:, 0]
                for layer in (self.rpn_cls, self.rpn_reg)
            )
        return logits, deltas

    def _predict_by_feat_single(
        self,
        cls_score_list: list[Tensor],
        bbox_pred_list: list[Tensor],
        score_factor_list: list,
        mlvl_priors: list[Tensor],
        img_meta: dict,
        cfg: Any,
        rescale: bool = False,
        with_nms: bool = True,
    ) -> InstanceData:
        """As mmdet's, with a partial sort and suppression within each level."""
        cfg = self.test_cfg if cfg is None else cfg
        if rescale or not is_plain_nms(cfg.nms):
            return super()._predict_by_feat_single(
                cls_score_list,
                bbox_pred_list,
                score_factor_list,
                mlvl_priors,
                img_meta,
                cfg,
                rescale,
            )
        candidates = []
        for level, priors in enumerate(mlvl_priors):
            logits = cls_score_list[level].permute(1, 2, 0).flatten()
            limit = cfg.get("nms_pre", -1)
            logits, best = logits.topk(limit if 0 < limit < len(logits) else len(logits))
            deltas = bbox_pred_list[level].permute(1, 2, 0).reshape(len(priors), -1)
            candidates.append((logits, deltas[best], priors[best], torch.full_like(best, level)))
        logits, deltas, priors, levels = map(torch.cat, zip(*candidates, strict=True))
        boxes = self.bbox_coder.decode(priors, deltas, max_shape=img_meta["img_shape"])
        return best_proposals(boxes, logits.sigmoid(), levels, cfg)


class SparseMidpointRPNHead(MidpointRPNHead, SparseRPNHead):
    """The same for oriented proposals."""


def _as_matrix(filters: Tensor) -> Tensor:
    """Channels last, even for 1x1 filters, so that their gradient has the strides DDP expects."""
    return filters.permute(0, 2, 3, 1).flatten(1)


def _patches(feature: Tensor, images: Tensor, cells: Tensor) -> Tensor:
    """The zero-padded 3x3 neighbourhood of each cell of `feature` (N, C, H, W), as (S, 9 * C)."""
    _, channels, height, width = feature.shape
    steps = torch.arange(-1, 2, device=cells.device)
    y = (cells // width)[:, None, None] + steps[:, None]
    x = (cells % width)[:, None, None] + steps
    inside = ((y >= 0) & (y < height) & (x >= 0) & (x < width)).flatten()
    rows = ((images[:, None, None] * height + y) * width + x).flatten() * inside
    pixels = feature.permute(0, 2, 3, 1).reshape(-1, channels).index_select(0, rows)
    return (pixels * inside[:, None]).view(len(cells), 9 * channels)
