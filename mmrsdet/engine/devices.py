"""The device of a run, and the settings that follow from it."""

import os
import platform
import re
from pathlib import Path

import torch
from mmengine.config import Config

from mmrsdet.errors import InputError
from mmrsdet.models.fast.precision import has_bfloat16
from mmrsdet.settings.tree import DATALOADERS


def choose_device(name: str | None = None) -> torch.device:
    """CUDA where there is one, and else the CPU. Others, such as Apple's MPS, must be named."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        if name:
            torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"cannot use the device {name!r}; try cpu or cuda") from error
    return device


def hardware_name(device: torch.device) -> str:
    """For the note under a table of times."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type != "cpu":
        return str(device)
    # On Linux, `platform` knows only the architecture.
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.+)", listing.read_text())
    name = named[1] if named else platform.processor() or platform.machine()
    features, threads = torch.backends.cpu.get_cpu_capability(), torch.get_num_threads()
    return f"{name} ({features}), {threads} thread{'s' * (threads != 1)}"


def allow_float16(config: Config, device: torch.device) -> None:
    """Add mmengine's mixed precision on a GPU, unless the fast path runs in bfloat16 there."""
    if device.type == "cuda" and (config.model.type != "FastDetector" or not has_bfloat16(device)):
        config.optim_wrapper.update(type="AmpOptimWrapper", loss_scale="dynamic")


def feed(config: Config, device: torch.device) -> None:
    """Workers only take cores from a network on the CPU, but a GPU would wait without them."""
    if device.type == "cpu" or not config.get("gpu_num_workers"):
        return
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for loader in filter(None, map(config.get, DATALOADERS)):
        if not loader.get("num_workers"):
            loader["num_workers"] = min(config.gpu_num_workers, cores or 1)
