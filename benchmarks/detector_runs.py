"""The runs that `benchmarks.detector` times."""

import math
import resource
import time
import timeit
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch.utils.flop_counter import FlopCounterMode

import mmrsdet.plugin  # noqa: F401
from mmrsdet.compat import operators
from mmrsdet.engine.config import read_config, sections, set_data_root, skip_pretrained_weights
from mmrsdet.engine.stock import stock_config
from mmrsdet.models.fast.precision import has_bfloat16
from mmrsdet.ops.convolution import Geometry, fused_conv2d

MLFF = "fpn-mlff-igiou_r50_nwpu"


@dataclass(frozen=True)
class Work:
    config: str
    train: bool = True
    batch: int = 1
    # The longer and the shorter side's limits; None keeps the config's.
    scale: tuple[int, int] | None = None
    objects: int | None = None


WORKS = {
    "mlff-train": Work(MLFF),
    "mlff-infer": Work(MLFF, train=False),
    "fpn-train": Work("fpn_r50_nwpu"),
    "train-512": Work(MLFF, scale=(512, 512)),
    "infer-512": Work(MLFF, train=False, scale=(512, 512)),
    "train-512-batch4": Work(MLFF, batch=4, scale=(512, 512)),
    "infer-512-batch4": Work(MLFF, train=False, batch=4, scale=(512, 512)),
    "train-1333": Work(MLFF, scale=(1333, 1333)),
    "infer-1333": Work(MLFF, train=False, scale=(1333, 1333)),
    "train-crowded": Work(MLFF, scale=(800, 800), objects=2000),
    "dcn-train": Work("improved-frcnn_r50_nwpu"),
    "ssd-train": Work("ssd_r50_nwpu", batch=2),
    "retinanet-train": Work("retinanet_r50_nwpu"),
}


class Stopwatch(Hook):
    """Reads `read()` after each step, so that the steps include loading their data."""

    def __init__(self, read: Any) -> None:
        self.read = read
        self.readings: list[float] = []

    def _after_iter(self, *args: Any, **kwargs: Any) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.readings.append(self.read())


def _runner(side: str, work: Work, data_root: str, folder: str, steps: int) -> Runner:
    weights = Path(folder, "weights.pth")
    config = read_config(work.config, {"work_dir": folder, "log_level": "ERROR"})
    config.merge_from_dict({"model.precision": "auto" if side == "stock" else side})
    config.merge_from_dict({"train_cfg.max_epochs": 1, "default_hooks.checkpoint": None})
    config.merge_from_dict({"env_cfg.mp_cfg.mp_start_method": "spawn"})
    set_data_root(config, data_root)
    for loader in (config.train_dataloader, config.test_dataloader):
        loader.update(batch_size=work.batch, num_workers=0, persistent_workers=False)
        # Spread over the split, whose order follows the classes.
        loader.dataset.indices = np.linspace(0, 190, (steps + 1) * work.batch, dtype=int).tolist()
        for step in sections(loader.dataset.pipeline):
            if work.scale and step.get("type") == "Resize":
                step["scale"] = work.scale
    if weights.exists():
        skip_pretrained_weights(config)
        config.load_from = str(weights)
    if side == "stock":
        config = stock_config(config)
        if torch.cuda.is_available():
            config.optim_wrapper.type = "AmpOptimWrapper"
            config.test_cfg.fp16 = True
            for section in sections(config.model):
                if section.get("type") == "RoIAlign":
                    section["use_torchvision"] = True
        elif operators.are_supplied():
            raise SystemExit("the peer needs a compiled mmcv; see docs/speed.md")
    runner = Runner.from_cfg(config)
    if work.objects:
        runner.train_dataloader.dataset.pipeline.transforms.insert(-1, _crowd(work.objects))
    return runner


def _crowd(objects: int) -> Any:
    """A transform that replaces the labels with this many boxes of 12 to 36 pixels."""
    from mmdet.structures.bbox import HorizontalBoxes

    def transform(results: dict) -> dict:
        random = np.random.default_rng(0)
        corner = random.random((objects, 2)) * (np.array(results["img_shape"][::-1]) - 36)
        boxes = np.hstack([corner, corner + random.uniform(12, 36, (objects, 2))])
        results["gt_bboxes"] = HorizontalBoxes(boxes, dtype=torch.float32)
        results["gt_bboxes_labels"] = random.integers(10, size=objects)
        results["gt_ignore_flags"] = np.zeros(objects, bool)
        return results

    return transform


def save_weights(work: Work, data_root: str, folder: str, steps: int) -> None:
    """ImageNet's backbone and new heads, which favour the background as trained ones do."""
    model = _runner("fp32", work, data_root, folder, steps).model
    model.init_weights()
    if hasattr(model, "roi_head"):
        model.roi_head.bbox_head.fc_cls.bias.data[-1] = 5
    weights = {name: tensor.contiguous() for name, tensor in model.state_dict().items()}
    torch.save(weights, Path(folder, "weights.pth"))


def _run(runner: Runner, work: Work, read: Any) -> list[float]:
    stopwatch = Stopwatch(read)
    runner.register_hook(stopwatch, "LOWEST")
    runner.train() if work.train else runner.test()
    return np.diff(stopwatch.readings).tolist()


def measure(side: str, work: Work, *run: Any) -> tuple[list[float], float]:
    """The seconds of each step after the first, and the peak memory in megabytes."""
    seconds = _run(_runner(side, work, *run), work, time.perf_counter)
    if torch.cuda.is_available():
        return seconds, torch.cuda.max_memory_allocated() / 2**20
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10


def count_flops(work: Work, *run: Any) -> list[float]:
    """What the fast path's convolutions and matrix products compute in each step."""

    def fused(*shapes: Any, out_shape: Any, **kwargs: Any) -> int:
        weight = shapes[2] if shapes[1] == out_shape else shapes[1]
        return 2 * math.prod(out_shape) * math.prod(weight[1:])

    kernels = torch.ops.mkldnn._convolution_pointwise, torch.ops.mkldnn._linear_pointwise
    runner = _runner("auto", work, *run)
    with FlopCounterMode(display=False, custom_mapping=dict.fromkeys(kernels, fused)) as counter:
        return _run(runner, work, counter.get_total_flops)


def convolution_rates(device: str) -> dict[str, float]:
    """FLOP/s of a wide 3 x 3 convolution, the most efficient layer that the networks have."""
    rates = {}
    narrow = torch.bfloat16 if has_bfloat16(torch.device(device)) else torch.float32
    for side, dtype in (("fp32", torch.float32), ("auto", narrow)):
        x, weight = (
            torch.rand(shape).to(device, dtype, memory_format=torch.channels_last)
            for shape in ((1, 256, 100, 200), (256, 256, 3, 3))
        )

        def convolve(x: torch.Tensor = x, weight: torch.Tensor = weight) -> None:
            fused_conv2d(x, weight, None, Geometry(padding=(1, 1)))[0, 0, 0, 0].item()

        rates[side] = (
            2 * 100 * 200 * weight.numel() / min(timeit.repeat(convolve, number=1, repeat=20))
        )
    return rates
