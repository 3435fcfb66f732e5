"""One side of `benchmarks.detector`: a runner that takes a step whenever it is told to."""

import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.registry import init_default_scope
from mmengine.runner import Runner
from mmengine.utils import apply_to
from torch import Tensor, nn

import mmrsdet.plugin  # noqa: F401

# isort: split
from mmdet.models import AnchorHead, BaseRoIExtractor, BBoxHead, ResLayer
from mmdet.registry import MODELS, TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes

from benchmarks.detector import Side, Work
from mmrsdet.compat import operators
from mmrsdet.engine.config import read_config, set_data_root, skip_pretrained_weights
from mmrsdet.engine.stock import stock_config
from mmrsdet.models.fast.precision import has_bfloat16
from mmrsdet.settings.box_kind import is_oriented
from mmrsdet.settings.tree import sections

_MMROTATE_CONFIG = ".mim/configs/oriented_rcnn/oriented-rcnn-le90_r50_fpn_1x_dota.py"


class Turns(Hook):
    """Waits between steps. A step's time includes loading its data."""

    def __init__(self, parent: Connection) -> None:
        self.parent = parent

    def _before_epoch(self, *args: Any, **kwargs: Any) -> None:
        self.started = time.perf_counter()

    def _after_iter(self, *args: Any, **kwargs: Any) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
            peak = torch.cuda.max_memory_allocated()
        else:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        self.parent.send((time.perf_counter() - self.started, peak / 1e9))
        self.parent.recv()
        self.started = time.perf_counter()


def run_in_turns(
    parent: Connection, side: Side, work: Work, data_root: str, folder: str, needs_mmcv: bool
) -> None:
    config = work_config(work, data_root, tempfile.mkdtemp(dir=folder))
    weights = Path(folder, "weights.pth")
    if side == work.leader:
        save_weights(config, weights)
    skip_pretrained_weights(config)
    config.load_from = str(weights)
    config.model.precision = "auto" if side.narrow else "fp32"
    runner = Runner.from_cfg(config if side.ours else _stock(config, side, needs_mmcv))
    if not side.ours:
        _tune(runner.model, side)
    prepare_loop(runner, work)
    runner.register_hook(Turns(parent), "LOWEST")
    parent.send(torch.cuda.is_available() or has_bfloat16(torch.device("cpu")))
    parent.recv()
    runner.train() if work.train else runner.test()


def work_config(work: Work, data_root: str, work_dir: str) -> Config:
    config = read_config(work.config, {"work_dir": work_dir, "log_level": "ERROR"} | work.options)
    config.merge_from_dict({"env_cfg.mp_cfg.mp_start_method": "spawn"})
    set_data_root(config, data_root)
    if not work.pretrained:
        skip_pretrained_weights(config)
    for loader in (config.train_dataloader, config.test_dataloader):
        loader.update(batch_size=work.batch or loader.batch_size)
        loader.update(num_workers=0, persistent_workers=False)
        if work.scale:
            steps = [step for step in loader.dataset.pipeline if step.type != "Resize"]
            steps.insert(-1, {"type": "Resize", "scale": work.scale, "keep_ratio": True})
            loader.dataset.pipeline = steps
    return config


def prepare_loop(runner: Runner, work: Work) -> None:
    """Take the images from all over the split, whose order follows the classes."""
    loader = runner.train_dataloader if work.train else runner.test_dataloader
    count = (work.steps + 1) * loader.batch_size
    chosen = np.linspace(0, len(loader.dataset) - 1, count, dtype=int).tolist()
    loader.batch_sampler.sampler = chosen
    if work.objects:
        loader.dataset.pipeline.transforms.insert(-1, _crowd(work.objects))


def save_weights(config: Config, path: Path) -> None:
    """ImageNet's backbone and new heads, which favour the background as trained ones do."""
    init_default_scope("mmdet")
    torch.manual_seed(0)
    model = MODELS.build(config.model)
    model.init_weights()
    for name, parameter in model.named_parameters():
        if name.endswith("fc_cls.bias"):
            parameter.data[-1] = 5
    torch.save({name: tensor.contiguous() for name, tensor in model.state_dict().items()}, path)


def _stock(config: Config, side: Side, needs_mmcv: bool) -> Config:
    config = stock_config(config)
    on_cuda = torch.cuda.is_available()
    if operators.are_supplied() and needs_mmcv and not on_cuda:
        raise SystemExit("the peer needs a compiled mmcv; see docs/speed.md")
    if is_oriented(config.model):
        return _mmrotates(config)
    for section in sections(config.model):
        if section.get("type") == "RoIAlign":
            section["use_torchvision"] = operators.are_supplied()
    if side.narrow and on_cuda:
        config.optim_wrapper.type = "AmpOptimWrapper"
        config.test_cfg.fp16 = True
    return config


def _mmrotates(config: Config) -> Config:
    """Its own Oriented R-CNN, in its own config, on our dataset."""
    try:
        import mmrotate
        from mmrotate.structures import RotatedBoxes
    except ImportError:
        raise SystemExit("the peer is mmrotate; see docs/oriented_detector.md") from None
    classes = config.model.roi_head.bbox_head.num_classes
    config.model = Config.fromfile(Path(mmrotate.__file__).parent / _MMROTATE_CONFIG).model
    config.model.update(_scope_="mmrotate")
    config.model.roi_head.bbox_head.num_classes = classes
    skip_pretrained_weights(config)

    @TRANSFORMS.register_module()
    class ToRotatedBoxes:
        def __call__(self, results: dict) -> dict:
            return results | {"gt_bboxes": RotatedBoxes(results["gt_bboxes"].tensor)}

    config.train_dataloader.dataset.pipeline.insert(-1, {"type": "ToRotatedBoxes"})
    return config


def _tune(model: nn.Module, side: Side) -> None:
    """Channels-last and autocast, around mmcv's operators, which on a CPU can take neither."""
    trunk = [model.backbone, getattr(model, "neck", None)]
    for part in model.modules():
        if isinstance(part, BaseRoIExtractor) and side.channels_last:
            part.register_forward_pre_hook(_with_plain_layout)
        is_network = part in trunk or isinstance(part, AnchorHead | BBoxHead | ResLayer)
        if not is_network or any("Deform" in type(each).__name__ for each in part.modules()):
            continue
        if side.channels_last:
            part.to(memory_format=torch.channels_last)
        if side.narrow and not torch.cuda.is_available():
            part.forward = partial(_in_bfloat16, part.forward)


def _with_plain_layout(extractor: nn.Module, inputs: tuple) -> tuple:
    return apply_to(inputs, torch.is_tensor, Tensor.contiguous)


def _in_bfloat16(forward: Callable, *inputs: Any) -> Any:
    with torch.autocast("cpu", torch.bfloat16):
        return apply_to(forward(*inputs), torch.is_tensor, Tensor.float)


def _crowd(objects: int) -> Any:
    """A transform that replaces the labels with this many boxes of 12 to 36 pixels."""

    def transform(results: dict) -> dict:
        random = np.random.default_rng(0)
        corner = random.random((objects, 2)) * (np.array(results["img_shape"][::-1]) - 36)
        boxes = np.hstack([corner, corner + random.uniform(12, 36, (objects, 2))])
        results["gt_bboxes"] = HorizontalBoxes(boxes, dtype=torch.float32)
        results["gt_bboxes_labels"] = random.integers(10, size=objects)
        results["gt_ignore_flags"] = np.zeros(objects, bool)
        return results

    return transform
