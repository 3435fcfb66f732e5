import json

import pytest
from mmdet.registry import DATASETS

from mmrsdet.cli import main
from mmrsdet.datasets.own import FolderDataset
from mmrsdet.errors import InputError
from tests.annotations.layouts import coco, picture, voc, write
from tests.runs import CONFIG_FILE, saved


def member(root, **objects):
    for name in objects:
        picture(root / f"{name}.png")
    categories = {name: id_ for id_, name in enumerate(objects.values(), 1)}
    coco(root / "labels.json", {f"{name}.png": each for name, each in objects.items()}, categories)
    return {"type": "FolderDataset", "data_root": str(root), "split": "all"}


def test_members_share_one_list_of_classes(tmp_path):
    north, south = member(tmp_path / "n", a="ship"), member(tmp_path / "s", a="crane", b="Ship")
    repeated = {"type": "RepeatDataset", "times": 2, "dataset": south | {"_scope_": "mmdet"}}
    both = DATASETS.build({"type": "ConcatDataset", "datasets": [north, repeated]})
    assert both.metainfo["classes"] == ("ship", "crane")
    labels = [both.get_data_info(n)["instances"][0]["bbox_label"] for n in range(len(both))]
    assert labels == [0, 1, 0, 1, 0]
    built = [DATASETS.build(north), DATASETS.build(south)]
    with pytest.raises(InputError, match="different classes; give each"):
        DATASETS.build({"type": "ConcatDataset", "datasets": built})


def test_two_folders_train_and_test_together(tmp_path):
    steps = [{"type": name} for name in ("LoadImageFromFile", "LoadAnnotations", "PackDetInputs")]
    steps.insert(2, {"type": "Resize", "scale": (96, 64)})
    text = f"_base_ = {str(CONFIG_FILE)!r}\nnum_classes = 'auto'\ntrain_cfg = dict(max_epochs=1)\n"
    for loader in ("train", "test"):
        members = [member(tmp_path / loader / n, a=n) | {"pipeline": steps} for n in ("bus", "car")]
        dataset = {"_delete_": True, "type": "ConcatDataset", "datasets": members}
        text += f"{loader}_dataloader = dict(batch_size=1, dataset={dataset})\n"
    config, run = str(write(tmp_path / "both.py", text)), tmp_path / "run"
    main(["train", config, "--work-dir", str(run)])
    assert saved(run / "epoch_1.pth")["meta"]["dataset_meta"]["classes"] == ("bus", "car")
    test = ["test", config, str(run / "epoch_1.pth"), "--work-dir", str(run), "--out"]
    main([*test, str(run / "found.json")])
    assert len({box["image_id"] for box in json.loads((run / "found.json").read_text())}) == 2
    with pytest.raises(SystemExit, match="one of the inputs"):
        main([*test, str(tmp_path / "test/car/labels.json")])


def test_only_the_old_types_may_state_the_default_protocol_beside_a_split(tmp_path):
    voc(tmp_path / "train", {"a": "car"}), voc(tmp_path / "val", {"b": "car"})
    own = {"type": "VOCFolderDataset", "data_root": str(tmp_path), "split": "train"}
    assert len(DATASETS.build(own | {"protocol": "60-20-20"})) == 1
    with pytest.raises(InputError, match="cannot take effect"):
        DATASETS.build(own | {"protocol": "50-20-30"})
    with pytest.raises(InputError, match="cannot take effect"):
        FolderDataset(tmp_path, "train", "60-20-20")
