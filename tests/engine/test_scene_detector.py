import pytest
from mmengine.config import Config

from mmrsdet.engine.inference import load_detector
from mmrsdet.engine.scene_detector import detect, tile_detector
from mmrsdet.errors import InputError
from mmrsdet.scenes.scene import detect_scene
from tests.scenes.painted import UTM, assert_same_boxes, paint, write_raster
from tests.scenes.painted_model import write_model

BOXES = [(10, 20, 30, 50), (170, 90, 230, 140)]


@pytest.fixture
def scene(tmp_path):
    return write_raster(tmp_path / "scene.tif", paint((400, 200), BOXES, [0, 2]), **UTM)


def test_red_reaches_the_model_as_red(tmp_path, scene):
    [result] = detect(scene, *write_model(tmp_path), tmp_path / "out.gpkg").scenes
    by_class = dict(zip(result.found.labels, result.found.boxes, strict=True))
    assert_same_boxes(by_class[result.classes.index("red")], BOXES[0])
    assert_same_boxes(by_class[result.classes.index("blue")], BOXES[1])


@pytest.mark.parametrize(
    ("image_size", "tile", "scale"),
    [
        (None, (192, 128), 1),
        ((384, 250), (192, 128), 0.5),
        ((256, 256), (128, 128), 0.5),
        ((64, 80), (160, 128), 2),
    ],
)
def test_scenes_are_resized_as_the_training_images_were(tmp_path, scene, image_size, tile, scale):
    detector = tile_detector(load_detector(*write_model(tmp_path, image_size=image_size), "cpu"))
    assert (detector.tile, detector.scale) == (tile, scale)
    assert_same_boxes(detect_scene(scene, detector).found.boxes, BOXES)


def test_a_larger_tile_is_not_shrunk(tmp_path, scene):
    model = load_detector(*write_model(tmp_path), "cpu")
    detect_scene(scene, tile_detector(model, (512, 512)))
    assert model.shapes_seen == [(200, 400)]


def test_a_model_of_fixed_size_gets_padded_tiles_not_stretched_ones(tmp_path, scene):
    squeeze = dict(type="Resize", scale=(150, 150), keep_ratio=False)
    model = load_detector(*write_model(tmp_path, squeeze, image_size=(300, 300)), "cpu")
    assert_same_boxes(detect_scene(scene, tile_detector(model)).found.boxes, BOXES)
    with pytest.raises(InputError, match="300 by 300 only"):
        tile_detector(model, (512, 512))


def test_the_fingerprint_follows_the_weights(tmp_path):
    first, again, other = (
        tile_detector(load_detector(*write_model(tmp_path, score=score), "cpu")).fingerprint
        for score in (0.9, 0.9, 0.8)
    )
    assert first == again != other


def test_an_ensemble_needs_only_its_config(tmp_path, scene):
    config, checkpoint = write_model(tmp_path, image_size=(384, 256))
    member = dict(config=str(config), checkpoint=str(checkpoint))
    model = dict(
        type="EnsembleDetector",
        members=dict(a=member, b=member),
        fusion=dict(type="WeightedBoxEnsemble", weights=dict(a=0.5, b=0.5)),
    )
    pipeline = [dict(type="LoadImageFromFile"), dict(type="PackDetInputs")]
    ensemble = Config(dict(model=model, test_dataloader=dict(dataset=dict(pipeline=pipeline))))
    [result] = detect(scene, ensemble, None, tmp_path / "out.gpkg").scenes
    assert_same_boxes(result.found.boxes, BOXES)
