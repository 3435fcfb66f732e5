"""Times overlap, NMS and RoIAlign of oriented boxes on the CPU, against powerboxes and mmcv.

    python -m benchmarks.oriented_operators

mmcv's column needs a compiled mmcv (see docs/speed.md). Of powerboxes' two functions for each job,
the faster counts. The table also says where a peer's answer differs from ours.
"""

# ruff: noqa: E402
import argparse
import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

from mmrsdet.cli.process import share_the_cores

# Threads as in a command. Its allocator is left out, as that would slow powerboxes down.
share_the_cores()

import mmrsdet.plugin  # noqa: F401  # isort: skip
import mmcv.ops
import numpy as np
import powerboxes
import torch
from torch import Tensor

from mmrsdet.compat import operators
from mmrsdet.ops import Sampling, oriented_iou, oriented_nms, pool_pyramid
from mmrsdet.tables import Table

COUNT, IMAGE_SIDE, IOU_THRESHOLD = 2000, 1024, 0.1
# A side that needs more for one call is timed once.
SECONDS_A_SIDE = 2

Sides = dict[str, list[Callable[[], Any]]]


def scattered(count: int = COUNT) -> Tensor:
    """Anywhere and at any angle, with sides of 10 to 100 pixels."""
    spans = torch.tensor([IMAGE_SIDE, IMAGE_SIDE, 90, 90, math.pi])
    return torch.rand(count, 5) * spans + torch.tensor([0, 0, 10, 10, -math.pi / 2])


def clustered() -> Tensor:
    """As a detector gives them: 100 guesses at each of 20 objects."""
    objects = scattered(20).repeat(COUNT // 20, 1)
    return objects + torch.randn(COUNT, 5).clamp(-2, 2) * torch.tensor([4, 4, 3, 3, 0.1])


def in_degrees(boxes: Tensor) -> np.ndarray:
    return boxes.double().numpy() * [1, 1, 1, 1, 180 / math.pi]


def overlap(boxes: Tensor) -> Sides:
    """powerboxes gives 1 - IoU. It needs float64, so we get that too. mmcv needs float32."""
    ours, theirs = boxes.double(), in_degrees(boxes)
    distances = powerboxes.rotated_iou_distance, powerboxes.parallel_rotated_iou_distance
    return {
        "mmrsdet": [lambda: oriented_iou(ours, ours)],
        "powerboxes": [lambda each=each: each(theirs, theirs) for each in distances],
        "mmcv": [lambda: mmcv.ops.box_iou_rotated(boxes, boxes)],
    }


def suppression(boxes: Tensor) -> Sides:
    scores = torch.rand(len(boxes))
    theirs = in_degrees(boxes), scores.double().numpy(), IOU_THRESHOLD, 0.0
    functions = powerboxes.rotated_nms, powerboxes.rtree_rotated_nms
    return {
        "mmrsdet": [lambda: oriented_nms(boxes, scores, IOU_THRESHOLD)],
        "powerboxes": [lambda each=each: each(*theirs) for each in functions],
        "mmcv": [lambda: mmcv.ops.nms_rotated(boxes, scores, IOU_THRESHOLD)[1]],
    }


def pooling() -> Sides:
    """MLFF, forward plus backward in float32, on four 256-channel levels. Gives a gradient."""
    rois = torch.nn.functional.pad(scattered(512), (1, 0))
    strides = [4, 8, 16, 32]
    scales = [1 / stride for stride in strides]
    maps = [torch.randn(1, 256, *[IMAGE_SIDE // stride] * 2).requires_grad_() for stride in strides]
    layers = [mmcv.ops.RoIAlignRotated(7, scale, 2, clockwise=True) for scale in scales]
    direction = torch.randn(512, 4 * 256, 7, 7)

    def gradient(pooled: Tensor) -> Tensor:
        return torch.autograd.grad(pooled, maps, direction)[-1]

    def theirs() -> Tensor:
        return torch.cat([layer(x, rois) for layer, x in zip(layers, maps, strict=True)], 1)

    return {
        "mmrsdet": [lambda: gradient(pool_pyramid(maps, scales, rois, Sampling((7, 7), 2)))],
        "mmcv": [lambda: gradient(theirs())],
    }


def timed(function: Callable[[], Any], repeats: int) -> tuple[float, np.ndarray]:
    """The median in milliseconds, and the answer."""
    seconds: list[float] = []
    while len(seconds) < repeats and sum(seconds) < SECONDS_A_SIDE:
        start = time.perf_counter()
        answer = function()
        seconds.append(time.perf_counter() - start)
    return 1e3 * statistics.median(seconds), np.asarray(answer)


def differences(peer: str, theirs: np.ndarray, ours: np.ndarray) -> int:
    """The numbers that are over 0.01 apart, or the boxes that one side alone keeps."""
    if ours.ndim == 1:
        return len(set(theirs.tolist()) ^ set(ours.tolist()))
    return int((~(abs((1 - theirs if peer == "powerboxes" else theirs) - ours) <= 0.01)).sum())


def row(sides: Sides, repeats: int) -> dict[str, str]:
    if operators.are_supplied():
        del sides["mmcv"]
    (own,) = sides.pop("mmrsdet")
    own()  # Loads the kernels.
    ours, expected = timed(own, repeats)
    cells = {"mmrsdet": f"{ours:,.1f} ms"}
    for peer, functions in sides.items():
        theirs, answer = min((timed(each, repeats) for each in functions), key=lambda x: x[0])
        wrong = differences(peer, answer, expected)
        cells[peer] = f"{theirs:,.1f} ms, {theirs / ours:,.1f}\u00d7"
        cells[peer] += f" ({wrong:,} differ)" * bool(wrong)
    return cells


def table(repeats: int) -> Table:
    torch.manual_seed(0)
    layouts = {"scattered": scattered(), "clustered": clustered()}
    rows = {
        f"{job}, {layout}": row(sides(boxes), repeats)
        for job, sides in (("All-pairs overlap", overlap), ("NMS", suppression))
        for layout, boxes in layouts.items()
    }
    rows["MLFF pooling, forward plus backward"] = row(pooling(), repeats)
    sides = list(next(iter(rows.values())))
    cells = [[name, *(each.get(side, "") for side in sides)] for name, each in rows.items()]
    return Table(["Oriented boxes", *sides], cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=31)
    arguments = parser.parse_args()
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads", file=sys.stderr)
    print(table(arguments.repeats).markdown())
