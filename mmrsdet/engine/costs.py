"""What a prediction costs: parameters, FLOPs, time and memory."""

import gc
import os
import time
from itertools import accumulate, chain
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

# A batch as a data loader gives it, for `test_step`.
Batch = dict[str, Any]

# Four pixels a sample, as in RoIAlign. Deformable attention is made of this.
_MORE_FORMULAS = {torch.ops.aten.grid_sampler_2d: lambda *_, out_shape: 2 * 4 * out_shape.numel()}


def count_parameters(model: Any) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


def count_flops(model: Any, batch: Batch) -> int:
    """For a model on the CPU, where every operator has a formula. A multiply-add counts as two.

    Under the counter the fast kernels step aside, so the count is that of the plain layers.
    """
    counter = FlopCounterMode(display=False, custom_mapping=_MORE_FORMULAS)
    # The counter cannot see into the CPU's fused attention.
    was_fused = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), counter:
            model.test_step(batch)
    finally:
        torch.backends.mha.set_fastpath_enabled(was_fused)
    return counter.get_total_flops()


def seconds_to_predict(model: Any, batch: Batch) -> float:
    """From pixels in the host's memory to boxes there, so a GPU has finished by then."""
    start = time.perf_counter()
    with torch.no_grad():
        for sample in model.test_step(batch):
            sample.pred_instances.bboxes.cpu()
    return time.perf_counter() - start


def peak_tensor_bytes(model: Any, batch: Batch, device: torch.device) -> int | None:
    """The most that tensors hold at once, weights included. Known for the CPU and for CUDA."""
    # This drops the fast path's prepared weights. The first pass makes them anew.
    model.eval()
    gc.collect()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        _predict_twice(model, batch)
        return torch.cuda.max_memory_allocated(device)
    if device.type != "cpu":
        return None
    # torch's profiler would print lines as it starts and stops.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        _predict_twice(model, batch)
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    changes = (event.nbytes() for event in sorted(events, key=lambda event: event.start_ns()))
    weights = sum(tensor.nbytes for tensor in chain(model.parameters(), model.buffers()))
    return max(accumulate(changes, initial=weights))


def _predict_twice(model: Any, batch: Batch) -> None:
    for _ in range(2):
        seconds_to_predict(model, batch)
