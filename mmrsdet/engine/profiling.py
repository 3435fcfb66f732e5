"""The costs of detectors on one made-up image, side by side."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.config import Config
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import init_default_scope

import mmrsdet.plugin  # noqa: F401
from mmrsdet.engine import costs
from mmrsdet.engine.config import read_config, skip_pretrained_weights
from mmrsdet.engine.devices import choose_device, hardware_name
from mmrsdet.engine.ensemble_detector import EnsembleDetector
from mmrsdet.engine.loading import trained_detector
from mmrsdet.engine.mistakes import config_mistakes
from mmrsdet.engine.terminal import unlogged
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.imagery.rendering import Rendering, kinds_in
from mmrsdet.models.fast.precision import LowPrecision, has_bfloat16
from mmrsdet.runtime.onnx_model import is_onnx
from mmrsdet.tables import Table

SIDES = range(32, 4097)


@dataclass(frozen=True)
class Profile:
    """What a detector costs on one image."""

    parameters: int
    #: A multiply-add counts as two.
    flops: int
    #: The latency of each timed run.
    seconds: list[float]
    #: The most that tensors hold at once, weights included. Known for the CPU and for CUDA.
    peak_bytes: int | None
    #: "bfloat16" or "float32".
    precision: str
    #: The image's width and height.
    size: tuple[int, int]
    hardware: str
    is_trained: bool
    is_ensemble: bool


@unlogged()
def profile(
    config: StrPath | Config,
    checkpoint: StrPath | None = None,
    size: tuple[int, int] = (800, 800),
    device: str | None = None,
    runs: int = 10,
) -> Profile:
    """Count a detector's parameters and FLOPs, and measure its latency and memory on one image.

    `size` is the width and height of the network's input, and `runs` predictions are timed.
    Without a checkpoint the weights are random, and nothing is downloaded.
    """
    if not all(side in SIDES for side in size):
        raise InputError(f"a side of the image must be {SIDES[0]} to {SIDES[-1]} pixels")
    if runs < 1:
        raise InputError(f"cannot time {runs} runs; give 1 or more")
    if is_onnx(checkpoint):
        raise InputError(f"{checkpoint} does not run on torch; profile the model that it came from")
    chosen, config = choose_device(device), read_config(config)
    model = _untrained(config) if checkpoint is None else trained_detector(config, checkpoint)
    batch = _noise(model, *size)
    try:
        flops = costs.count_flops(model, batch)
        peak_bytes = costs.peak_tensor_bytes(model.to(chosen), batch, chosen)
    except RuntimeError as error:
        raise InputError(
            f"{config.filename} cannot predict on {size[0]} x {size[1]} pixels ({error}); try "
            "the size that it is tested at"
        ) from error
    costs.seconds_to_predict(model, batch)
    is_ensemble = isinstance(model, EnsembleDetector)
    return Profile(
        parameters=costs.count_parameters(model),
        flops=flops,
        seconds=[costs.seconds_to_predict(model, batch) for _ in range(runs)],
        peak_bytes=peak_bytes,
        precision=_precision(model, chosen),
        size=size,
        hardware=hardware_name(chosen),
        is_trained=checkpoint is not None or is_ensemble,
        is_ensemble=is_ensemble,
    )


def _untrained(config: Config) -> Any:
    skip_pretrained_weights(config)
    init_default_scope(config.get("default_scope", "mmdet"))
    # The weights decide how many proposals survive, and so a part of the FLOPs.
    with config_mistakes(config), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = revert_sync_batchnorm(MODELS.build(config.model))
        model.init_weights()
    return model.eval()


def _noise(model: Any, width: int, height: int) -> costs.Batch:
    bands = Rendering(kinds=kinds_in(getattr(model, "dataset_meta", {}))).channels
    pixels = np.random.default_rng(0).integers(256, size=(bands, height, width), dtype=np.uint8)
    facts = {"img_shape": (height, width), "ori_shape": (height, width), "scale_factor": (1, 1)}
    # CenterNet takes the border that its pipeline added off its boxes.
    sample = DetDataSample(metainfo=facts | {"img_id": 0, "border": np.zeros(4, np.float32)})
    return {"inputs": [torch.from_numpy(pixels)], "data_samples": [sample]}


def _precision(model: Any, device: torch.device) -> str:
    forwards = (module.forward for module in model.modules())
    asked = {forward.precision for forward in forwards if isinstance(forward, LowPrecision)}
    is_narrow = "bf16" in asked or ("auto" in asked and has_bfloat16(device))
    return "bfloat16" if is_narrow else "float32"


def profile_table(profiles: Mapping[str, Profile]) -> Table:
    """For profiles of one size, on one device and with as many runs."""
    header = ["Model", "Parameters (M)", "GFLOPs", "Latency (ms)", "Fastest (ms)", "Slowest (ms)"]
    rows = [
        [
            name,
            f"{each.parameters / 1e6:.2f}",
            f"{each.flops / 1e9:.2f}",
            *(f"{1e3 * pick(each.seconds):.1f}" for pick in (statistics.median, min, max)),
            "" if each.peak_bytes is None else f"{each.peak_bytes / 1e6:.0f}",
            each.precision,
        ]
        for name, each in profiles.items()
    ]
    first = next(iter(profiles.values()))
    timed = f"the median of {len(first.seconds)} runs" if first.seconds[1:] else "that of one run"
    notes = [
        f"One image of {first.size[0]} \u00d7 {first.size[1]} pixels. A multiply-add is two FLOPs.",
        f"Latency is {timed} on: {first.hardware}.",
        "Memory is the peak of all tensors, weights included.",
    ]
    if ensembles := [name for name, each in profiles.items() if each.is_ensemble]:
        notes.append(f"Each member resizes the image as in testing: {', '.join(ensembles)}.")
    if not all(each.is_trained for each in profiles.values()):
        notes.append("A config has random weights, which can change the time spent on NMS.")
    return Table([*header, "Memory (MB)", "Precision"], rows, notes)
