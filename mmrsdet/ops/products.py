"""Matrix products in float32, on oneDNN where that has AVX-512.

There torch's own BLAS has half of oneDNN's rate on AMD's processors.
"""

import torch
from torch import Tensor

HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
# Multiplications for each thread. A smaller product does not repay a call of its own.
_LEAST_WORK = 4_000_000


def times_transpose(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(left.contiguous(), right, bias, "none", [], "")


def multiply_planes(left: Tensor, right: Tensor, out: Tensor, add: bool = False) -> Tensor:
    """Write the batch of products `left @ right` into `out`, or add them to it."""
    work = left.shape[1:].numel() * right.shape[2]
    if not HAS_AVX512 or work < _LEAST_WORK * torch.get_num_threads():
        return out.baddbmm_(left, right, beta=int(add))
    for own, other, plane in zip(left, right, out, strict=True):
        (plane.add_ if add else plane.copy_)(times_transpose(own, other.T))
    return out
