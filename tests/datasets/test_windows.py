"""Windows of large images: their boxes are checked against the rectangles in their own pixels."""

import numpy as np
import pytest
import rasterio
import shapely
from mmengine.registry import init_default_scope

from mmrsdet.datasets.loading import ImageDataset
from mmrsdet.errors import InputError
from tests.scenes.painted import UTM, assert_same_boxes, find_painted, paint, write_raster

LOAD = dict(type="LoadImageFromFile")
BOXES = [(20, 30, 50, 44), (60, 20, 80, 60), (410, 300, 440, 330), (575, 380, 600, 400)]


class Listed(ImageDataset):
    def __init__(self, records, pipeline=(LOAD,), **settings):
        init_default_scope("mmdet")
        self.records = records
        super().__init__(pipeline=list(pipeline), serialize_data=False, **settings)

    def load_data_list(self):
        self._metainfo["image_size"] = (1, 1)
        return self.records


def record(path, size, boxes, **more):
    instances = [dict(bbox=list(box), bbox_label=0, ignore_flag=0) for box in boxes]
    facts = dict(img_id=0, img_path=str(path), width=size[0], height=size[1])
    return facts | dict(instances=instances, **more)


def scene(path, boxes=BOXES, size=(600, 400), driver="GTiff", **profile):
    return record(write_raster(path, paint(size, boxes), driver, **profile), size, boxes)


def draw(dataset, epochs=10):
    np.random.seed(0)
    return [dataset[index] for _ in range(epochs) for index in range(len(dataset))]


def assert_boxes_fit_pixels(sample, tolerance=1e-6):
    boxes = np.reshape([each["bbox"] for each in sample["instances"]], (-1, 4))
    boxes = boxes[(boxes[:, 2:] - boxes[:, :2] > 2 * tolerance).all(axis=1)]
    painted = find_painted(sample["img"][..., ::-1]).boxes
    if tolerance < 1 or len(painted) == len(boxes):
        assert_same_boxes(painted, boxes, tolerance)


@pytest.mark.parametrize("driver", ["GTiff", "PNG"])
def test_windows_show_every_object_in_its_place_and_some_background(tmp_path, driver):
    dataset = Listed([scene(tmp_path / "a", driver=driver)], window=(128, 96))
    # Three cells have objects.
    assert len(dataset) == 3 + 1
    assert dataset.metainfo["image_size"] == dataset.metainfo["window"] == (128, 96)
    assert {dataset.get_data_info(n)["width"] for n in range(4)} == {128}
    samples, whole = draw(dataset), set()
    for number, sample in enumerate(samples):
        assert sample["img"].shape == (96, 128, 3)
        assert_boxes_fit_pixels(sample)
        sides = {tuple(np.subtract(b["bbox"][2:], b["bbox"][:2])) for b in sample["instances"]}
        assert number % 4 == 3 or sides & {(30, 14), (20, 40), (30, 30), (25, 20)}
        whole |= sides
    assert whole >= {(30, 14), (20, 40), (30, 30), (25, 20)}
    assert sum(not sample["instances"] for sample in samples) >= 7
    assert len({str(sample["instances"]) for sample in samples}) > 15


def test_a_sliver_of_an_object_is_no_target(tmp_path):
    boxes = [(x, y, x + 20, y + 20) for x in range(0, 600, 30) for y in range(0, 390, 30)]
    dataset = Listed([scene(tmp_path / "a.tif", boxes)], window=100)
    instances = [each for sample in draw(dataset, 1) for each in sample["instances"]]
    areas = [np.prod(np.subtract(each["bbox"][2:], each["bbox"][:2])) for each in instances]
    assert [each["ignore_flag"] for each in instances] == [area < 200 for area in areas]
    assert min(areas) < 200


def test_no_window_leaves_its_block_and_unlabelled_ground_is_never_shown(tmp_path):
    image = paint((600, 400), [(330, 130, 350, 150)])
    # Green outside the block, and blue objects on the ground that nobody labelled.
    image[:100, :, 1] = image[:, :300, 1] = image[350:, :, 1] = 250
    image[200:, 501:, 2] = image[301:350, 300:, 2] = 250
    labelled = shapely.box(0, 0, 200, 200) | shapely.box(0, 0, 300, 100)
    block = dict(region=(300, 100, 600, 350), labelled=labelled)
    path = write_raster(tmp_path / "a.tif", image)
    samples = draw(Listed([record(path, (300, 250), [(30, 30, 50, 50)], **block)], window=96), 40)
    for sample in samples:
        assert_boxes_fit_pixels(sample)
    assert any(not sample["img"].all() for sample in samples)


def test_scenes_of_several_resolutions_are_brought_to_one(tmp_path):
    def at(name, factor, boxes):
        place = dict(UTM, transform=UTM["transform"] @ rasterio.Affine.scale(1 / factor))
        boxes = (np.array(boxes) * factor).astype(int).tolist()
        return scene(tmp_path / name, boxes, (int(400 * factor),) * 2, **place)

    squares = [(20, 20, 60, 60), (300, 320, 340, 360)]
    records = [
        at("a.tif", 1, squares),
        at("fine.tif", 2, squares[:1]),
        at("b.tif", 0.25, squares[1:]),
    ]
    resize = dict(type="Resize", scale=(400, 400), keep_ratio=True)
    for window in (128, "auto"):
        dataset = Listed(records, [LOAD, resize] if window == "auto" else [LOAD], window=window)
        assert dataset.metainfo["gsd"] == pytest.approx((0.5, 0.5), rel=1e-3)
        for sample in draw(dataset, 3):
            assert_boxes_fit_pixels(sample, tolerance=1.5)
            for each in sample["instances"]:
                assert np.subtract(each["bbox"][2:], each["bbox"][:2]).max() <= 40.01
        assert all(sample["instances"] for sample in draw(dataset, 1)[:3])
    assert "gsd" not in Listed(records, gsd=None).metainfo
    with pytest.raises(InputError, match=r"a\.tif has pixels of 0\.5 m, and the model's are 100"):
        Listed(records[:1], gsd=100)


@pytest.mark.parametrize(
    ("size", "side", "window"),
    [
        ((9396, 7320), 20, (1333, 800)),
        ((9396, 7320), 48, (2666, 1600)),
        # Large objects stay within reach, and the papers' images are never cut.
        ((4000, 3000), 200, None),
        ((1728, 1028), 8, None),
    ],
)
def test_unasked_only_images_that_would_lose_their_objects_are_cut(size, side, window):
    resize = dict(type="RandomResize", scale=[(1333, 480), (1333, 800)], keep_ratio=True)
    records = [record("absent.jpg", size, [(0, 0, side, side)])]
    assert Listed(records, [LOAD, resize]).metainfo.get("window") == window
    assert "window" not in Listed(records, [LOAD, resize], window=None).metainfo


def test_under_a_fixed_size_a_narrow_image_is_padded_and_not_enlarged(tmp_path):
    records = [scene(tmp_path / "a.tif", BOXES[:1], (600, 50))]
    steps = [LOAD, dict(type="Resize", scale=(128, 128), keep_ratio=False)]
    for sample in draw(Listed(records, steps, window=128), 1):
        assert_boxes_fit_pixels(sample)


def test_a_subset_has_the_windows_of_its_images(tmp_path):
    records = [scene(tmp_path / "a.tif"), scene(tmp_path / "b.tif", BOXES[:1], (100, 100))]
    dataset = Listed(records, window=128)
    assert (len(dataset), len(list(dataset.image_records()))) == (3 + 1 + 1, 2)
    dataset.get_subset_([1])
    assert [sample["img"].shape for sample in draw(dataset, 1)] == [(100, 100, 3)]


def test_a_loader_that_cannot_read_windows_is_refused(tmp_path):
    with pytest.raises(InputError, match="is read in windows"):
        Listed([scene(tmp_path / "a.tif")], [LOAD | dict(color_type="unchanged")], window=128)


@pytest.mark.parametrize(
    "settings",
    [dict(window=5), dict(window="big"), dict(gsd=-1), dict(bands="rgb"), dict(bands=[1, 2])],
)
def test_mistaken_settings(settings):
    with pytest.raises(InputError, match="takes"):
        Listed([], **settings)
