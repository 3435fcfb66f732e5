import json
import math
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from mmrsdet.cli import main
from mmrsdet.synthetic import write_scenes

CHECKOUT = Path(__file__).parents[2]
CONFIG = "fpn-mlff-igiou_tiny_synthetic"


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    root = tmp_path_factory.mktemp("drawn scenes")
    write_scenes(root, 21, size=96)
    return root


def options(scenes, work_dir, *settings):
    folders = ["--data-root", str(scenes), "--work-dir", str(work_dir)]
    return [*folders, "--cfg-options", "train_cfg.max_epochs=2", *settings]


def saved(path):
    return torch.load(path, weights_only=True)


@pytest.fixture(scope="module")
def trained(scenes, tmp_path_factory):
    work_dir = tmp_path_factory.mktemp("run")
    main(["train", CONFIG, *options(scenes, work_dir)])
    return work_dir / "epoch_2.pth"


def test_a_checkpoint_is_plain_and_names_its_classes(trained):
    meta = saved(trained)["meta"]
    assert meta["epoch"] == 2 and meta["dataset_meta"]["classes"][0] == "airplane"


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(scenes, trained, tmp_path):
    os.link(trained.with_name("epoch_1.pth"), tmp_path / "epoch_1.pth")
    main(["train", CONFIG, "--resume", *options(scenes, tmp_path)])
    resumed, unbroken = (saved(path)["state_dict"] for path in (tmp_path / "epoch_2.pth", trained))
    torch.testing.assert_close(resumed, unbroken, atol=0, rtol=0)


def test_an_earlier_run_is_not_overwritten(scenes, trained):
    with pytest.raises(SystemExit, match="pass --resume"):
        main(["train", CONFIG, *options(scenes, trained.parent)])


def test_divergence_stops_the_run_and_keeps_the_last_good_checkpoint(scenes, tmp_path):
    config = tmp_path / "diverges.py"
    config.write_text(
        f"_base_ = {str(CHECKOUT / 'configs/demo' / CONFIG) + '.py'!r}\n"
        "param_scheduler = [dict(type='MultiStepLR', milestones=[1], gamma=1e38)]\n"
    )
    with pytest.raises(SystemExit, match=r"not finite.*epoch_1\.pth"):
        main(["train", str(config), *options(scenes, tmp_path)])
    assert not (tmp_path / "epoch_2.pth").exists()
    assert all(w.isfinite().all() for w in saved(tmp_path / "epoch_1.pth")["state_dict"].values())


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("model.roi_head.bbox_head.num_classes=3", "num_classes=3, but the dataset has 10"),
        ("model.roi_head.bbox_head.reg_decoded_bbox=False", "set reg_decoded_bbox=True"),
        ("model.neck.type=FNP", "FNP is not in"),
        ("model.neck.chanels=3", "chanels"),
        ("model.precision=half", "choose from auto"),
        ("no_value", "write KEY=VALUE"),
    ],
)
def test_a_mistake_in_the_config_is_one_message(scenes, tmp_path, setting, message):
    with pytest.raises(SystemExit, match=message):
        main(["train", CONFIG, *options(scenes, tmp_path, setting)])


def test_a_misspelt_config_and_a_missing_dataset_are_one_message(tmp_path):
    with pytest.raises(SystemExit, match=r"did you mean fpn-mlff_r50_nwpu\.py"):
        main(["train", "configs/ablation/fpn-mllf_r50_nwpu.py"])
    with pytest.raises(SystemExit, match="nowhere"):
        main(["train", CONFIG, *options(tmp_path / "nowhere", tmp_path)])


def test_weights_of_another_network_are_refused(scenes, trained, tmp_path):
    with pytest.raises(SystemExit, match="does not fit this config"):
        main(["test", "fpn_small_nwpu", str(trained), *options(scenes, tmp_path)])


def test_scoring_on_training_images_must_be_asked_for(scenes, trained, tmp_path):
    command = ["test", CONFIG, str(trained), "--split", "val", *options(scenes, tmp_path)]
    with pytest.raises(SystemExit, match="trained on 4 of these 4 images"):
        main(command)
    main([*command, "--allow-fit-images", "--out", str(tmp_path / "val.json")])
    assert json.loads((tmp_path / "val.json").read_text())


def test_pictures_go_where_they_were_asked_for(scenes, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = options(scenes, "logs", "test_dataloader.dataset.indices=2")
    main(["test", CONFIG, str(trained), "--show-dir", "pictures", *settings])
    assert len(list(Path("pictures").glob("*.jpg"))) == 2


def test_mmdets_inferencer_loads_the_checkpoint(scenes, trained):
    from mmdet.apis import DetInferencer

    inferencer = DetInferencer(f"{CHECKOUT}/configs/demo/{CONFIG}.py", str(trained), device="cpu")
    (found,) = inferencer(str(scenes / "positive image set/001.jpg"))["predictions"]
    assert found["scores"] and all(map(math.isfinite, found["scores"]))


def launch(script, *arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    environment = os.environ | {"PORT": port, "PYTHON": sys.executable, "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run(
        [CHECKOUT / "tools" / script, *arguments], env=environment, check=True, timeout=300
    )


def test_two_processes_train_and_score_as_one_does(scenes, tmp_path):
    launch("dist_train.sh", CONFIG, "2", *options(scenes, tmp_path))
    checkpoint = str(tmp_path / "epoch_2.pth")
    # Each rank takes half of the 8 images, in one batch.
    assert saved(checkpoint)["meta"]["iter"] == 2
    outputs = [tmp_path / "two.json", tmp_path / "one.json"]
    common = ["--fp32", *options(scenes, tmp_path)]
    launch("dist_test.sh", CONFIG, checkpoint, "2", "--out", str(outputs[0]), *common)
    main(["test", CONFIG, checkpoint, "--out", str(outputs[1]), *common])
    two, one = (sorted(row["score"] for row in json.loads(out.read_text())) for out in outputs)
    assert one and two == pytest.approx(one, abs=1e-4)


def test_mim_trains_a_config_given_by_name(scenes, tmp_path):
    pytest.importorskip("mim")
    command = [sys.executable, "-m", "mim", "train", "mmrsdet", f"{CONFIG}.py"]
    subprocess.run([*command, *options(scenes, tmp_path)], cwd=tmp_path, check=True, timeout=300)
    assert saved(tmp_path / "epoch_2.pth")["meta"]["epoch"] == 2
