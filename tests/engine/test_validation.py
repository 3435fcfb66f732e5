import contextlib
import io
import json

import pytest
import torch
from PIL import Image

from mmrsdet.cli import main
from mmrsdet.engine.config import read_config
from mmrsdet.engine.validation import add_validation
from tests.runs import CONFIG, options, saved


@pytest.fixture(scope="module")
def validated(scenes, tmp_path_factory):
    """A validated run's folder, and what it printed."""
    folder = tmp_path_factory.mktemp("validated")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        main(["train", CONFIG, "--validate", *options(scenes, folder)])
    return folder, printed.getvalue().splitlines()


def test_the_terminal_gets_a_line_a_validation_and_names_the_best(validated):
    folder, lines = validated
    (best,) = folder.glob("best_*.pth")
    assert [line.split()[0] for line in lines] == [
        *("Log:", "Validation", "Validation", "Checkpoint:", "Best")
    ]
    assert lines[-1].endswith(str(best))
    assert "train_dataloader" in next(folder.glob("*/*.log")).read_text()


def test_it_trains_on_train_alone_and_leaves_its_pictures(validated):
    folder, _ = validated
    assert saved(folder / "epoch_2.pth")["meta"]["dataset_meta"]["split"] == "20-20-60/train"
    for name in ("batch.jpg", "curves.png"):
        assert Image.open(next(folder.glob(f"*/{name}"))).entropy() > 0.5


def test_every_validated_checkpoint_carries_its_thresholds(validated, trained):
    for path in validated[0].glob("*.pth"):
        thresholds = saved(path)["meta"]["dataset_meta"]["score_thresholds"]
        assert len(thresholds) == 10 and all(0 < each < 1 for each in thresholds)
    assert "score_thresholds" not in saved(trained)["meta"]["dataset_meta"]


def test_a_runs_folder_is_tested_with_no_config(validated, scenes, tmp_path):
    folder, _ = validated
    (best,) = folder.glob("best_*.pth")
    alone, given = tmp_path / "alone.json", tmp_path / "given.json"
    main(["test", str(folder), "--out", str(alone), "--work-dir", str(tmp_path)])
    main(["test", CONFIG, str(best), "--out", str(given), *options(scenes, tmp_path)])
    assert json.loads(alone.read_text()) == json.loads(given.read_text()) != []


def test_a_checkpoints_config_is_never_run_and_names_no_output(trained, tmp_path):
    def with_config_line(line):
        checkpoint = saved(trained)
        checkpoint["message_hub"]["runtime_info"]["cfg"] += f"\n{line}"
        torch.save(checkpoint, tmp_path / "a.pth")
        main(["test", str(tmp_path / "a.pth"), "--work-dir", str(tmp_path)])

    made = str(tmp_path / "made")
    with pytest.raises(SystemExit, match="would run code"):
        with_config_line(f"open({made!r}, 'w')")
    with_config_line(f"test_evaluator = dict(type='GIoUMetric', outfile={made!r})")
    assert not (tmp_path / "made").exists()


def test_validation_is_refused_where_no_image_is_known_to_be_free(scenes, tmp_path):
    settings = options(scenes, tmp_path, "train_dataloader.dataset.split=all")
    with pytest.raises(SystemExit, match="free to validate on"):
        main(["train", CONFIG, "--validate", *settings])


def test_weights_are_not_validated_on_images_that_they_learnt_from(
    scenes, trained, validated, tmp_path
):
    def tune(parent, folder, *settings):
        settings = f"load_from={parent}", "train_cfg.max_epochs=1", *settings
        main(["train", CONFIG, "--validate", *options(scenes, tmp_path / folder, *settings)])

    with pytest.raises(SystemExit, match="trained on 4 of the 4 validation images"):
        tune(trained, "refused")
    tune(trained, "allowed", "val_evaluator.allow_fit_images=True")
    tune(validated[0] / "epoch_2.pth", "unseen")
    assert {path.parent.name for path in tmp_path.glob("*/best_*.pth")} == {"allowed", "unseen"}


def test_a_folder_with_no_checkpoint_is_one_message(tmp_path):
    with pytest.raises(SystemExit, match="holds no checkpoint"):
        main(["test", str(tmp_path)])


def test_validation_scores_shifted_labels_as_the_test_does():
    config = read_config(CONFIG, {"validate": True, "test_evaluator.label_shift": (1, -2)})
    assert add_validation(config) and config.val_evaluator.label_shift == (1, -2)
