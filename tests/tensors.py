import pytest
import torch

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])


def random_boxes(count, extent, seed=0, largest=None):
    generator = torch.Generator().manual_seed(seed)
    corner = torch.rand(count, 2, generator=generator) * extent
    size = 1 + torch.rand(count, 2, generator=generator) * (largest or extent / 2)
    return torch.cat([corner, corner + size], dim=1)


def value_and_gradients(function, *inputs):
    """The output, then the gradient of a fixed random projection of it for each input."""
    inputs = [tensor.detach().clone().requires_grad_() for tensor in inputs]
    output = function(*inputs)
    direction = torch.randn(output.shape, generator=torch.Generator().manual_seed(1)).to(output)
    if not output.requires_grad:
        return output, *map(torch.zeros_like, inputs)
    return output, *torch.autograd.grad(output, inputs, direction, materialize_grads=True)
