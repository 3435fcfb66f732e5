import json
from pathlib import Path

import pytest
import torch

from mmrsdet.cli import main
from tests.annotations.layouts import coco, picture, voc

BASE = Path(__file__).parents[2] / "configs/ablation/fpn-mlff-igiou_small_nwpu.py"
CONFIG_OF_0_2 = f"""
_base_ = {BASE.as_posix()!r}
num_classes = "auto"
own = dict(type="COCOFolderDataset", data_root="data/own", protocol="60-20-20")
train_dataloader = dict(dataset=dict(**own, split="train"))
test_dataloader = dict(dataset=dict(**own, split="test"))
"""
OBJECTS = {f"site_{n}": ("pool", "crane", "silo")[n % 3] for n in range(9)}


def coco_folder(folder):
    for name in OBJECTS:
        picture(folder / f"images/{name}.png")
    files = {f"{name}.png": class_name for name, class_name in OBJECTS.items()}
    coco(folder / "labels.json", files, {"crane": 4, "pool": 9, "silo": 11})


@pytest.mark.parametrize("kind", ["COCO", "VOC"])
def test_a_config_of_0_2_trains_and_tests_with_the_classes_of_the_data(tmp_path, kind):
    root, work_dir, results = tmp_path / "data", tmp_path / "run", tmp_path / "results.json"
    coco_folder(root) if kind == "COCO" else voc(root, OBJECTS)
    config = tmp_path / "mine.py"
    config.write_text(CONFIG_OF_0_2.replace("COCO", kind))
    options = ["--data-root", str(root), "--work-dir", str(work_dir), "--cfg-options"]
    options += ["model.backbone.init_cfg=None", "train_cfg.max_epochs=1"]
    options += ["train_dataloader.dataset.pipeline.2.scale=(96,64)"]
    options += ["test_dataloader.dataset.pipeline.1.scale=(96,64)"]
    main(["train", str(config), *options])
    checkpoint = torch.load(work_dir / "epoch_1.pth")
    assert list(checkpoint["meta"]["dataset_meta"]["classes"]) == ["crane", "pool", "silo"]
    assert len(checkpoint["state_dict"]["roi_head.bbox_head.fc_cls.bias"]) == 3 + 1

    main(["test", str(config), str(work_dir / "epoch_1.pth"), "--out", str(results), *options])
    truth_file = tmp_path / "truth.json"
    main(["export-coco", kind, str(root), "--split", "test", "--out", str(truth_file)])
    truth, found = (json.loads(file.read_text()) for file in (truth_file, results))
    assert {box["image_id"] for box in found} == {image["id"] for image in truth["images"]}
    assert {box["category_id"] for box in found} <= {each["id"] for each in truth["categories"]}
