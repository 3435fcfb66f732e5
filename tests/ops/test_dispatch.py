"""The operators under torch's tools: checks, traces, exports and FLOP counters."""

import io

import mmcv.ops
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from mmrsdet.compat import operators
from mmrsdet.ops import (
    Sampling,
    deform_conv2d,
    nms,
    oriented_iou,
    oriented_nms,
    pool_pyramid,
    soft_nms,
)
from mmrsdet.ops.assignment import match_priors
from mmrsdet.ops.suppression import nms_by_group
from tests.tensors import random_boxes, random_oriented_boxes

SCALES, SAMPLING = [1 / 4, 1 / 8], Sampling((3, 2), 2)


def scored(count):
    return random_boxes(count, 50, count), torch.rand(count)


def pyramid(count):
    rois = torch.column_stack([torch.arange(count) % 2, random_boxes(count, 50, count)])
    return torch.randn(2, 5, 16, 12), torch.randn(2, 5, 8, 6), rois, torch.randint(2, (count,))


def oriented_scored(count):
    return random_oriented_boxes(count, 50, count), torch.rand(count), torch.arange(count) % 2


def oriented_pyramid(count):
    """The maps grow with the count, as those of a recorded graph may."""
    rois = torch.column_stack([torch.arange(count) % 2, random_oriented_boxes(count, 50, count)])
    maps = torch.randn(2, 5, count, count - 4), torch.randn(2, 5, count // 2, count // 2 - 2)
    return *maps, rois, torch.randint(2, (count,))


def deformable(count):
    return torch.randn(1, 4, count, 6), torch.randn(1, 18, count, 6), torch.randn(3, 4, 3, 3)


# A function of tensors, and its arguments for a given count of boxes or rows.
CASES = {
    "nms": (lambda *x: nms(*x, 0.3), scored),
    "nms_by_group": (
        lambda *x: nms_by_group(*x, 0.3),
        lambda count: (*scored(count), torch.arange(count) % 3),
    ),
    "soft_nms": (lambda *x: soft_nms(*x, 0.3, 0.5, 0.2, "linear"), scored),
    "match_priors": (
        lambda *x: tuple(match_priors(*x, 0.3, True)),
        lambda count: (random_boxes(count // 4, 50), random_boxes(count, 50, count)),
    ),
    "all levels": (lambda a, b, rois, _: pool_pyramid([a, b], SCALES, rois, SAMPLING), pyramid),
    "one level each": (lambda a, b, r, at: pool_pyramid([a, b], SCALES, r, SAMPLING, at), pyramid),
    "oriented_iou": (lambda boxes, *_: oriented_iou(boxes, boxes[3:] + 1), oriented_scored),
    "oriented_nms": (lambda b, scores, c: oriented_nms(b, scores, 0.1, c), oriented_scored),
    "oriented, all levels": (
        lambda a, b, rois, _: pool_pyramid([a, b], SCALES, rois, SAMPLING),
        oriented_pyramid,
    ),
    "oriented, one level each": (
        lambda a, b, rois, at: pool_pyramid([a, b], SCALES, rois, SAMPLING, at),
        oriented_pyramid,
    ),
    "deformable": (lambda *x: deform_conv2d(*x, padding=1), deformable),
}


class Call(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_each_kernel_passes_torchs_checks(dtype):
    *features, rois, levels = pyramid(9)
    features = [feature.to(dtype).requires_grad_() for feature in features]
    table, weights = torch.randn(7, 5).to(dtype).requires_grad_(), torch.rand(6, 4).requires_grad_()
    calls = [
        (
            "pool_pyramid",
            (features, rois, levels if dtype == torch.float32 else None, SCALES, [3, 2], 2, True),
        ),
        ("weighted_gather", (table, torch.randint(7, (6, 4)), weights)),
    ]
    if dtype == torch.float32:
        calls += [
            ("nms", (*scored(9), 0.3)),
            ("nms_by_group", (*scored(9), levels, 0.3)),
            ("oriented_nms", (*oriented_scored(9), 0.1)),
            ("oriented_iou", (oriented_scored(9)[0], oriented_scored(4)[0], False, False)),
            ("soft_nms", (*scored(9), 0.3, 0.5, 0.2, 1)),
            ("match_priors", (random_boxes(3, 50), random_boxes(9, 50, 1), 0.3, True)),
        ]
    for name, arguments in calls:
        results = torch.library.opcheck(getattr(torch.ops.mmrsdet, name).default, arguments)
        assert set(results.values()) == {"SUCCESS"}


def saved_trace(function, inputs):
    file = io.BytesIO()
    torch.jit.save(torch.jit.trace(function, inputs, check_trace=False), file)
    return torch.jit.load(io.BytesIO(file.getvalue()))


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("name", CASES)
def test_a_trace_follows_new_inputs(name):
    function, arguments = CASES[name]
    trace, inputs = saved_trace(function, arguments(20)), arguments(33)
    torch.testing.assert_close(trace(*inputs), function(*inputs), atol=1e-4, rtol=1e-4)
    assert ("mmrsdet::" in str(trace.graph)) == (name == "soft_nms")


@pytest.mark.parametrize("name", CASES)
def test_an_export_follows_new_inputs(name):
    function, arguments = CASES[name]
    program = torch.export.export(Call(function), arguments(20))
    inputs = [tensor.flip(0) for tensor in arguments(20)]
    torch.testing.assert_close(program.module()(*inputs), function(*inputs), atol=1e-4, rtol=1e-4)
    assert ("ops.mmrsdet" in program.graph_module.code) == (name in ("soft_nms", "oriented_nms"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["oriented_iou", "oriented_nms", "oriented, one level each"])
def test_onnx_runtime_follows_new_inputs(name):
    runtime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnx")
    function, arguments = CASES[name]
    inputs = dict(zip("abcd", arguments(33), strict=False))
    free = {key: list(range(tensor.dim())) for key, tensor in inputs.items()}
    file = io.BytesIO()
    options = {"input_names": list(inputs), "dynamic_axes": free, "opset_version": 17}
    torch.onnx.export(Call(function), arguments(20), file, dynamo=False, **options)
    session = runtime.InferenceSession(file.getvalue())
    (found,) = session.run(
        None, {each.name: inputs[each.name].numpy() for each in session.get_inputs()}
    )
    torch.testing.assert_close(
        torch.from_numpy(found), function(*inputs.values()), atol=1e-4, rtol=0
    )


@pytest.mark.skipif(not operators.are_supplied(), reason="mmcv is compiled")
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("function", [mmcv.ops.nms, mmcv.ops.soft_nms], ids=["nms", "soft_nms"])
def test_a_trace_through_mmcv_follows_new_inputs(function):
    trace, inputs = saved_trace(lambda *x: function(*x, 0.3), scored(20)), scored(33)
    torch.testing.assert_close(trace(*inputs), function(*inputs, 0.3))


@pytest.mark.parametrize(
    ("name", "forward", "backward"),
    [
        # 9 RoIs of 3 x 2 bins and 5 channels a level; 4 samples a bin, of 4 pixels each.
        ("all levels", 2 * 9 * 6 * 10 * 16, 2 * 9 * 6 * 10 * 16),
        ("one level each", 2 * 9 * 6 * 5 * 16, 2 * 9 * 6 * 5 * 16),
        ("oriented, all levels", 2 * 9 * 6 * 10 * 16, 2 * 9 * 6 * 10 * 16),
        # 9 x 6 places read 9 points of 4 channels: from 4 pixels each, and then for 3 filters.
        ("deformable", 2 * 54 * 36 * (4 + 3), 4 * 54 * 36 * (4 + 3)),
    ],
)
def test_flops_equal_a_count_by_hand(name, forward, backward):
    function, arguments = CASES[name]
    inputs = [tensor.requires_grad_(tensor.dim() == 4) for tensor in arguments(9)]
    with FlopCounterMode(display=False) as counter:
        output = function(*inputs)
        assert counter.get_total_flops() == forward
        output.sum().backward()
    assert counter.get_total_flops() == forward + backward
