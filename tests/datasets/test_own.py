import json
from pathlib import Path

import pytest
import torch

from mmrsdet.cli import main
from tests.annotations.layouts import coco, picture, voc

RECIPE = Path(__file__).parents[2] / "configs/recipes/own_data.py"
OBJECTS = {f"site_{n}": ("pool", "crane", "silo")[n % 3] for n in range(9)}


def coco_folder(folder):
    for name in OBJECTS:
        picture(folder / f"images/{name}.png")
    files = {f"{name}.png": class_name for name, class_name in OBJECTS.items()}
    coco(folder / "labels.json", files, {"crane": 4, "pool": 9, "silo": 11})


@pytest.mark.parametrize("kind", ["COCO", "VOC"])
def test_the_recipe_trains_and_tests_with_the_classes_of_the_data(tmp_path, kind):
    root, work_dir, results = tmp_path / "data", tmp_path / "run", tmp_path / "results.json"
    coco_folder(root) if kind == "COCO" else voc(root, OBJECTS)
    config = tmp_path / "mine.py"
    config.write_text(
        RECIPE.read_text()
        .replace("../", f"{RECIPE.parents[1].as_posix()}/")
        .replace('type="COCO', f'type="{kind}')
    )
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
