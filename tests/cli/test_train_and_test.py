import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from mmengine.logging import MessageHub

from mmrsdet.annotations.nwpu import NWPU
from mmrsdet.cli import main
from mmrsdet.engine import runs
from mmrsdet.engine.config import read_config, set_data_root
from mmrsdet.errors import InputError
from tests.runs import CHECKOUT, CONFIG, options, saved


def test_a_checkpoint_is_plain_and_names_its_classes(trained):
    meta = saved(trained)["meta"]
    assert meta["epoch"] == 2 and meta["dataset_meta"]["classes"][0] == "airplane"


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
        ("trian_cfg.max_epochs=3", "did you mean train_cfg"),
        ("data_root=elsewhere", "no effect.*use --data-root"),
        ("num_classes=3", "takes only `auto`"),
        ("train_cfg.val_interval=1", "val_interval would have no effect.*no val_dataloader"),
        ("default_hooks.checkpoint.save_best=auto", "save_best would have no effect"),
        ("val_cfg.type=ValLoop", "no val_dataloader or val_evaluator"),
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


def test_the_options_that_read_a_dataset_reach_it(scenes, trained, tmp_path):
    reading = "--protocol", "60-20-20", "--keep-twins", "--allow-fit-images"
    main(["test", CONFIG, str(trained), *reading, *options(scenes, tmp_path)])
    log = next(tmp_path.glob("*/*.log")).read_text()
    assert "60-20-20/test" in log and "keep_twins=True" in log


def test_runs_that_start_in_one_second_keep_their_own_logs(scenes, trained, tmp_path, monkeypatch):
    monkeypatch.setattr("time.strftime", lambda *_: "20000101_000000")
    hubs = []
    for name in "ab":
        main(["test", CONFIG, str(trained), *options(scenes, tmp_path / name)])
        hubs.append(MessageHub.get_current_instance())
    assert hubs[0] is not hubs[1]
    logs = [(tmp_path / name / "20000101_000000/20000101_000000.log").read_text() for name in "ab"]
    assert [log.count("AR is the recall") for log in logs] == [1, 1]


def test_a_fine_tuned_model_remembers_the_first_runs_images(scenes, trained, tmp_path):
    again = [
        f"load_from={trained}",
        "train_dataloader.dataset.split=train",
        "train_cfg.max_epochs=1",
    ]
    main(["train", CONFIG, *options(scenes, tmp_path, *again)])
    tuned = str(tmp_path / "epoch_1.pth")
    with pytest.raises(SystemExit, match="trained on 4 of these 4 images"):
        main(["test", CONFIG, tuned, "--split", "val", *options(scenes, tmp_path)])


def test_pictures_go_where_they_were_asked_for(scenes, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = options(scenes, "logs", "test_dataloader.dataset.indices=2")
    main(["test", CONFIG, str(trained), "--show-dir", "pictures", *settings])
    assert len(list(Path("pictures").glob("*.jpg"))) == 2


def test_the_weights_of_another_backbone_are_refused_and_its_own_are_not(scenes, trained, tmp_path):
    def train_from(weights):
        torch.save(weights, tmp_path / "start.pth")
        start = f"model.backbone.init_cfg.checkpoint={tmp_path / 'start.pth'}"
        config = tmp_path / "pretrained.py"
        config.write_text(
            f"_base_ = 'mmrsdet::demo/{CONFIG}.py'\n"
            "model = dict(backbone=dict(init_cfg=dict(_delete_=True, type='Pretrained')))"
        )
        main(["train", str(config), *options(scenes, tmp_path, start, "train_cfg.max_epochs=1")])

    whole = saved(trained)["state_dict"]
    with pytest.raises(SystemExit, match="fits under half"):
        train_from(whole)
    train_from({key.removeprefix("backbone."): value for key, value in whole.items()})


@pytest.mark.parametrize("workers", [0, 1])
def test_a_truncated_image_is_one_message(scenes, trained, tmp_path, workers):
    image = shutil.copytree(scenes, tmp_path / "copy") / "positive image set/001.jpg"
    os.truncate(image, image.stat().st_size // 2)
    settings = options(tmp_path / "copy", tmp_path, f"test_dataloader.num_workers={workers}")
    with pytest.raises(SystemExit, match=r"001\.jpg cannot be read as an image"):
        main(["test", CONFIG, str(trained), "--split", "all", "--allow-fit-images", *settings])


def test_options_may_stand_between_the_config_and_the_checkpoint(scenes, trained, tmp_path):
    results = tmp_path / "results.json"
    main(["test", CONFIG, "--out", str(results), str(trained), *options(scenes, tmp_path)])
    assert json.loads(results.read_text())


def test_classes_in_another_order_are_scored_by_name(scenes, trained, tmp_path):
    config = read_config(CONFIG, {"work_dir": str(tmp_path)})
    set_data_root(config, scenes)
    expected = runs.test(config, trained)
    config.test_dataloader.dataset.metainfo = dict(classes=NWPU.CLASSES[::-1])
    assert runs.test(config, trained) == pytest.approx(expected, nan_ok=True)
    config.default_hooks.visualization.draw = True
    with pytest.raises(InputError, match="need the same order"):
        runs.test(config, trained)
