"""Overlap and suppression of oriented boxes (N, 5: cx, cy, w, h, radians clockwise).

A box with no area, or with a number that is not finite, overlaps nothing.
"""

import torch
from torch import Tensor

from mmrsdet.geometry import rectangle_overlaps
from mmrsdet.ops.dispatch import Operator, is_recording
from mmrsdet.ops.numba_support import as_array, sum_dtype, use_threads
from mmrsdet.ops.rectangles import Pair, area_of
from mmrsdet.ops.suppression import some_indices

MODES = ("iou", "iof")
# The portable form holds some 300 bytes for each pair.
PAIRS_PER_BLOCK = 1 << 20


def oriented_iou(a: Tensor, b: Tensor, mode: str = "iou", aligned: bool = False) -> Tensor:
    """Exact overlaps of all pairs (N, M), or row by row (N) if `aligned`, in float32 or wider.

    `mode="iof"` divides by the area of the box of `a`, not by the union. There is no gradient:
    the losses have one.
    """
    if mode not in MODES:
        raise ValueError(f"mode={mode!r} is unknown; choose from {', '.join(MODES)}")
    _check(a, *[b] * aligned)
    _check(b)
    dtype = sum_dtype(torch.promote_types(a.dtype, b.dtype))
    return _oriented_iou(a.detach().to(dtype), b.detach().to(dtype), mode == "iof", aligned)


def oriented_nms(
    boxes: Tensor, scores: Tensor, iou_threshold: float, classes: Tensor | None = None
) -> Tensor:
    """Indices of the boxes that survive, best first. Boxes of different `classes` never compete."""
    if classes is None:
        classes = torch.zeros_like(scores, dtype=torch.long)
    _check(boxes, scores, classes)
    wide = boxes.detach().to(sum_dtype(boxes.dtype))
    # `torch.export` cannot follow the loop, so its graph holds this by name, as it does soft-NMS.
    operator = _oriented_nms.dispatched if torch.compiler.is_exporting() else _oriented_nms
    return operator(wide, scores.detach(), classes, iou_threshold)


def _check(boxes: Tensor, *for_each_box: Tensor) -> None:
    """A recorded graph must not fix the number of boxes, so it goes unchecked."""
    if is_recording():
        return
    if boxes.ndim != 2 or boxes.shape[1] != 5:
        raise ValueError(f"oriented boxes have the shape (N, 5), not {tuple(boxes.shape)}")
    for each in for_each_box:
        if each.shape[0] != boxes.shape[0]:
            raise ValueError(f"{len(boxes)} boxes cannot be paired with {len(each)} rows")


@Operator
def _oriented_iou(a: Tensor, b: Tensor, of_first: bool, aligned: bool) -> Tensor:
    if aligned:
        return _overlap(a, b, of_first)
    blocks = [a] if is_recording() else a.split(max(PAIRS_PER_BLOCK // max(len(b), 1), 1))
    return torch.cat([_overlap(block[:, None], b[None], of_first) for block in blocks])


def _overlap(a: Tensor, b: Tensor, of_first: bool) -> Tensor:
    shared = Pair.of(b, a).shared_area()
    whole = area_of(a) if of_first else area_of(a) + area_of(b) - shared
    counts = (shared > 0) & _is_sound(a) & _is_sound(b)
    return torch.where(counts, shared / whole, torch.zeros_like(shared))


def _is_sound(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] > 0) & (boxes[..., 3] > 0) & (boxes.sum(-1).abs() < torch.inf)


@_oriented_iou.fake
def _empty_overlaps(a: Tensor, b: Tensor, of_first: bool, aligned: bool) -> Tensor:
    return a.new_empty((a.shape[0],) if aligned else (a.shape[0], b.shape[0]))


@_oriented_iou.kernel("cpu")
def _iou_on_cpu(a: Tensor, b: Tensor, of_first: bool, aligned: bool) -> Tensor:
    settings = of_first, aligned, use_threads(len(a) * len(b))
    return torch.from_numpy(rectangle_overlaps.overlaps(as_array(a), as_array(b), *settings))


@Operator
def _oriented_nms(boxes: Tensor, scores: Tensor, classes: Tensor, iou_threshold: float) -> Tensor:
    rows = torch.arange(scores.shape[0], device=scores.device)
    # ONNX has no stable sort, so ties are settled here.
    precedes = (scores[:, None] > scores) | ((scores[:, None] == scores) & (rows[:, None] < rows))
    x, y, width, height, _ = boxes.unbind(1)
    radius = (width * width + height * height).sqrt() / 2
    near = (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2 < (radius[:, None] + radius) ** 2
    better, worse = (precedes & near & (classes[:, None] == classes)).nonzero().unbind(1)
    beats = _overlap(boxes[better], boxes[worse], False) > iou_threshold
    alive = _settle(better[beats], worse[beats], torch.ones_like(rows))
    order = precedes.long().sum(0).argsort()
    return order[alive[order] > 0]


@torch.jit.script_if_tracing
def _settle(winners: Tensor, losers: Tensor, alive: Tensor) -> Tensor:
    """A box lives (1) if no living box beats it. Each round settles another link of every chain."""
    changes = alive.sum()
    while bool(changes > 0):
        blows = torch.zeros_like(alive).scatter_add(0, losers, alive[winners])
        still = (blows == 0).long()
        changes, alive = (still - alive).abs().sum(), still
    return alive


@_oriented_nms.kernel("cpu")
def _nms_on_cpu(boxes: Tensor, scores: Tensor, classes: Tensor, iou_threshold: float) -> Tensor:
    arrays = as_array(boxes), as_array(scores.double()), as_array(classes)
    return torch.from_numpy(rectangle_overlaps.suppress(*arrays, iou_threshold))


_oriented_nms.fake(some_indices)
