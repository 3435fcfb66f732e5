"""No command changes a file that it reads."""

import json
import shutil

import pytest

from mmrsdet.cli import main
from tests.runs import CONFIG, CONFIG_FILE, options


@pytest.fixture
def project(scenes, trained, tmp_path):
    """A user's folder, with COCO labels, a config, its base and a checkpoint."""
    shutil.copytree(scenes / "positive image set", tmp_path / "data/positive image set")
    labels = tmp_path / "data/labels.json"
    main(["export-coco", "nwpu", str(scenes), "--split", "all", "--out", str(labels)])
    (tmp_path / "base.py").write_text(f"_base_ = {str(CONFIG_FILE)!r}")
    (tmp_path / "own.py").write_text(
        "_base_ = 'base.py'\ntest_dataloader = dict(dataset=dict(type='COCOFolderDataset'))"
    )
    shutil.copy(trained, tmp_path / "model.pth")
    (tmp_path / "soft.json").symlink_to(labels)
    (tmp_path / "hard.json").hardlink_to(labels)
    (tmp_path / "weights.pkl").symlink_to(tmp_path / "model.pth")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("option", "output"),
    [
        ("--out", "data/labels.json"),
        ("--out", "data/../soft.json"),
        ("--out", "hard.json"),
        ("--out", "weights.pkl"),
        ("--out", "own.py"),
        ("--out", "base.py"),
        ("--show-dir", "data/positive image set"),
    ],
)
def test_a_test_writes_over_none_of_its_inputs(project, monkeypatch, option, output):
    monkeypatch.chdir(project)
    before = contents(project)
    with pytest.raises(SystemExit, match="is one of the inputs"):
        main(["test", "own.py", "model.pth", option, output, *options("data", "logs")])
    assert contents(project) == before


def test_a_config_in_the_work_folder_stays_as_it_was_written(scenes, tmp_path):
    text = f"_base_ = 'mmrsdet::demo/{CONFIG}.py'\n"
    (config := tmp_path / "own.py").write_text(text)
    main(["train", str(config), *options(scenes, tmp_path, "train_cfg.max_epochs=1")])
    test = ["test", str(config), str(tmp_path / "epoch_1.pth"), *options(scenes, tmp_path)]
    main([*test, "--split", "val", "--allow-fit-images", "--out", str(tmp_path / "val.json")])
    assert config.read_text() == text and json.loads((tmp_path / "val.json").read_text())
    assert "max_epochs" in next(tmp_path.glob("*/config.py")).read_text()
