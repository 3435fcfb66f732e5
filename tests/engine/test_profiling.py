import csv
import io

import pytest
import torch
from mmengine.logging import MMLogger

from mmrsdet.cli import main
from mmrsdet.engine import costs
from mmrsdet.engine.config import read_config
from mmrsdet.engine.profiling import profile
from tests.runs import CONFIG
from tests.tensors import cuda, needs_cuda

PROPOSALS, CLASSES = 5, 10


def small_model(precision="fp32", **changes):
    """The demo's network, on one stage of its backbone and one level."""
    settings = {
        "precision": precision,
        "backbone": dict(num_stages=1, strides=[1], dilations=[1], out_indices=[0]),
        "neck": dict(in_channels=[16], num_outs=1),
        "rpn_head.anchor_generator.strides": [4],
        "roi_head.bbox_roi_extractor.featmap_strides": [4],
        "roi_head.bbox_head.in_channels": 32,
        "test_cfg.rpn.max_per_img": PROPOSALS,
    }
    config = read_config(CONFIG)
    config.merge_from_dict({f"model.{key}": value for key, value in (settings | changes).items()})
    return config


def multiply_adds_by_hand():
    """For 128 x 96 pixels. The stem halves them, and the rest sees 32 x 24."""
    places = 32 * 24
    stem = 64 * 48 * 7 * 7 * 3 * 16
    blocks = 4 * places * 3 * 3 * 16 * 16
    neck = places * (16 * 32 + 3 * 3 * 32 * 32)
    rpn = places * (3 * 3 * 32 * 32 + 32 * 3 * (1 + 4))
    pooling = PROPOSALS * 7 * 7 * 32 * 4 * 4
    head = PROPOSALS * (7 * 7 * 32 * 128 + 128 * 128 + 128 * (CLASSES + 1 + 4 * CLASSES))
    return stem + blocks + neck + rpn + pooling + head


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_flops_and_parameters_equal_a_count_by_hand(precision):
    found = profile(small_model(precision), size=(128, 96), device="cpu", runs=2)
    assert found.flops == 2 * multiply_adds_by_hand()
    backbone = 7 * 7 * 3 * 16 + 4 * 3 * 3 * 16 * 16 + 5 * 2 * 16
    layers = [(16, 32), (9 * 32, 32), (9 * 32, 32), (32, 15), (49 * 32, 128), (128, 128), (128, 51)]
    assert found.parameters == backbone + sum((inputs + 1) * outputs for inputs, outputs in layers)
    assert len(found.seconds) == 2 and min(found.seconds) > 0
    assert found.precision == {"fp32": "float32", "bf16": "bfloat16"}[precision]


@needs_cuda
def test_the_count_is_the_same_on_cuda():
    with cuda():
        found = profile(small_model(), size=(128, 96), device="cuda", runs=1)
    assert found.flops == 2 * multiply_adds_by_hand() and "CPU" not in found.hardware


class Step(torch.nn.Module):
    def __init__(self, function, layer):
        super().__init__()
        self.function, self.layer = function, layer

    def test_step(self, batch):
        self.function(self.layer)
        return []


def test_attention_is_counted():
    tokens = torch.ones(1, 10, 8)
    attention = torch.nn.MultiheadAttention(8, 2, batch_first=True)
    model = Step(lambda layer: layer(tokens, tokens, tokens, need_weights=False), attention)
    assert costs.count_flops(model.eval(), {}) == 2 * (4 * 10 * 8 * 8 + 2 * 10 * 10 * 8)


def test_memory_is_the_weights_and_the_tensors_that_live_at_once():
    def step(layer):
        torch.ones(150_000)
        return torch.ones(100_000), torch.ones(100_000)

    model = Step(step, torch.nn.Linear(100, 100, bias=False))
    assert costs.peak_tensor_bytes(model, {}, torch.device("cpu")) == 4 * (10_000 + 200_000)


def test_a_config_and_its_run_give_a_row_each(trained, capsys):
    MMLogger.get_instance(f"profile {id(capsys)}").info("A logger that is in use stays quiet.")
    capsys.readouterr()
    main(
        ["profile", CONFIG, str(trained.parent), "--size", "192", "--runs", "1", "--format", "csv"]
    )
    config, run = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert (config["Model"], run["Model"]) == (CONFIG, str(trained.parent))
    assert config["GFLOPs"] == run["GFLOPs"] and config["Parameters (M)"] == run["Parameters (M)"]
    assert "192 \u00d7 192" in config["notes"] and "multiply-add is two" in config["notes"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--size", "8"], "32 to 4096"),
        (["--size", "1x2x3"], "a width and a height"),
        (["--size", "large"], "whole numbers"),
        (["--runs", "0"], "1 or more"),
        (["--device", "abacus"], "cannot use the device"),
        (["fpn_smal_nwpu"], "did you mean fpn_small_nwpu"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(["profile", CONFIG, *arguments])
