import json
import shutil

import huggingface_hub.constants
import pytest
import safetensors.torch
import torch

from mmrsdet.cli import main
from mmrsdet.engine.inference import load_detector
from mmrsdet.engine.model_files import config_of, find_checkpoint, is_model_to_tune
from mmrsdet.errors import InputError
from mmrsdet.exporting.card import Measured, model_card
from mmrsdet.exporting.description import describe
from mmrsdet.imagery.identity.picture import Picture
from mmrsdet.runtime.folder import meta_of
from mmrsdet.runtime.hub import local_file
from mmrsdet.synthetic import write_scenes
from tests.runs import saved

QUICKLY = "--no-scores", "--overwrite"
TERMS = "Drawn <script>by</script> us\n# free"


def run(*arguments):
    main(list(map(str, arguments)))


@pytest.fixture(scope="module")
def folder(trained, tmp_path_factory):
    out = tmp_path_factory.mktemp("exported") / "ships"
    run("export", trained.parent, "--out", out, "--terms", TERMS)
    return out


@pytest.fixture
def on_hub(folder, tmp_path, monkeypatch):
    """The hub's own client, kept offline, on a cache in its layout."""
    repository, commit = tmp_path / "hub/models--owner--ships", "a" * 40
    shutil.copytree(folder, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    return "hf://owner/ships"


def test_a_revision_and_a_file_can_be_named(on_hub, tmp_path):
    repository = tmp_path / "hub/models--owner--ships"
    shutil.copytree(
        repository / "snapshots" / ("a" * 40), older := repository / f"snapshots/{'b' * 40}"
    )
    (repository / "refs/v1").write_text("b" * 40)
    (older / "ships.onnx").touch()
    assert local_file(f"{on_hub}@v1") == str(older / "model.safetensors")
    assert local_file(f"{on_hub}@v1/ships.onnx") == str(older / "ships.onnx")


def test_it_holds_the_weights_and_no_path(folder, trained, scenes):
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    torch.testing.assert_close(weights, saved(trained)["state_dict"], atol=0, rtol=0)
    assert sorted(file.name for file in folder.iterdir()) == [
        "README.md",
        "config.json",
        "model.safetensors",
    ]
    for private in scenes.name, trained.parent.name + "/", str(scenes.parent):
        assert not any(private.encode() in file.read_bytes() for file in folder.iterdir())
    assert config_of(folder / "model.safetensors").model == config_of(trained).model


def test_paths_anywhere_in_a_config_are_hidden(trained):
    model = load_detector(config_of(trained), trained)
    model.cfg.test_dataloader.dataset.update(
        data_root="/home/me/data",
        annotations="/home/me/data/labels/test.json",
        split="C:\\Users\\me\\list.txt",
        backend_args={"key": "me"},
    )
    dataset = describe(model, ["test_dataloader"], "it").settings["test_dataloader"]["dataset"]
    assert (dataset["annotations"], dataset["split"]) == ("labels/test.json", "list.txt")
    assert dataset["data_root"] == "DATA_ROOT" and "backend_args" not in dataset


def test_the_card_names_the_split_and_the_terms(folder):
    card = huggingface_hub.ModelCard.load(folder / "README.md")
    assert card.data.license == "cc-by-nc-4.0" and "13 images (20-20-60/test)" in card.text
    assert "NWPU VHR-10" in card.text and r"Drawn \<script\>by\</script\> us # free" in card.text


def test_the_card_gives_each_score_its_place(trained):
    model = load_detector(config_of(trained), trained)
    metrics = {"iou/mAP": 0.412, "iou/AP50": 0.8, "iou/AP75": 0.3, "iou/AP50/ship": 0.617}
    card = huggingface_hub.ModelCard(model_card(model, Measured(metrics, "test", 9), None, None))
    assert [result.metric_value for result in card.data.eval_results] == [41.2, 80.0, 30.0]
    assert "|ship|-|61.7|-|0.30|" in card.text.replace(" ", "")
    assert card.data.license == "unknown" and "has not stated" in card.text


def test_a_hub_model_detects_and_keeps_the_guard(on_hub, trained, scenes, tmp_path):
    image = min(scenes.glob("*/*.jpg"))
    for name, model in {"hub": on_hub, "own": trained}.items():
        run("detect", image, "--checkpoint", model, "--out", tmp_path / f"{name}.json")
    assert (tmp_path / "hub.json").read_text() == (tmp_path / "own.json").read_text() != "[]"
    with pytest.raises(SystemExit, match="was trained on"):
        run("test", on_hub, "--data-root", scenes, "--split", "train", "--work-dir", tmp_path)
    with pytest.raises(SystemExit, match="give --data-root"):
        run("test", on_hub, "--work-dir", tmp_path)
    with pytest.raises(InputError, match="cannot download"):
        find_checkpoint("hf://owner/other")


def test_fine_tuning_starts_from_its_weights_and_remembers_its_pictures(on_hub, trained, tmp_path):
    write_scenes(tmp_path / "new", 10, size=96, seed=5)
    frozen = "--epochs", 1, "--cfg-options", "optim_wrapper.optimizer.lr=0"
    run("train", on_hub, "--data-root", tmp_path / "new", "--work-dir", tmp_path / "run", *frozen)
    before, after = saved(trained), saved(tmp_path / "run/epoch_1.pth")
    name = "roi_head.bbox_head.shared_fcs.0.weight"
    assert torch.equal(before["state_dict"][name], after["state_dict"][name])
    assert set(before["meta"]["training_pictures"]) < set(after["meta"]["training_pictures"])


def test_a_work_folder_does_not_hide_the_config_that_it_is_named_after(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fpn_small_nwpu").mkdir()
    assert is_model_to_tune("./fpn_small_nwpu") and not is_model_to_tune("fpn_small_nwpu")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: record["settings"]["model"].update(type="os.system"), "would run code"),
        (lambda record: record["settings"].update({"print(1); x": 1}), "would run code"),
        (lambda record: record.update(format_version=2), "newer mmrsdet"),
        (lambda record: record["dataset_meta"].update(classes=[]), "damaged"),
    ],
)
def test_a_changed_description_runs_nothing(folder, change, message, tmp_path):
    shutil.copy(folder / "model.safetensors", tmp_path)
    with pytest.raises(InputError, match="that was exported beside it"):
        config_of(find_checkpoint(tmp_path))
    change(record := json.loads((folder / "config.json").read_bytes()))
    (tmp_path / "config.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match=message):
        config_of(find_checkpoint(tmp_path))


def test_the_places_of_training_are_shared_only_on_request(trained, tmp_path):
    placed = Picture(b"pixels", footprint=(4, 51, 5, 51, 5, 52, 4, 52))
    checkpoint = saved(trained)
    checkpoint["meta"]["training_pictures"] = [placed.as_text()]
    torch.save(checkpoint, tmp_path / "a.pth")
    for options, expected in (["--keep-places"], placed), ([], Picture(b"pixels")):
        run("export", tmp_path / "a.pth", "--out", tmp_path / "a", *QUICKLY, *options)
        [text] = meta_of(tmp_path / "a/model.safetensors")["training_pictures"]
        assert Picture.from_text(text) == expected


def test_a_description_may_have_been_saved_on_windows(folder, tmp_path):
    shutil.copy(folder / "model.safetensors", tmp_path)
    text = (folder / "config.json").read_text()
    (tmp_path / "config.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert meta_of(tmp_path / "model.safetensors") == meta_of(folder / "model.safetensors")


def test_nothing_is_replaced_by_accident(folder, trained, scenes):
    with pytest.raises(SystemExit, match="exists; pass --overwrite"):
        run("export", trained, "--out", folder)
    with pytest.raises(SystemExit, match="is one of the inputs"):
        run("export", folder, "--out", folder, "--overwrite")
    with pytest.raises(SystemExit, match="is one of the inputs"):
        run("test", folder, "--data-root", scenes, "--out", folder / "config.json")
    with pytest.raises(SystemExit, match="holds checkpoints"):
        run("export", trained, "--out", trained.parent)
