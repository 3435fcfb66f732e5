import json
from pathlib import Path

import msgspec
import pytest
import torch

import mmrsdet.plugin  # noqa: F401  # isort: skip
from mmdet.apis import DetInferencer, inference_detector
from mmdet.registry import MODELS
from mmengine.registry import init_default_scope

from mmrsdet.annotations.coco import read_truth
from mmrsdet.cli import main
from mmrsdet.datasets.nwpu import NWPUDataset
from mmrsdet.engine.config import read_config
from mmrsdet.engine.inference import load_detector
from mmrsdet.ensemble import Ensemble
from mmrsdet.ensemble.fusion import FitImage
from mmrsdet.errors import InputError
from tests.annotations import layouts

CONFIGS = Path(__file__).parents[2] / "configs" / "ensemble"
CLASSES = list(NWPUDataset.METAINFO["classes"])
# Each member has its own input size, and the second its own order of classes.
MEMBERS = {"retinanet": ((96, 64), CLASSES), "ssd": ((192, 128), CLASSES[3:] + CLASSES[:3])}
WEIGHTS = {"retinanet": 1, "ssd": 2}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Untrained members, a dataset, and the config of their ensemble."""
    folder = tmp_path_factory.mktemp("ensemble")
    init_default_scope("mmdet")
    torch.manual_seed(0)
    members = {}
    for name, (scale, classes) in MEMBERS.items():
        options = {
            "model.backbone.init_cfg": None,
            "model.test_cfg": {"score_thr": 0.0, "max_per_img": 20, "nms_pre": 50},
            "test_dataloader.dataset.pipeline.1.scale": scale,
            "train_cfg.max_epochs": 3,
            "work_dir": str(folder / name),
        }
        config = read_config(CONFIGS / f"{name}_small_nwpu.py", options)
        config.dump(folder / f"{name}.py")
        weights = MODELS.build(config.model).state_dict()
        (folder / name).mkdir()
        meta = {"dataset_meta": {"classes": classes}, "training_images": [f"seen by {name}"]}
        torch.save({"state_dict": weights, "meta": meta}, folder / name / "epoch_3.pth")
        members[name] = {"config": str(folder / f"{name}.py")}
    config = read_config(CONFIGS / "ensemble_small_nwpu.py")
    config.model.members = members
    config.model.fusion = {"type": "WeightedBoxEnsemble", "weights": WEIGHTS, "lone_threshold": 0}
    config.test_dataloader.dataset.data_root = str(layouts.nwpu(folder / "nwpu", 12))
    config.work_dir = str(folder / "work")
    config.dump(folder / "ensemble.py")
    return folder


def test_det_inferencer_equals_fusing_the_members_by_hand(folder):
    image = str(folder / "nwpu/positive image set/001.jpg")
    predictions = {
        name: inference_detector(
            load_detector(folder / f"{name}.py", folder / name / "epoch_3.pth", "cpu"), image
        )
        for name in MEMBERS
    }
    classes = {name: own for name, (_, own) in MEMBERS.items()}
    fusion = read_config(folder / "ensemble.py").model.fusion
    expected = MODELS.build({**fusion, "member_classes": classes})(predictions).pred_instances

    inferencer = DetInferencer(str(folder / "ensemble.py"), device="cpu", show_progress=False)
    [actual] = inferencer(image)["predictions"]
    assert len(expected) >= 20
    assert actual == {key: value.tolist() for key, value in expected.items()}
    assert inferencer.model.dataset_meta["classes"] == CLASSES


def test_the_test_command_refuses_the_fit_images(folder):
    truth_file, fitted, out = (folder / f"{name}.json" for name in ("truth", "fitted", "out"))
    export = ["export-coco", "nwpu", str(folder / "nwpu"), "--protocol", "50-20-30"]
    main([*export, "--split", "val", "--out", str(truth_file)])
    truth = read_truth(truth_file)
    images = list(map(FitImage, truth.image_ids, truth.image_files))
    by_hand = Ensemble.from_weights(WEIGHTS, lone_threshold=0)
    msgspec.structs.replace(by_hand, fit_images=images).save(fitted)
    config = read_config(folder / "ensemble.py")
    config.model.fusion = {"type": "WeightedBoxEnsemble", "fitted": str(fitted)}
    config.dump(folder / "fitted.py")

    test = ["test", str(folder / "fitted.py"), "--out", str(out)]
    main(test)
    assert not any("fitted_on" in box for box in json.loads(out.read_text()))
    with pytest.raises(SystemExit, match="its score would be too high"):
        main([*test, "--split", "val"])
    main([*test, "--split", "val", "--allow-fit-images"])
    assert {box["image_id"] for box in json.loads(out.read_text())} == set(truth.image_ids)


def test_it_has_seen_whatever_a_member_trained_on(folder):
    ensemble = load_detector(folder / "ensemble.py", None)
    assert ensemble.training_images.label_digests == {"seen by retinanet", "seen by ssd"}


def test_a_member_may_be_a_runs_folder_with_no_config(trained):
    members = {"a": {"checkpoint": str(trained.parent)}, "b": {"checkpoint": str(trained)}}
    fusion = {"type": "WeightedBoxEnsemble", "weights": {"a": 1, "b": 1}}
    model = MODELS.build({"type": "EnsembleDetector", "members": members, "fusion": fusion})
    assert model.member_files == {str(trained)}


def test_a_member_without_weights_is_named(folder):
    config = read_config(folder / "ensemble.py", {"model.members.ssd.checkpoint": "absent.pth"})
    with pytest.raises(InputError, match="member 'ssd': there is no checkpoint at absent"):
        load_detector(config, None)
