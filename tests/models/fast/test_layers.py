"""Tracers and counters must see the layers that the fast kernels stand for."""

import copy

import pytest
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from mmrsdet.models.fast.layers import FastLinear, FusedConv2d, conv_norm


class Block(nn.Module):
    """Wide enough for Winograd's kernels on any CPU."""

    def __init__(self):
        super().__init__()
        self.wide, self.norm = nn.Conv2d(128, 128, 3, padding=1), nn.BatchNorm2d(128).eval()
        self.narrow, self.linear = nn.Conv2d(128, 4, 1, stride=8), nn.Linear(4 * 36, 3)

    def forward(self, x):
        hidden = conv_norm(self.wide, self.norm, x, residual=x, relu=True)
        return self.linear(self.narrow(hidden).flatten(1))


@pytest.fixture
def fast_and_plain(monkeypatch):
    monkeypatch.setattr("mmrsdet.ops.linear.HAS_AVX512", True)
    torch.manual_seed(0)
    plain = Block().eval()
    fast = copy.deepcopy(plain).to(memory_format=torch.channels_last)
    fast.wide.__class__ = fast.narrow.__class__ = FusedConv2d
    fast.linear.__class__ = FastLinear
    return fast, plain


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("with_gradient", [False, True])
@pytest.mark.parametrize(
    "record",
    [
        torch.jit.trace,
        lambda model, inputs: torch.export.export(model, inputs).module(),
        lambda model, inputs: torch.compile(model, backend="eager", fullgraph=True),
    ],
    ids=["trace", "export", "compile"],
)
def test_a_recorded_graph_serves_other_images(fast_and_plain, record, with_gradient):
    fast, plain = fast_and_plain
    first, second = torch.randn(2, 1, 128, 48, 48)
    with torch.set_grad_enabled(with_gradient):
        fast(first)
        graph = record(fast, (first,))
        torch.testing.assert_close(graph(second), plain(second))
        torch.testing.assert_close(fast(second), plain(second))


@pytest.mark.parametrize("with_gradient", [False, True])
def test_flops_equal_those_of_the_plain_layers(fast_and_plain, with_gradient):
    counts = []
    for model in fast_and_plain:
        images = torch.randn(1, 128, 48, 48)
        with torch.set_grad_enabled(with_gradient):
            model(images)
            with FlopCounterMode(display=False) as counter:
                output = model(images)
                if with_gradient:
                    output.sum().backward()
        counts.append(counter.get_total_flops())
    assert counts[0] == counts[1] > 2 * 48 * 48 * 128 * 128 * 9
