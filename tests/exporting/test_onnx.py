"""The oracle is mmdet's own prediction, on pictures and sizes that the export never saw."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

from mmrsdet.cli import main
from mmrsdet.engine.inference import load_detector
from mmrsdet.engine.model_files import config_of
from mmrsdet.engine.scene_detector import detect, tile_detector
from mmrsdet.errors import InputError
from mmrsdet.imagery.identity import Seen
from mmrsdet.imagery.rendering import ImageKind, kinds_as_meta
from mmrsdet.runtime.onnx_model import OnnxModel
from mmrsdet.scenes.detector import as_detections
from mmrsdet.settings.bands import fit_band_count
from tests.cli.test_start_up import run_without
from tests.detectors import build, narrow_config

onnx = pytest.importorskip("onnx")
from mmrsdet.exporting.onnx_file import write_onnx  # noqa: E402

FIVE_BANDS = kinds_as_meta((ImageKind("uint8", 5, (1, 2, 3, 4, 5)),))
NETWORKS = {
    "fpn_small_nwpu": ({"model.data_preprocessor.bgr_to_rgb": False}, FIVE_BANDS),
    "fpn-mlff-sum_small_nwpu": ({}, {}),
    "oriented-rcnn-mlff-igiou_small_hrsc": ({"model.test_cfg.views": 2}, {}),
    "cascade-mlff-igiou_convnext_dior": ({"model.test_cfg.views": 1}, {}),
}


def untrained(name, settings=None, meta=None):
    config = narrow_config(name, {"model.precision": "fp32", **(settings or {})})
    meta = {"classes": [f"class {n}" for n in range(20)], **(meta or {})}
    fit_band_count(config, meta)
    model = build(config.model).eval()
    model.cfg, model.dataset_meta, model.training_images = config, meta, Seen()
    return model


@pytest.mark.parametrize("name", NETWORKS)
def test_it_finds_what_torch_finds_at_any_size(name, tmp_path):
    model = untrained(name, *NETWORKS[name])
    model.cfg.test_dataloader.dataset.pipeline[1] = dict(type="Resize", scale_factor=1.3)
    # So many that their number differs from picture to picture.
    model.test_cfg.rpn.max_per_img = 500
    expect = tile_detector(model).detect
    write_onnx(model, tmp_path / "m.onnx", name)
    exported = OnnxModel(tmp_path / "m.onnx")
    for size in (70, 201), (97, 45), (1, 3):
        pixels = np.random.default_rng(1).integers(0, 256, (*size, exported.bands), np.uint8)
        found, expected = exported.detect(pixels), as_detections(expect(pixels))
        assert len(found) == len(expected) > 0
        np.testing.assert_allclose(found.score, expected.score, rtol=1e-4)
        # Scores that all but tie may change places.
        apart = abs(found.shapes.numbers[:, None] - expected.shapes.numbers).max(2)
        assert np.where(found.label[:, None] == expected.label, apart, 1).min(1).max() < 0.02


@pytest.mark.parametrize(
    ("name", "settings", "reason"),
    [
        ("retinanet_small_nwpu", {}, "RetinaNet is not a Faster"),
        ("mask-rcnn_r50_nwpu", {}, "predicts masks"),
        ("fpn_small_nwpu", {"model.test_cfg.rcnn.nms.type": "soft_nms"}, "plain suppression"),
        ("fpn_small_nwpu", {"test_dataloader.dataset.pipeline.1.keep_ratio": False}, "squeezes"),
    ],
)
def test_what_cannot_be_exported_is_refused_with_the_reason(name, settings, reason, tmp_path):
    with pytest.raises(InputError, match=reason):
        write_onnx(untrained(name, settings), tmp_path / "m.onnx", name)
    assert not list(tmp_path.iterdir())


def test_a_layer_that_the_trace_misreads_is_caught_before_anything_is_written(tmp_path):
    model = untrained("fpn_small_nwpu")
    model.backbone.register_forward_pre_hook(lambda _, maps: maps[0] * (int(maps[0].shape[3]) / 99))
    with pytest.raises(InputError, match="agree on only"):
        write_onnx(model, tmp_path / "m.onnx", "it")
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    checkpoint = torch.load(trained)
    checkpoint["meta"]["dataset_meta"]["score_thresholds"] = [0.02] * 9 + [0.9]
    folder = tmp_path_factory.mktemp("exported")
    torch.save(checkpoint, folder / "model.pth")
    main(["export", str(folder / "model.pth"), "--out", str(folder / "model.onnx")])
    return folder / "model.onnx"


def test_the_file_is_standard_and_names_no_folder(exported, scenes, trained):
    model = onnx.load(exported)
    onnx.checker.check_model(model)
    assert [each.domain for each in model.opset_import] == [""]
    content = exported.read_bytes()
    for private in scenes.name, trained.parent.name, "site-packages", str(scenes.parent):
        assert f"{private}/".encode() not in content and f'{private}"'.encode() not in content


def test_detect_gives_the_checkpoints_objects_with_no_torch(exported, scenes, tmp_path):
    images = [np.asarray(Image.open(file)) for file in sorted(scenes.glob("*/*.jpg"))[:5]]
    Image.fromarray(np.hstack(images)).save(scene := tmp_path / "scene.png")
    detect(scene, None, exported.with_suffix(".pth"), tmp_path / "torch.geojson", fp32=True)
    options = "--checkpoint", exported, "--out", tmp_path / "onnx.geojson"
    run_without("torch mmengine mmcv onnx", "detect", scene, *options)
    found, expected = (
        json.loads((tmp_path / f"{name}.geojson").read_bytes())["features"]
        for name in ("onnx", "torch")
    )
    assert len(found) == len(expected) > 3
    for part in (lambda f: f["geometry"]["coordinates"], lambda f: f["properties"]["score"]):
        values = (np.sort(list(map(part, each)), axis=0) for each in (found, expected))
        np.testing.assert_allclose(*values, atol=0.01)


def test_test_scores_it_as_its_checkpoint_but_never_on_training_pictures(
    exported, scenes, tmp_path
):
    def run(model, *more):
        folders = "--data-root", scenes, "--work-dir", tmp_path, "--out", tmp_path / "found.json"
        main(["test", *map(str, (model, *folders, "--fp32", *more))])
        return [each["score"] for each in json.loads((tmp_path / "found.json").read_bytes())]

    found = run(exported)
    assert found and found == pytest.approx(run(exported.with_suffix(".pth")), abs=1e-4)
    with pytest.raises(SystemExit, match="was trained on"):
        run(exported, "--split", "trainval")
    with pytest.raises(SystemExit, match="are fixed"):
        run(exported, "--cfg-options", "model.test_cfg.views=4")
    assert load_detector(config_of(exported), exported).dataset_meta["score_thresholds"][9] == 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: None, "names no classes"),
        (lambda record: record | {"format_version": 2}, "newer mmrsdet"),
        (lambda record: record | {"views": 9}, "damaged"),
    ],
)
def test_a_file_with_a_bad_description_is_refused(exported, change, message, tmp_path):
    model = onnx.load(exported)
    record = change(json.loads(model.metadata_props[0].value))
    onnx.helper.set_model_props(model, {"mmrsdet": json.dumps(record)} if record else {})
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(InputError, match=message):
        OnnxModel(tmp_path / "m.onnx")


def test_a_cut_file_and_a_missing_device_are_refused(exported, tmp_path):
    (tmp_path / "m.onnx").write_bytes(exported.read_bytes()[:9999])
    with pytest.raises(InputError, match="fetch it again"):
        OnnxModel(tmp_path / "m.onnx")
    with pytest.raises(InputError, match="cannot use the device"):
        OnnxModel(exported, "mps")


def test_a_command_that_needs_torch_says_how_to_get_it(exported):
    with pytest.raises(Exception) as failure:
        run_without("torch", "test", exported)
    assert "pip install '.[lite,mim]'" in failure.value.stderr
