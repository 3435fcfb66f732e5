import pytest

from mmrsdet.annotations.coco_folder import COCO
from mmrsdet.errors import InputError
from tests.annotations.layouts import classes_of, coco, faults_of, picture


@pytest.mark.parametrize(
    ("json_file", "images", "written"),
    [
        ("annotations/instances_{}2017.json", "{}2017", "1.jpg"),
        ("{}/_annotations.coco.json", "{}", "1.jpg"),
        ("{}.json", "images/{}", "images\\{}\\1.jpg"),
        ("{}.json", "images/{}", "/another/machine/1.jpg"),
    ],
)
def test_each_part_finds_its_own_images_and_keeps_its_ids(tmp_path, json_file, images, written):
    for part, ids in {"train": {"car": 3, "Bus": 7}, "val": {"bus": 0}}.items():
        picture(tmp_path / images.format(part) / "1.jpg")
        coco(tmp_path / json_file.format(part), {written.format(part): list(ids)[-1]}, ids, 5)
    source = COCO(tmp_path)
    val = source.read("val")
    assert val.image_paths == [str(tmp_path / images.format("val") / "1.jpg")]
    assert (val.truth.classes, classes_of(val)) == (["car", "Bus"], ["Bus"])
    assert (val.truth.image_ids, val.truth.category_ids[1]) == ([5], 0)
    assert source.read("train").truth.category_ids == [3, 7]
    both = source.read("trainval").truth
    assert (len(set(both.image_ids)), both.image.tolist()) == (2, [0, 1])


def test_one_file_is_divided_by_the_protocol(tmp_path):
    objects = {f"{n}.png": ("car", "bus")[n % 2] for n in range(10)}
    for name in (*objects, "unlabelled.png"):
        picture(tmp_path / "images/default" / name)
    coco(tmp_path / "annotations/instances_default.json", objects, {"car": 1, "bus": 2})
    readings = [COCO(tmp_path).read(part) for part in ("train", "val", "test")]
    assert [len(reading.names) for reading in readings] == [6, 2, 2]
    for reading in readings:
        assert classes_of(reading) == [objects[f"{id_}.png"] for id_ in reading.truth.image_ids]
        assert faults_of(reading) == ["NO_LABELS"]


def test_boxes_are_repaired_and_crowds_kept(tmp_path):
    picture(tmp_path / "1.jpg", (30, 40))
    coco(tmp_path / "a.json", {"1.jpg": "car"}, {"car": 1}, iscrowd=1)
    truth = COCO(tmp_path).read().truth
    assert (truth.xywh.tolist(), truth.crowd.tolist()) == ([[10, 20, 20, 20]], [True])


def test_files_with_other_names_must_be_given(tmp_path):
    for name in "ab":
        picture(tmp_path / f"{name}.jpg")
        coco(tmp_path / f"{name}.json", {f"{name}.jpg": "car"}, {"car": 1})
    with pytest.raises(InputError, match=r"found: a\.json, b\.json"):
        COCO(tmp_path)
    source = COCO(tmp_path, annotations={"train": "a.json", "val": "b.json", "test": "b.json"})
    assert source.read("test").names == source.read("val").names == ["b.jpg"]


def test_a_missing_image_is_not_replaced_by_its_namesake(tmp_path):
    picture(tmp_path / "train/1.jpg")
    for part in ("train", "val"):
        coco(tmp_path / f"{part}.json", {"1.jpg": "car"}, {"car": 1})
    with pytest.raises(InputError, match=r"train/1\.jpg is listed in"):
        COCO(tmp_path)


def test_an_ambiguous_image_is_refused(tmp_path):
    picture(tmp_path / "rgb/1.jpg"), picture(tmp_path / "infrared/1.jpg")
    coco(tmp_path / "a.json", {"1.jpg": "car"}, {"car": 1})
    with pytest.raises(InputError, match="could be"):
        COCO(tmp_path)


def test_given_classes_may_omit_only_unused_categories(tmp_path):
    coco(tmp_path / "a.json", {"1.jpg": "car"}, {"everything": 0, "car": 1})
    assert COCO(tmp_path, classes=["Car"]).read().truth.category_ids == [1]
    with pytest.raises(InputError, match="unknown class 'car'"):
        COCO(tmp_path, classes=["everything"]).read()


def test_a_third_file_is_named_and_can_join_a_part(tmp_path):
    for name in ("train", "val", "extra"):
        picture(tmp_path / f"{name}/1.jpg")
        coco(tmp_path / f"{name}.json", {f"{name}/1.jpg": "car"}, {"car": 1})
    assert [each.file for each in COCO(tmp_path).read().findings] == [str(tmp_path / "extra.json")]
    both = COCO(tmp_path, annotations={"train": ["train.json", "extra.json"], "val": "val.json"})
    assert (both.read("train").names, both.read().findings) == (["extra/1.jpg", "train/1.jpg"], [])


@pytest.mark.parametrize("content", ["", '{"images": [{"id": 1', "{}"])
def test_a_damaged_part_is_not_passed_over(tmp_path, content):
    coco(tmp_path / "val.json", {"1.jpg": "car"}, {"car": 1})
    (tmp_path / "train.json").write_text(content)
    with pytest.raises(InputError, match=r"train\.json is not"):
        COCO(tmp_path)
