import contextlib
import functools

import pytest
import torch

from tests.simulated_cuda import A100, simulated_cuda

HAS_GPU = torch.cuda.is_available()
# Every such test has "cuda" in its name, so that `pytest -k cuda` runs them all.
needs_cuda = pytest.mark.skipif(not torch.version.cuda, reason="torch was built without CUDA")
needs_simulator = pytest.mark.skipif(
    HAS_GPU or not torch.version.cuda, reason="needs a CUDA build of torch, and no GPU"
)


def cuda(capability=A100):
    """A context in which "cuda" is the machine's GPU, or else a simulated one. TF32 is off."""
    return (
        torch.backends.cudnn.flags(True, allow_tf32=False)
        if HAS_GPU
        else simulated_cuda(capability)
    )


def on_each_device(test):
    @pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
    @functools.wraps(test)
    def on_device(**arguments):
        with cuda() if arguments["device"] == "cuda" else contextlib.nullcontext():
            test(**arguments)

    return on_device


def random_boxes(count, extent, seed=0, largest=None):
    generator = torch.Generator().manual_seed(seed)
    corner = torch.rand(count, 2, generator=generator) * extent
    size = 1 + torch.rand(count, 2, generator=generator) * (largest or extent / 2)
    return torch.cat([corner, corner + size], dim=1)


def random_oriented_boxes(count, extent, seed=0):
    uniform = torch.rand(count, 5, generator=torch.Generator().manual_seed(seed))
    spans = torch.tensor([extent, extent, extent / 2, extent / 2, 8])
    return uniform * spans + torch.tensor([0, 0, 1, 1, -4])


def value_and_gradients(function, *inputs):
    """The output, then the gradient of a fixed random projection of it for each input."""
    inputs = [tensor.detach().clone().requires_grad_() for tensor in inputs]
    output = function(*inputs)
    direction = torch.randn(output.shape, generator=torch.Generator().manual_seed(1)).to(output)
    if not output.requires_grad:
        return output, *map(torch.zeros_like, inputs)
    return output, *torch.autograd.grad(output, inputs, direction, materialize_grads=True)
