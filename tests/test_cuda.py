"""Every shipped architecture on CUDA, against the CPU. With no GPU, a simulated one stands in."""

import json
import re
from functools import cache

import pytest
import torch
from mmdet.registry import MODELS
from mmengine.optim import build_optim_wrapper

from mmrsdet.cli import main
from mmrsdet.engine.config import SHIPPED_CONFIGS
from mmrsdet.engine.hooks import ZeroMomentumHook
from mmrsdet.settings.tree import sections
from tests.detectors import SHIPPED, build, detections, distance, gradients, losses, narrow_config
from tests.runs import CONFIG, options, saved
from tests.simulated_cuda import V100
from tests.tensors import cuda, needs_cuda, needs_simulator

pytestmark = needs_cuda

# How far from the CPU's float32 they may be: the loss and the best score, and the gradients, in
# proportion; the median box, in pixels over its four sides. Narrow types sample some other RoIs.
TOLERANCES = {"float32": (1e-4, 0.01, 0.01), "bfloat16": (0.05, 0.4, 4), "float16": (0.01, 0.2, 1)}


def step(name, precision, device):
    """The detections before one step of the config's optimiser, and its loss and gradients."""
    config = narrow_config(name, {"model.precision": "bf16" if precision == "bfloat16" else "fp32"})
    model = build(config.model).to(device)
    with torch.autocast(device, torch.float16, enabled=precision == "float16"):
        found = detections(model)
    if precision == "float16":
        config.optim_wrapper.update(type="AmpOptimWrapper", loss_scale=16.0)
    optimiser = build_optim_wrapper(model, config.optim_wrapper)
    with optimiser.optim_context(model):
        loss = losses(model)["loss"]
    optimiser.backward(loss)
    before = all_weights(model)
    optimiser.step()
    assert 0 < (all_weights(model) - before).abs().max() < 1
    return found, loss.item(), gradients(model)


def all_weights(model):
    return torch.cat([weight.detach().flatten() for weight in model.parameters()])


on_the_cpu = cache(lambda name: step(name, "float32", "cpu"))


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("name", SHIPPED)
def test_a_step_and_a_prediction_equal_the_cpus(name, precision):
    expected, expected_loss, expected_gradients = on_the_cpu(name)
    for_numbers, for_gradients, for_boxes = TOLERANCES[precision]
    with cuda():
        found, loss, found_gradients = step(name, precision, "cuda")
        assert found.bboxes.is_cuda and found.bboxes.dtype == torch.float32
        assert distance(found_gradients, expected_gradients) < for_gradients
        found = found.cpu()
    assert loss == pytest.approx(expected_loss, rel=for_numbers)
    assert len(found) == len(expected) > 5
    assert found.scores.max().item() == pytest.approx(expected.scores.max().item(), rel=for_numbers)
    # Oriented boxes are not clipped, and untrained ones can be many times as long as the image.
    excess = (found.bboxes.amax(1) / 128).clamp(min=1)
    assert (torch.cdist(found.bboxes, expected.bboxes, p=1).amin(1) / excess).median() < for_boxes


def test_those_configs_hold_every_kind_of_part_that_is_shipped():
    # From the text, as reading every config would take longer than the steps.
    text = "".join(path.read_text() for path in SHIPPED_CONFIGS.rglob("*.py"))
    named = re.findall(r'(?:type|architecture)="(\w+)"', text)
    parts = list(sections([narrow_config(name).model for name in SHIPPED]))
    tried = {part.get(key) for part in parts for key in ("type", "architecture")}
    untried = {name for name in named if name in MODELS} - tried
    assert untried == {"EnsembleDetector", "WeightedBoxEnsemble"}


@pytest.mark.parametrize("factory", ["arange", "zeros_like"])
def test_a_missing_device_fails_the_step(factory, monkeypatch):
    real = getattr(torch, factory)
    monkeypatch.setattr(torch, factory, lambda *a, **k: real(*a, **k | {"device": "cpu"}))
    step(SHIPPED[0], "float32", "cpu")
    with cuda(), pytest.raises(RuntimeError, match="same device"):
        step(SHIPPED[0], "float32", "cuda")


def test_a_cpu_kernel_is_refused():
    with cuda():
        image = torch.ones(1, 1, 2, 2, device="cuda")
        with pytest.raises(TypeError, match="numpy"):
            image.numpy()
        with pytest.raises(NotImplementedError, match="CUDA"):
            torch.ops.mkldnn._linear_pointwise(image, image[0, 0], None, "none", [], "")


def test_the_commands_train_resume_test_and_detect(scenes, tmp_path):
    small = options(scenes, tmp_path, "train_dataloader.dataset.indices=4", "gpu_num_workers=0")
    checkpoint, image = str(tmp_path / "epoch_2.pth"), str(scenes / "positive image set/001.jpg")
    model = ["--config", CONFIG, "--checkpoint", checkpoint]
    with cuda():
        main(["train", CONFIG, *small, "train_cfg.max_epochs=1"])
        main(["train", CONFIG, "--resume", *small])
        main(["test", CONFIG, checkpoint, "--out", str(tmp_path / "test.json"), *small])
        main(["detect", image, *model, "--out", str(tmp_path / "found.json")])
    assert {weight.device.type for weight in saved(checkpoint)["state_dict"].values()} == {"cpu"}
    assert all(json.loads((tmp_path / name).read_text()) for name in ("test.json", "found.json"))


def train_past_an_overflow(scenes, folder):
    """The scale overflows float16 at the first step, and is 16 for the second."""
    settings = options(
        scenes,
        folder,
        "train_dataloader.dataset.indices=4",
        "gpu_num_workers=0",
        "model.precision=fp32",
        "optim_wrapper.type=AmpOptimWrapper",
        f"optim_wrapper.loss_scale.init_scale={2.0**40}",
        f"optim_wrapper.loss_scale.backoff_factor={2.0**-36}",
        "optim_wrapper.optimizer.type=SGD",
        "optim_wrapper.optimizer.momentum=0.9",
    )
    with cuda(V100):
        main(["train", CONFIG, *settings])
    return saved(folder / "epoch_2.pth")["optimizer"]


def test_fused_sgd_survives_an_overflow_at_the_first_step(scenes, tmp_path):
    optimiser = train_past_an_overflow(scenes, tmp_path)
    assert optimiser["loss_scaler"]["scale"] == 16 and optimiser["param_groups"][0]["fused"]
    momenta = torch.cat([each["momentum_buffer"].flatten() for each in optimiser["state"].values()])
    assert momenta.isfinite().all() and momenta.any()


@needs_simulator
def test_fused_sgd_would_not_survive_it_without_zeroed_momentum(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(ZeroMomentumHook, "before_train", lambda self, runner: None)
    with pytest.raises(SystemExit, match="finite"):
        train_past_an_overflow(scenes, tmp_path)
