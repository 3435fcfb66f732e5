"""Run the network in bfloat16 where the hardware has it, and box arithmetic in float32."""

from functools import cache
from typing import Any

import torch
from mmengine.utils import apply_to
from torch import Tensor, nn

PRECISIONS = ("auto", "bf16", "fp32")


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether there are instructions for it. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def compute_dtype(input: Tensor) -> torch.dtype:
    """The type in which autocast would run a convolution on `input`."""
    device = input.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else input.dtype


class LowPrecision:
    """Replaces the `forward` of one part of a detector, so that only that part is autocast."""

    def __init__(self, part: nn.Module, precision: str, float_outputs: bool) -> None:
        self.part = part
        self.precision = precision
        self.float_outputs = float_outputs

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        device = (inputs if isinstance(inputs, Tensor) else inputs[0]).device
        forward = type(self.part).forward
        if self.precision == "bf16" or (self.precision == "auto" and has_bfloat16(device)):
            forward = torch.autocast(device.type, torch.bfloat16)(forward)
        outputs = forward(self.part, inputs, *args, **kwargs)
        return apply_to(outputs, _is_narrow, Tensor.float) if self.float_outputs else outputs


def _is_narrow(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype in (torch.bfloat16, torch.float16)
