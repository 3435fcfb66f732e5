"""Match priors to truth boxes without ever holding the whole matrix of overlaps."""

from typing import Any, NamedTuple

import numpy as np
import torch
import torchvision
from torch import Tensor

from mmrsdet.jit import kernel
from mmrsdet.ops.dispatch import Operator
from mmrsdet.ops.overlaps import box_columns, iou_with

OVERLAPS_PER_BLOCK = 1 << 24


class Matches(NamedTuple):
    """For each prior: its best IoU, that truth, and the last truth to claim it (or -1)."""

    iou: Tensor
    nearest: Tensor
    claimed_by: Tensor


def match_priors(truths: Tensor, priors: Tensor, min_claim_iou: float, claim_ties: bool) -> Matches:
    """Each truth claims its best prior, or all that tie, if the IoU reaches `min_claim_iou`."""
    return Matches(*_match_priors(truths.detach(), priors.detach(), min_claim_iou, claim_ties))


@Operator
def _match_priors(
    truths: Tensor, priors: Tensor, min_claim_iou: float, claim_ties: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """A block of truths at a time, with no host sync."""
    iou = priors.new_zeros(priors.shape[0], dtype=torch.float32)
    nearest = torch.zeros_like(iou, dtype=torch.long)
    claimed_by = nearest - 1
    rows = max(OVERLAPS_PER_BLOCK // len(priors), 1)
    for block in torch.arange(truths.shape[0], device=priors.device).split(rows):
        overlaps = torchvision.ops.box_iou(truths[block].float(), priors.float()).nan_to_num_()
        block_iou, block_nearest = overlaps.max(0)
        nearest = torch.where(block_iou > iou, block[block_nearest], nearest)
        iou = torch.maximum(iou, block_iou)
        best, first = overlaps.max(1, keepdim=True)
        claims = (
            overlaps == best
            if claim_ties
            else first == torch.arange(priors.shape[0], device=first.device)
        )
        claimants = torch.where(claims & (best >= min_claim_iou), block[:, None].int(), -1)
        claimed_by = torch.maximum(claimed_by, claimants.amax(0))
    return iou, nearest, claimed_by


@_match_priors.kernel("cpu")
def _match_on_cpu(
    truths: Tensor, priors: Tensor, min_claim_iou: float, claim_ties: bool
) -> tuple[Tensor, Tensor, Tensor]:
    found = _match(box_columns(truths), box_columns(priors), np.float32(min_claim_iou), claim_ties)
    iou, nearest, claimed_by = map(torch.from_numpy, found)
    return iou, nearest.long(), claimed_by.long()


@_match_priors.fake
def _one_for_each_prior(truths: Tensor, priors: Tensor, *settings: Any) -> tuple[Tensor, ...]:
    dtypes = torch.float32, torch.long, torch.long
    return tuple(priors.new_empty(priors.shape[0], dtype=dtype) for dtype in dtypes)


@kernel()
def _match(
    truths: np.ndarray, priors: np.ndarray, min_claim_iou: np.float32, claim_ties: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count = priors.shape[1]
    iou, overlaps = np.zeros(count, np.float32), np.empty(count, np.float32)
    nearest, claimed_by = np.zeros(count, np.int32), np.full(count, -1, np.int32)
    # Floats that are not negative order as their bits do, and an integer maximum vectorises.
    bits = overlaps.view(np.int32)
    for truth in range(truths.shape[1]):
        iou_with(truths[:, truth], priors, 0, overlaps, np.float32(1e-6))
        best = np.int32(0)
        for prior in range(count):
            best = max(best, bits[prior])
            nearest[prior] = truth if overlaps[prior] > iou[prior] else nearest[prior]
            iou[prior] = max(iou[prior], overlaps[prior])
        best_iou = np.int32(best).view(np.float32)
        if best_iou < min_claim_iou:
            continue
        if claim_ties:
            for prior in range(count):
                claimed_by[prior] = truth if overlaps[prior] == best_iou else claimed_by[prior]
        else:
            claimed_by[overlaps.argmax()] = truth
    return iou, nearest, claimed_by
