"""Run the network in bfloat16 where the hardware has it, and all else as stock would run it."""

from functools import cache, partial
from typing import Any

import torch
from mmengine.utils import apply_to
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

PRECISIONS = ("auto", "bf16", "fp32")


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether there are instructions for it. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if device.type != "cpu" or not torch.cpu._is_avx512_bf16_supported():
        return False
    # ONEDNN_MAX_CPU_ISA can forbid them.
    return torch.ops.mkldnn._is_mkldnn_bf16_supported()


def compute_dtype(input: Tensor) -> torch.dtype:
    """The type in which autocast would run a convolution on `input`."""
    device = input.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else input.dtype


class LowPrecision:
    """Replaces the `forward` of one part of a detector, so that only that part is autocast.

    For code that needs it, the outputs come back `wide` (in float32) and `contiguous` (NCHW).
    """

    def __init__(self, part: nn.Module, precision: str, wide: bool, contiguous: bool) -> None:
        self.part = part
        self.precision = precision
        self.wide = wide
        self.contiguous = contiguous

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        device = _device_of(args, kwargs)
        forward = type(self.part).forward
        narrow = self.precision == "bf16" or (self.precision == "auto" and has_bfloat16(device))
        if narrow:
            forward = torch.autocast(device.type, torch.bfloat16)(forward)
        wide = self.wide and (narrow or torch.is_autocast_enabled(device.type))
        return _converted(forward(self.part, *args, **kwargs), wide, self.contiguous)


class AsStock:
    """Replaces the `forward` of an unknown layer in a fast part. It gets float32 and NCHW."""

    def __init__(self, layer: nn.Module) -> None:
        self.forward = vars(layer).get("forward") or partial(type(layer).forward, layer)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        device = _device_of(args, kwargs).type
        args, kwargs = _converted((args, kwargs), torch.is_autocast_enabled(device), True)
        with torch.autocast(device, enabled=False):
            return self.forward(*args, **kwargs)


def _device_of(*values: Any) -> torch.device:
    devices = (leaf.device for leaf in tree_leaves(values) if isinstance(leaf, Tensor))
    return next(devices, torch.device("cpu"))


def _converted(values: Any, wide: bool, contiguous: bool) -> Any:
    def convert(tensor: Tensor) -> Tensor:
        if wide and tensor.dtype in (torch.bfloat16, torch.float16):
            tensor = tensor.float()
        # `contiguous` alone leaves the strides of a 1 x 1 or one-channel map as they are, and a
        # convolution takes its output's layout from those.
        if contiguous and tensor.dim() == 4:
            tensor = tensor.contiguous().view(-1).view(tensor.shape)
        return tensor

    if not wide and not contiguous:
        return values
    return apply_to(values, lambda value: isinstance(value, Tensor), convert)
