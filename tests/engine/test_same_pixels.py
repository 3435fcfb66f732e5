"""A model sees 16-bit chips alike in training, validation, `test`, `detect` and mmdet's APIs."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from mmdet.apis import DetInferencer, inference_detector, init_detector
from mmdet.models import DetDataPreprocessor
from mmdet.registry import DATASETS
from mmengine.config import Config
from mmengine.registry import init_default_scope
from rasterio import Affine

from mmrsdet.cli import main
from mmrsdet.engine import runs
from mmrsdet.engine.config import read_config
from mmrsdet.engine.inference import load_detector
from mmrsdet.imagery.rendering import kinds_in
from tests.runs import CONFIG, saved
from tests.scenes.painted import UTM, write_raster

SIDE, BOX = 64, [8, 8, 24, 24]
LOAD = dict(type="LoadImageFromFile")
PACK = [dict(type="LoadAnnotations"), dict(type="PackDetInputs")]
# Of each part's ground. The test part alone would be stretched quite differently.
RANGES = {"train": (200, 1800), "val": (300, 700), "test": (250, 600)}


def write_part(root, part, low, high, count=2, side=SIDE, metres=0.5):
    """Four unmarked bands, compressed in a way that OpenCV cannot read."""
    random, chips = np.random.default_rng([low, high]), {}
    for n in range(count):
        values = chips[f"{part}{n}.tif"] = random.integers(low, high, (side, side, 4), "uint16")
        place = dict(UTM, transform=Affine(metres, 0, 5e5 + 9 * low, 0, -metres, 5e6 + 200 * n))
        write_raster(root / part / f"{part}{n}.tif", values, compress="zstd", **place)
    labels = dict(
        images=[dict(id=n, file_name=name) for n, name in enumerate(chips)],
        annotations=[dict(id=n, image_id=n, category_id=1, bbox=BOX) for n in range(count)],
        categories=[dict(id=1, name="ship")],
    )
    (root / part / "_annotations.coco.json").write_text(json.dumps(labels))
    return list(chips.values())


def dataset(root, split, **changes):
    settings = dict(data_root=str(root), split=split, pipeline=[LOAD, *PACK])
    return dict(type="COCOFolderDataset", test_mode=split != "train", **settings) | changes


def shown(chips, training):
    """BGR, channels first, as worked out by hand for bands 3, 2 and 1."""
    black, white = np.percentile(np.array(training)[..., :3], (1, 99), axis=(0, 1, 2))
    return (
        ((np.array(chips)[..., :3] - black) * 255 / (white - black))
        .clip(0, 255)
        .transpose(0, 3, 1, 2)
    )


def assert_shown(seen, chips, training):
    np.testing.assert_allclose(np.array(seen), shown(chips, training), atol=1.5)


def assert_same_results(*files):
    results = (json.loads(Path(file).read_text()) for file in files)
    tested, detected = (
        sorted([round(r["score"], 6), *r["bbox"]] for r in each if min(r["bbox"][2:]))
        for each in results
    )
    assert len(tested) > 10
    # Equal scores may come in either order.
    np.testing.assert_allclose(np.sort(detected, axis=0), np.sort(tested, axis=0), atol=1e-3)


@pytest.fixture(scope="module")
def inputs():
    """Every image that reaches a model."""
    seen, forward = [], DetDataPreprocessor.forward

    def recording(self, data, training=False):
        seen.extend(image.numpy().copy() for image in data["inputs"])
        return forward(self, data, training)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DetDataPreprocessor, "forward", recording)
        yield seen


@pytest.fixture(scope="module")
def run(tmp_path_factory, inputs):
    root = tmp_path_factory.mktemp("deep")
    chips = {part: write_part(root / "data", part, *RANGES[part]) for part in RANGES}
    config = read_config(CONFIG, {"train_cfg.max_epochs": 1, "work_dir": str(root / "work")})
    config.num_classes, config.train_cfg.val_interval = "auto", 1
    config.model.test_cfg.rcnn.update(score_thr=0, max_per_img=8)
    config.test_dataloader.dataset = dataset(root / "data", "test")
    config.test_dataloader.dataset.pipeline.insert(
        1, dict(type="Resize", scale=(SIDE, SIDE), keep_ratio=True)
    )
    config.val_dataloader = dict(
        config.test_dataloader, dataset=dict(config.test_dataloader.dataset, split="val")
    )
    config.val_cfg, config.val_evaluator = dict(type="ValLoop"), dict(type="GIoUMetric")
    config.train_dataloader.dataset = dataset(root / "data", "train", bands=[3, 2, 1])
    config.train_dataloader.sampler.shuffle = False
    config.dump(root / "deep.py")
    checkpoint = runs.train(read_config(root / "deep.py"))
    return root, str(root / "deep.py"), str(checkpoint), chips, list(inputs)


def test_training_and_validation_share_limits_that_the_checkpoint_keeps(run):
    _, _, checkpoint, chips, seen = run
    assert_shown(seen, chips["train"] + chips["val"], chips["train"])
    [kind] = kinds_in(saved(checkpoint)["meta"]["dataset_meta"])
    assert (kind.dtype, kind.band_count, kind.bands) == ("uint16", 4, (3, 2, 1))


def test_test_and_detect_see_the_same_and_find_the_same(run, inputs, tmp_path):
    root, config, checkpoint, chips, _ = run
    inputs.clear()
    outputs = [str(tmp_path / name) for name in ("test.json", "detect.json")]
    main(["test", config, checkpoint, "--out", outputs[0], "--show-dir", str(tmp_path / "shown")])
    truth = root / "data/test/_annotations.coco.json"
    model = ["--config", config, "--checkpoint", checkpoint]
    main(["detect", str(truth.parent), *model, "--truth", str(truth), "--out", outputs[1]])
    assert_shown(inputs[:2], chips["test"], chips["train"])
    assert {image.tobytes() for image in inputs[2:]} == {image.tobytes() for image in inputs[:2]}
    assert_same_results(*outputs)
    [picture] = (tmp_path / "shown").rglob("test0.*")
    # The truth's half, clear of its box.
    corner = cv2.imread(str(picture))[50:, 50:SIDE].transpose(2, 0, 1)
    np.testing.assert_allclose(corner, inputs[0][:, 50:, 50:], atol=1)


@pytest.mark.parametrize("way", ["load_detector", "init_detector", "inferencer", "ensemble"])
def test_mmdets_own_functions_see_the_same(run, inputs, way):
    root, config, checkpoint, chips, _ = run
    file = str(root / "data/test/test0.tif")
    inputs.clear()
    if way == "inferencer":
        DetInferencer(config, checkpoint, "cpu", show_progress=False)(file)
    elif way == "ensemble":
        member = dict(config=config, checkpoint=checkpoint)
        fusion = dict(type="WeightedBoxEnsemble", weights=dict(a=1, b=1))
        model = dict(type="EnsembleDetector", members=dict(a=member, b=member), fusion=fusion)
        loader = dict(dataset=dict(pipeline=[LOAD, PACK[1]]))
        inference_detector(
            load_detector(Config(dict(model=model, test_dataloader=loader)), None, "cpu"), file
        )
    else:
        model = {"load_detector": load_detector, "init_detector": init_detector}[way](
            config, checkpoint, device="cpu"
        )
        inference_detector(model, file)
        inference_detector(model, inputs[0].transpose(1, 2, 0))
    assert inputs
    assert_shown(inputs, chips["test"][:1] * len(inputs), chips["train"])


def test_the_parts_of_a_concatenation_under_a_mosaic_share_one_stretch(run, inputs, tmp_path):
    chips = write_part(tmp_path / "a", "train", 100, 500) + write_part(
        tmp_path / "b", "train", 900, 2000
    )
    steps = [dict(type="RandomChoice", transforms=[[LOAD]]), PACK[0]]
    parts = [
        dataset(tmp_path / name, "all", bands=[3, 2, 1], pipeline=[], test_mode=False)
        for name in "ab"
    ]
    config = read_config(run[1], {"work_dir": str(tmp_path)})
    config.val_cfg = config.val_dataloader = config.val_evaluator = None
    del config.train_cfg["val_interval"]
    config.train_dataloader.batch_sampler = None
    config.train_dataloader.dataset = dict(
        type="MultiImageMixDataset",
        dataset=dict(type="ConcatDataset", datasets=parts),
        pipeline=[*steps, dict(type="Mosaic", prob=0), PACK[1]],
    )
    inputs.clear()
    [kind] = kinds_in(saved(runs.train(config))["meta"]["dataset_meta"])
    black, white = np.array(kind.limits)[:, ::-1, None, None]
    assert black.max() < 120 < 1950 < white.min()
    expected = (np.array(chips)[..., :3].transpose(0, 3, 1, 2) - black) * 255 / (white - black)
    np.testing.assert_allclose(np.array(inputs), expected.clip(0, 255), atol=0.51)


def test_the_loaders_own_options_still_hold(scenes):
    def image(**options):
        init_default_scope("mmdet")
        settings = dataset(scenes, "all", type="NWPUDataset", pipeline=[LOAD | options])
        return DATASETS.build(settings)[0]["img"]

    assert image(to_float32=True).dtype == np.float32
    assert image(color_type="grayscale").ndim == 2
    np.testing.assert_array_equal(image(), cv2.imread(str(scenes / "positive image set/001.jpg")))


def test_a_large_scene_of_four_bands_is_trained_in_windows_and_tested_by_tiles(
    run, inputs, tmp_path, capsys
):
    for part in RANGES:
        write_part(
            tmp_path, part, *RANGES[part], count=1, side=112, metres=1 if part == "test" else 0.5
        )
    config = read_config(run[1], {"work_dir": str(tmp_path / "work")})
    config.train_dataloader.dataset.update(bands="all", window=SIDE)
    for loader in (config.train_dataloader, config.val_dataloader, config.test_dataloader):
        loader.dataset.data_root = str(tmp_path)
    inputs.clear()
    checkpoint = str(runs.train(config))
    # Two windows, and validation's four tiles.
    assert [image.shape for image in inputs[:6]] == [(4, SIDE, SIDE)] * 6
    weights, meta = saved(checkpoint)["state_dict"], saved(checkpoint)["meta"]["dataset_meta"]
    assert weights["backbone.conv1.weight"][:, 3].any()
    assert (meta["window"], meta["gsd"]) == ((SIDE, SIDE), pytest.approx((0.5, 0.5), rel=1e-3))

    truth = tmp_path / "test/_annotations.coco.json"
    outputs = [str(tmp_path / name) for name in ("test.json", "detect.json")]
    inputs.clear()
    places = "--work-dir", str(tmp_path / "work"), "--show-dir", str(tmp_path / "shown")
    main(["test", checkpoint, *places, "--out", outputs[0]])
    # The truth and the detections, side by side.
    assert cv2.imread(str(tmp_path / "shown/test0_x0_y0.jpg")).shape == (112, 2 * 112, 3)
    # The test scene is enlarged twice, to 5 x 5 tiles.
    assert len(inputs) > 25
    model = ["--checkpoint", str(tmp_path / "work")]
    main(["detect", str(truth.parent), *model, "--truth", str(truth), "--out", outputs[1]])
    assert_same_results(*outputs)
    main(
        [
            "detect",
            str(truth.parent),
            *model,
            "--min-score",
            "0.01",
            "--out",
            str(tmp_path / "a.csv"),
        ]
    )
    rows = len((tmp_path / "a.csv").read_text().splitlines()) - 1
    assert capsys.readouterr().out.split()[-2:] == ["ship", f"{rows:,}"]
