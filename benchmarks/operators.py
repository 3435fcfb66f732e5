"""Times MLFF pooling and deformable convolution, forward plus backward, against their peers.

    python benchmarks/operators.py [--device cuda]

Every side gets the same float32 tensors in torch's default layout. mmcv's column needs a compiled
mmcv (see docs/speed.md).
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable

import torch
import torchvision
from torch import Tensor

from mmrsdet.compat import operators
from mmrsdet.models.roi_extractors import MultiLevelFusionRoIExtractor
from mmrsdet.ops import deform_conv2d
from mmrsdet.tables import Table

Sides = dict[str, Callable[..., Tensor]]
STRIDES = [4, 8, 16, 32]


def pooling(device: str) -> tuple[list[Tensor], Sides]:
    """512 RoIs of 16 to 400 pixels, on four 256-channel levels of an 800 x 800 image."""
    from mmdet.models import GenericRoIExtractor

    size = 16 * 25 ** torch.rand(512, 1) * (1 - 0.5 * torch.rand(512, 2))
    corner = torch.rand(512, 2) * (800 - size)
    rois = torch.cat([torch.zeros(512, 1), corner, corner + size], dim=1).to(device)
    layer = dict(type="RoIAlign", output_size=7, sampling_ratio=2)
    extractors = {"mmrsdet": MultiLevelFusionRoIExtractor(layer, 256, STRIDES)}
    for peer in ("torchvision", "mmcv"):
        extractors[peer] = GenericRoIExtractor(
            "concat",
            roi_layer=layer | {"use_torchvision": peer == "torchvision"},
            out_channels=1024,
            featmap_strides=STRIDES,
        )
    features = [torch.randn(1, 256, 800 // stride, 800 // stride) for stride in STRIDES]
    return [level.to(device) for level in features], {
        name: lambda *x, pool=pool: pool(x, rois) for name, pool in extractors.items()
    }


def deformable(device: str) -> tuple[list[Tensor], Sides]:
    """A 3 x 3 kernel on a 256-channel, 50 x 50 map."""
    import mmcv.ops

    inputs = [
        torch.randn(1, 256, 50, 50),
        torch.randn(1, 18, 50, 50),
        torch.randn(256, 256, 3, 3) / 48,
    ]
    return [tensor.to(device) for tensor in inputs], {
        "mmrsdet": lambda *x: deform_conv2d(*x, padding=1),
        "torchvision": lambda *x: torchvision.ops.deform_conv2d(*x, padding=1),
        "mmcv": lambda *x: mmcv.ops.deform_conv2d(*x, 1, 1),
    }


def milliseconds(inputs: list[Tensor], sides: Sides, repeats: int) -> dict[str, float]:
    """Each side's median. The sides take turns, and each result is checked."""
    if operators.are_supplied():
        del sides["mmcv"]
    inputs = [tensor.requires_grad_() for tensor in inputs]
    expected = sides["torchvision"](*inputs).detach()
    direction = torch.randn_like(expected)
    wait = torch.cuda.synchronize if expected.is_cuda else lambda: None
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(repeats + 1):
        for name, operator in sides.items():
            wait()
            start = time.perf_counter()
            output = operator(*inputs)
            torch.autograd.grad(output, inputs, direction)
            wait()
            seconds[name].append(time.perf_counter() - start)
            torch.testing.assert_close(output, expected, atol=1e-2, rtol=0)
    return {name: 1e3 * statistics.median(times[1:]) for name, times in seconds.items()}


def table(device: str, repeats: int) -> Table:
    torch.manual_seed(0)
    rows = []
    for title, case in (("MLFF pooling", pooling), ("Deformable convolution", deformable)):
        peers = milliseconds(*case(device), repeats)
        ours = peers.pop("mmrsdet")
        cells = [f"{each:,.1f} ms, {each / ours:.1f}\u00d7" for each in peers.values()]
        rows.append([title, f"{ours:,.1f} ms", *cells])
    return Table(["Forward plus backward, float32", "mmrsdet", *peers], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    threads = torch.get_num_threads()
    print(f"torch {torch.__version__}, {arguments.device}, {threads} threads", file=sys.stderr)
    print(table(arguments.device, arguments.repeats).markdown())
