"""Oriented boxes around a network, for which a finder of painted ships stands in."""

import json

import cv2
import numpy as np
import pytest
from mmengine.config import Config

import mmrsdet.plugin  # noqa: F401

# isort: split
from mmdet.apis import inference_detector
from mmdet.registry import DATASETS
from mmengine.registry import init_default_scope

from mmrsdet.annotations.dota_text import read_task1
from mmrsdet.cli import main
from mmrsdet.drawing import class_colours
from mmrsdet.engine import runs
from mmrsdet.engine.config import read_config
from mmrsdet.engine.inference import load_detector
from mmrsdet.geometry import Oriented
from mmrsdet.models.instances import to_shapes
from mmrsdet.models.oriented.boxes import OrientedBoxes
from tests.scenes.painted import CLASSES, paint_turned
from tests.scenes.painted_model import write_model
from tests.scenes.test_oriented_scenes import FLEET, fleet_scene, write_labels

SIZE = 420, 300
# The angles lie on both sides of the wrap, and one box is nearly square.
SHIPS = Oriented(
    [
        [60, 70, 90, 20, 1.55],
        [130, 80, 90, 20, -1.55],
        [250, 150, 100, 24, 0.7],
        [90, 220, 42, 40, 0.4],
    ]
)
RESIZE = dict(type="Resize", scale_factor=1.5)
LOAD, ANNOTATE, PACK = (
    dict(type=name) for name in ("LoadImageFromFile", "LoadAnnotations", "PackDetInputs")
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oriented")
    (folder / "data").mkdir()
    cv2.imwrite(str(folder / "data/P1.png"), paint_turned(SIZE, SHIPS.outlines)[..., ::-1])
    labels = dict(
        images=[dict(id=1, file_name="P1.png", width=SIZE[0], height=SIZE[1])],
        annotations=[dict(image_id=1, category_id=0, obb=box) for box in SHIPS.numbers.tolist()],
        categories=[dict(id=n, name=name) for n, name in enumerate(CLASSES)],
    )
    (folder / "data/labels.json").write_text(json.dumps(labels))
    config = Config.fromfile(write_model(folder, model="TurnedModel")[0])
    config.update(default_scope="mmdet", work_dir=str(folder / "work"), test_cfg={})
    config.update(
        test_evaluator=dict(type="GIoUMetric"), visualizer=dict(type="DetLocalVisualizer")
    )
    config.test_dataloader.update(
        dataset=dataset(folder, test_mode=True, pipeline=[LOAD, RESIZE, ANNOTATE, PACK]),
        sampler=dict(type="DefaultSampler", shuffle=False),
        batch_size=1,
    )
    config.dump(folder / "painted.py")
    return folder


def dataset(folder, **settings):
    return dict(
        type="FolderDataset", data_root=str(folder / "data"), split="all", oriented=True, **settings
    )


def assert_ships(found):
    assert len(found) == len(SHIPS)
    assert min(found.iou(SHIPS[n]).max() for n in range(len(SHIPS))) > 0.9


@pytest.mark.parametrize(
    "options",
    [{}, {"model.test_cfg": {"views": 8}}, {"test_dataloader.dataset.window": 160}],
    ids=["whole", "views", "tiles"],
)
def test_testing_scores_and_writes_oriented_boxes(folder, tmp_path, options):
    options = options | {"test_evaluator.outfile": str(tmp_path / "results.json")}
    metrics = runs.test(read_config(folder / "painted.py", options), folder / "painted.pth")
    assert metrics["iou/AP75"] == metrics["giou/AP75"] == 1
    results = json.loads((tmp_path / "results.json").read_text())
    assert_ships(Oriented([result["obb"] for result in results]))


def test_the_command_draws_them_and_writes_task1_files(folder, tmp_path):
    outputs = ["--show-dir", str(tmp_path), "--out", str(tmp_path / "task1.zip")]
    assert not main(["test", str(folder / "painted.py"), str(folder / "painted.pth"), *outputs])
    assert_ships(read_task1(tmp_path / "task1.zip").oriented)
    picture = cv2.imread(str(tmp_path / "P1.png"))[..., ::-1]
    # The truth is on the left and the detections on the right.
    for x, y in SHIPS[2].outlines[0].astype(int):
        for left in (0, SIZE[0]):
            near = picture[y - 3 : y + 4, left + x - 3 : left + x + 4]
            assert (near == class_colours([0])[0]).all(axis=2).any()


def test_an_ensemble_undoes_its_own_resizing(folder):
    member = dict(config=str(folder / "painted.py"), checkpoint=str(folder / "painted.pth"))
    fusion = dict(type="WeightedBoxEnsemble", weights=dict(a=1, b=1))
    config = read_config(folder / "painted.py")
    config.model = dict(type="EnsembleDetector", members=dict(a=member, b=member), fusion=fusion)
    sample = inference_detector(load_detector(config, None, "cpu"), str(folder / "data/P1.png"))
    assert_ships(to_shapes(sample.pred_instances.bboxes))


def test_training_windows_have_their_part_of_each_ship(folder):
    init_default_scope("mmdet")
    windows = DATASETS.build(dataset(folder, window=96, pipeline=[LOAD, ANNOTATE, PACK]))
    np.random.seed(0)
    for number in range(4 * len(windows)):
        packed = windows[number % len(windows)]
        sample, shown = packed["data_samples"], packed["inputs"][2].numpy() > 140
        assert isinstance(sample.gt_instances.bboxes, OrientedBoxes)
        boxes = OrientedBoxes.cat([sample.gt_instances.bboxes, sample.ignored_instances.bboxes])
        assert boxes.shapes.area_within([0, 0, 96, 96]).sum() == pytest.approx(shown.sum(), abs=25)


def test_a_ship_is_a_rectangle_on_the_ground_where_pixels_are_not_square(tmp_path):
    scene, outlines = fleet_scene(tmp_path, "degrees")
    write_labels(tmp_path / "ships.gpkg", outlines, "EPSG:4326")
    init_default_scope("mmdet")
    settings = dataset(tmp_path, window=1024, pipeline=[LOAD, ANNOTATE, PACK])
    ships = DATASETS.build(settings | {"data_root": str(scene.parent)})
    metres = ships[0]["data_samples"].gt_instances.bboxes.numpy()[:, 2:4] * ships.metainfo["gsd"]
    np.testing.assert_allclose(metres, FLEET[:, 2:4], atol=0.1)
