import shutil

import pytest
from PIL import Image, ImageEnhance

from mmrsdet.cli import main
from mmrsdet.sweeps import launch
from mmrsdet.sweeps.job import finish_run
from mmrsdet.sweeps.records import read_record
from mmrsdet.synthetic import write_scenes

FUSION = "model.roi_head.bbox_roi_extractor.fusion"


def sweep(folder, *more, data="drawn scenes"):
    places = ["--work-dir", str(folder / "my sweep"), "--data-root", str(folder / data)]
    settings = ["--cfg-options", "train_cfg.max_epochs=2"]
    main(["sweep", "fpn-mlff-igiou_tiny_synthetic", *places, *settings, *more])


def states(capsys, folder, *more, **data):
    capsys.readouterr()
    sweep(folder, "--dry-run", *more, **data)
    return [line[:11].strip() for line in capsys.readouterr().out.splitlines() if "seed" in line]


def test_a_sweep_survives_a_failure_resumes_and_never_reuses_a_changed_run(
    tmp_path, capsys, monkeypatch
):
    write_scenes(tmp_path / "drawn scenes", 21, size=96)
    both, good = ["--grid", f"{FUSION}=unknown,concat"], ["--grid", f"{FUSION}=concat"]
    assert states(capsys, tmp_path, *both) == ["new", "new"]
    assert not (tmp_path / "my sweep").exists()

    with pytest.raises(SystemExit, match="1 of 2 runs failed"):
        sweep(tmp_path, *both)
    assert states(capsys, tmp_path, *both) == ["broken off", "finished"]
    (path,) = tmp_path.rglob("record.json")
    first = read_record(path.parent)
    assert (first.train_split.name, first.test_split.name) == ("20-20-60/train", "20-20-60/val")
    assert first.training_seconds > 0
    assert 1e8 < first.flops < 1e9
    assert str(tmp_path) not in path.read_text() + repr(first.settings)
    assert "fusion=concat" in (tmp_path / "my sweep/table.csv").read_text(encoding="utf-8")
    assert (tmp_path / "my sweep/ap_by_threshold.pdf").stat().st_size

    # As if it had been killed in its second epoch.
    path.unlink()
    path.with_name("epoch_2.pth").unlink()
    started = path.with_name("epoch_1.pth").stat().st_mtime_ns
    monkeypatch.setattr(launch, "run_in_own_process", lambda run, device: finish_run(run.folder))
    sweep(tmp_path, *good)
    assert path.with_name("epoch_1.pth").stat().st_mtime_ns == started
    assert read_record(path.parent).metrics == first.metrics

    shutil.move(tmp_path / "drawn scenes", tmp_path / "moved")
    assert states(capsys, tmp_path, *good, "--seeds", "0", "1", data="moved") == ["finished", "new"]
    faster = ["--cfg-options", "optim_wrapper.optimizer.lr=0.01"]
    assert states(capsys, tmp_path, *good, *faster, data="moved") == ["new"]
    write_scenes(tmp_path / "redrawn", 21, size=96, seed=1)
    assert states(capsys, tmp_path, *good, data="redrawn") == ["new"]


def planned(capsys, config, folder, *more):
    places = ["--work-dir", str(folder / "sweep"), "--data-root", str(folder / "data")]
    main(["sweep", str(config), *places, "--dry-run", *more])
    return capsys.readouterr().out.splitlines()[-1]


def test_a_grid_is_scored_on_val_unless_test_is_asked_for(tmp_path, capsys):
    def digest(*more):
        return planned(capsys, "fpn_small_nwpu", tmp_path, *more).rpartition("-")[2]

    write_scenes(tmp_path / "data", 21, size=96)
    rate = "optim_wrapper.optimizer.lr=0.01"
    by_hand = "train_dataloader.dataset.split=train", "test_dataloader.dataset.split=val"
    on_val, on_test = digest("--cfg-options", rate, *by_hand), digest("--cfg-options", rate)
    assert digest("--grid", rate) == digest("--cfg-options", rate, "--split", "val") == on_val
    assert digest("--grid", rate, "--split", "test") == on_test != on_val
    assert digest("--grid", rate, "--cfg-options", "test_dataloader.dataset.split=test") == on_test


def test_other_pixels_under_the_same_labels_make_a_new_run(tmp_path, capsys):
    write_scenes(tmp_path / "data", 21, size=96)
    before = planned(capsys, "fpn_small_nwpu", tmp_path)
    idle = "--cfg-options", "train_dataloader.num_workers=3", "log_level=ERROR"
    assert planned(capsys, "fpn_small_nwpu", tmp_path, *idle) == before
    image = tmp_path / "data/positive image set/007.jpg"
    ImageEnhance.Brightness(Image.open(image)).enhance(0.9).save(image)
    assert planned(capsys, "fpn_small_nwpu", tmp_path) != before


def test_an_edit_of_the_users_code_makes_a_new_run(tmp_path, capsys, monkeypatch):
    write_scenes(tmp_path / "data", 21, size=96)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "swept_parts").mkdir()
    files = {
        "swept_parts/__init__.py": "",
        "swept_parts/loss.py": "import swept_tools",
        "swept_tools.py": "",
    }
    for name, text in (files | {"unrelated.py": ""}).items():
        (tmp_path / name).write_text(text)
    (config := tmp_path / "own.py").write_text(
        "_base_ = 'mmrsdet::ablation/fpn_small_nwpu.py'\n"
        "custom_imports = dict(imports=['mmrsdet.plugin', 'swept_parts.loss'])"
    )
    plans = [planned(capsys, config, tmp_path)]
    for name in ("unrelated.py", *files):
        (tmp_path / name).write_text(files.get(name, "") + "\nWEIGHT = 2")
        plans.append(planned(capsys, config, tmp_path))
    assert plans[0] == plans[1] and len(set(plans)) == 4


@pytest.mark.parametrize("key", ["load_from", "model.backbone.init_cfg.checkpoint"])
def test_replaced_starting_weights_make_a_new_run(key, tmp_path, capsys):
    write_scenes(tmp_path, 21, size=96)
    weights, plans = tmp_path / "start.pth", []
    places = ["--work-dir", str(tmp_path / "sweep"), "--data-root", str(tmp_path)]
    for content in (b"first", b"other", b"first"):
        weights.write_bytes(content)
        main(["sweep", "fpn_small_nwpu", *places, "--dry-run", "--cfg-options", f"{key}={weights}"])
        plans.append(capsys.readouterr().out)
    assert plans[0] == plans[2] != plans[1]
