"""Files that release 0.2.1 wrote still open, and mean what they meant.

They come from its `sweep` of the tiny config for one epoch on 15 drawn scenes, and its
`export-coco` of their three parts. The checkpoint's tensors are shapes without values.
Its ensemble files and score reports are opened in tests/ensemble/test_fit_images.py.
"""

import csv
import json
import shutil
from pathlib import Path

import pytest
import torch
from mmdet.apis import DetInferencer, inference_detector
from mmengine.utils import apply_to

import mmrsdet
from mmrsdet.annotations.splits import PROTOCOLS
from mmrsdet.cli import main
from mmrsdet.engine.inference import load_detector
from mmrsdet.sweeps.records import read_record
from tests.annotations.layouts import picture, write
from tests.runs import CONFIG, options, saved

OLD = Path(__file__).with_name("written_by_0.2.1")
PARTS = ("train", "val", "test")


def read(file):
    return json.loads(Path(file).read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The old run's data, with other pixels, and its checkpoint, with random weights."""
    home = tmp_path_factory.mktemp("old")
    for truth in (read(OLD / f"{part}.json") for part in PARTS):
        for image in truth["images"]:
            picture(home / "data" / image["file_name"], (96, 96), seed=image["id"])
            boxes = (box for box in truth["annotations"] if box["image_id"] == image["id"])
            rows = ((*map(int, box["bbox"]), box["category_id"]) for box in boxes)
            text = "".join(f"({x},{y}),({x + w},{y + h}),{kind}\n" for x, y, w, h, kind in rows)
            write(home / f"data/ground truth/{image['id']:03}.txt", text)
    torch.manual_seed(0)
    checkpoint = saved(OLD / "checkpoint.skeleton")
    for name, tensor in (weights := checkpoint["state_dict"]).items():
        if tensor.is_meta:
            centre = tensor.dim() == 1 and name.endswith(("running_var", "weight"))
            weights[name] = centre + 0.02 * torch.randn(tensor.shape)
    checkpoint["optimizer"] = apply_to(
        checkpoint["optimizer"],
        lambda value: getattr(value, "is_meta", False),
        lambda tensor: torch.zeros(tensor.shape),
    )
    (home / "run").mkdir()
    torch.save(checkpoint, home / "run/epoch_1.pth")
    return home


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_packaged_split_lists_are_still_those(protocol):
    today = read(Path(mmrsdet.__file__).parent / "annotations/split_lists/nwpu.json")
    old = read(OLD / "nwpu_split_lists.json")
    assert today["protocols"][protocol] == old["protocols"][protocol]
    assert today["coordinate_sums"] == old["coordinate_sums"]


@pytest.mark.parametrize("part", PARTS)
def test_a_computed_split_has_the_same_images_boxes_and_fingerprint(home, tmp_path, part):
    main(
        ["export-coco", "nwpu", str(home / "data"), "--split", part, "--out", f"{tmp_path}/a.json"]
    )
    old, today = read(OLD / f"{part}.json"), read(tmp_path / "a.json")
    assert today["info"].items() >= old["info"].items()
    for table in ("images", "categories", "annotations"):
        for now, before in zip(today[table], old[table], strict=True):
            assert now.items() >= before.items()


def test_a_checkpoint_is_tested_with_its_own_config_or_todays(home, tmp_path, monkeypatch):
    monkeypatch.chdir(home)
    main(["test", "run", "--work-dir", str(tmp_path), "--out", f"{tmp_path}/own.json"])
    main(["test", CONFIG, "run", "--out", f"{tmp_path}/today.json", *options("data", tmp_path)])
    assert read(tmp_path / "own.json") == read(tmp_path / "today.json") != []
    with pytest.raises(SystemExit, match="trained on 4 of these 4 images"):
        main(["test", "run", "--work-dir", str(tmp_path), "--split", "val"])


def test_a_checkpoint_predicts_by_every_route(home, tmp_path):
    checkpoint = str(home / "run/epoch_1.pth")
    image = str(home / "data/positive image set/002.jpg")
    found = inference_detector(load_detector(CONFIG, checkpoint, "cpu"), image).pred_instances
    inferencer = DetInferencer(weights=checkpoint, device="cpu", show_progress=False)
    assert inferencer(image)["predictions"][0]["bboxes"] == found.bboxes.tolist() != []
    main(["detect", image, "--checkpoint", checkpoint, "--out", str(tmp_path / "found.json")])
    assert read(tmp_path / "found.json")


def test_a_run_resumes_and_still_knows_its_training_images(home, tmp_path):
    before = saved(shutil.copy(home / "run/epoch_1.pth", tmp_path))
    main(["train", CONFIG, "--resume", *options(home / "data", tmp_path)])
    after = saved(tmp_path / "epoch_2.pth")
    assert after["meta"]["iter"] == after["optimizer"]["state"][0]["step"] == 4
    assert after["meta"]["training_images"] == before["meta"]["training_images"] != []


def test_a_sweep_keeps_a_run_whose_folder_is_renamed_and_gives_its_table(home, tmp_path, capsys):
    sweep = ["sweep", CONFIG, *options(home / "data", tmp_path)]
    main([*sweep, "--dry-run"])
    (folder := Path(capsys.readouterr().out.splitlines()[-1].split(maxsplit=1)[1])).mkdir(
        parents=True
    )
    shutil.copy(OLD / "record.json", folder)
    main(sweep)
    tables = (
        file.read_text(encoding="utf-8") for file in (OLD / "table.csv", tmp_path / "table.csv")
    )
    (old,), (today,) = (csv.DictReader(table.splitlines()) for table in tables)
    assert today.items() >= {key: old[key] for key in old if key != "notes"}.items()
    record, written = read_record(folder), read(OLD / "record.json")
    assert record.metrics == written["metrics"] and record.versions["mmrsdet"] == "0.2.1"
    assert record.settings["model"] == written["config"]["model"]
