"""Whole detectors on the fast path, under tracers, exporters and FLOP counters."""

from functools import partial

import pytest
import torch
from mmengine.analysis import FlopAnalyzer
from torch.utils.flop_counter import FlopCounterMode

from mmrsdet.engine.stock import stock_config
from mmrsdet.ops import nms
from tests.detectors import batch, build, losses, narrow_config

MLFF = "fpn-mlff-igiou_small_nwpu"
pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")


class Around(torch.nn.Module):
    def __init__(self, detector, function):
        super().__init__()
        self.detector, self.function = detector.eval(), function

    def forward(self, *inputs):
        return self.function(self.detector, *inputs)


def one_image(model):
    data = batch(model, training=False)
    return data["inputs"][:1], data["data_samples"][:1]


def fast_and_stock(name):
    config = narrow_config(name, {"model.precision": "fp32"})
    return build(config.model), build(stock_config(config).model)


@pytest.mark.parametrize("name", [MLFF, "fpn_small_nwpu", "retinanet_small_nwpu"])
@torch.no_grad()
def test_mmengine_counts_stocks_products(name):
    counts = []
    for model in fast_and_stock(name):
        image, samples = one_image(model)
        # As mmdet's get_flops.py does.
        model.forward = partial(model.eval().forward, data_samples=samples)
        counted = FlopAnalyzer(model, image).unsupported_ops_warnings(False)
        by_operator = counted.uncalled_modules_warnings(False).by_operator()
        counts.append((by_operator["conv"], by_operator["linear"]))
    assert counts[0] == counts[1] and counts[0][0] > 1e7


def test_torch_counts_stocks_products_and_a_training_step():
    counts = []
    for model in fast_and_stock(MLFF):
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            model.eval()(*one_image(model), mode="predict")
        by_operator = counter.get_flop_counts()["Global"]
        counts.append(
            [by_operator[each] for each in (torch.ops.aten.convolution, torch.ops.aten.addmm)]
        )
    assert counts[0] == counts[1]
    with FlopCounterMode(display=False) as counter:
        losses(fast_and_stock(MLFF)[0])["loss"].backward()
    by_operator = counter.get_flop_counts()["Global"]
    pooling = torch.ops.mmrsdet.pool_pyramid, torch.ops.mmrsdet.pool_pyramid_backward
    assert by_operator[pooling[0]] == by_operator[pooling[1]] > 0


@pytest.mark.parametrize("name", [MLFF, "improved-frcnn_small_nwpu"])
@torch.no_grad()
def test_a_traced_prediction_follows_a_new_image(name):
    model = build(narrow_config(name, {"model.precision": "fp32"}).model)
    image, samples = one_image(model)

    def predict(detector, image):
        found = detector(image, samples, mode="predict")[0].pred_instances
        return found.bboxes, found.scores

    eager = Around(model, predict)
    trace = torch.jit.trace(eager, image, check_trace=False)
    other = image.flip(3)
    assert not torch.allclose(eager(other)[0], eager(image)[0], atol=1)
    torch.testing.assert_close(trace(other), eager(other), atol=1e-3, rtol=1e-4)
    assert "mmrsdet::" not in str(trace.inlined_graph) and "PythonOp" not in str(
        trace.inlined_graph
    )


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@torch.no_grad()
def test_every_stage_exports(precision):
    """mmdet's own steps between the stages branch on the data, which no export can follow."""

    def stages(detector, image, boxes):
        features = detector.extract_feat(image)
        objectness = detector.rpn_head(features)[0][0].flatten()[: boxes.shape[0]]
        rois = torch.nn.functional.pad(boxes[nms(boxes, objectness, 0.7)], (1, 0))
        head = detector.roi_head
        return head.bbox_head(head.bbox_roi_extractor(features, rois))

    eager = Around(build(narrow_config(MLFF, {"model.precision": precision}).model), stages)
    image, boxes = one_image(eager.detector)[0], torch.tensor([[4.0, 4, 60, 40], [50, 9, 99, 80]])
    program = torch.export.export(eager, (image, boxes))
    found, expected = (module(image.flip(3), boxes + 5) for module in (program.module(), eager))
    torch.testing.assert_close(found, expected, atol=1e-4 if precision == "fp32" else 0.05, rtol=0)
    assert "ops.mmrsdet" not in program.graph_module.code
