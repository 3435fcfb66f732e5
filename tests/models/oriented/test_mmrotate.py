"""Against checkpoints that mmrotate writes. docs/oriented_detector.md says how to install it."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from mmrsdet.cli import main
from mmrsdet.engine.config import read_config, set_data_root
from mmrsdet.engine.inference import load_detector
from mmrsdet.engine.runs import build_dataset
from mmrsdet.geometry import Oriented
from mmrsdet.ops import oriented_iou
from tests.detectors import distance, gradients

pytestmark = pytest.mark.skipif(not find_spec("mmrotate"), reason="mmrotate is not installed")
CONFIG = "oriented-rcnn_r50_dota"
OBJECTS = {
    "ship": [70, 60, 90, 22, 0.6],
    "harbor": [150, 110, 120, 50, -1.1],
    "plane": [50, 140, 44, 36, 0.2],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("dota")
    outlines = Oriented(list(OBJECTS.values())).outlines
    for seed, part in enumerate(("train", "val")):
        (root / part / "images").mkdir(parents=True)
        (root / part / "labelTxt").mkdir()
        pixels = np.random.default_rng(seed).integers(0, 160, (192, 224, 3), np.uint8)
        if part == "train":
            pixels += cv2.fillPoly(np.zeros_like(pixels), outlines.astype(np.int32), (90, 60, 30))
        cv2.imwrite(str(root / part / f"images/P000{seed}.png"), pixels)
        rows = zip(outlines.reshape(-1, 8), OBJECTS, strict=True)
        lines = [" ".join([*map(str, corners), name, "0\n"]) for corners, name in rows]
        (root / part / f"labelTxt/P000{seed}.txt").write_text("".join(lines))
    peer = Path(__file__).with_name("mmrotate_peer.py")
    subprocess.run([sys.executable, peer, root], check=True)
    return root


@pytest.fixture(scope="module")
def sides(folder):
    """Our model, the image as our pipeline gives it, and what mmrotate computed."""
    config = read_config(CONFIG, {"model.precision": "fp32"})
    set_data_root(config, folder)
    config.test_dataloader.dataset.split = "train"
    data = {key: [value] for key, value in build_dataset(config, "test_dataloader")[0].items()}
    model = load_detector(config, folder / "epoch_1.pth", "cpu")
    return model, data, torch.load(folder / "computed.pth")


def test_predictions_are_equal(sides):
    model, data, expected = sides
    with torch.no_grad():
        found = model.eval().test_step(data)[0].pred_instances
    assert len(found) == len(expected["scores"]) > 20
    # Scores that all but tie may come in either order.
    keys = [
        torch.column_stack([each["bboxes"][:, :4], 1e3 * each["labels"]]).double()
        for each in (expected, found)
    ]
    found = found[torch.cdist(*keys).argmin(1)]
    assert found.labels.tolist() == expected["labels"].tolist()
    torch.testing.assert_close(found.scores, expected["scores"], rtol=0, atol=1e-5)
    torch.testing.assert_close(found.bboxes[:, :4], expected["bboxes"][:, :4], rtol=0, atol=1e-3)
    assert oriented_iou(found.bboxes, expected["bboxes"], aligned=True).min() > 0.999


def test_losses_and_gradients_are_equal(sides):
    model, data, expected = sides
    model.train_cfg.rpn_proposal.max_per_img = expected["proposals"]
    torch.manual_seed(1)
    losses = model.parse_losses(model.train()(**model.data_preprocessor(data, True), mode="loss"))
    torch.testing.assert_close(dict(losses[1]), expected["losses"], rtol=1e-4, atol=1e-6)
    losses[0].backward()
    assert distance(gradients(model), expected["gradients"]) < 1e-3


def test_the_commands_take_its_checkpoint(folder, tmp_path):
    checkpoint, out = str(folder / "epoch_1.pth"), tmp_path / "found.json"
    image = str(folder / "val/images/P0001.png")
    main(["detect", image, "--config", CONFIG, "--checkpoint", checkpoint, "--out", str(out)])
    assert json.loads(out.read_text())
    places = "--data-root", str(folder), "--work-dir", str(tmp_path)
    main(["test", CONFIG, checkpoint, *places, "--out", str(tmp_path / "tested.json")])
    assert json.loads((tmp_path / "tested.json").read_text())
    with pytest.raises(SystemExit, match=CONFIG):
        main(["detect", image, "--checkpoint", checkpoint, "--out", str(tmp_path / "none.json")])
