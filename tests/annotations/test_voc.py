import pytest

from mmrsdet.annotations.voc import VOC
from mmrsdet.errors import InputError
from tests.annotations.layouts import classes_of, picture, voc, write

OBJECTS = {"a": "Solar_Panel", "b": "car", "c": "solar panel", "d": "船"}


@pytest.mark.parametrize(
    ("labels", "images"),
    [("Annotations", "JPEGImages"), ("labels", "images"), (".", "."), ("xml", "."), ("x", "x")],
)
def test_classes_come_from_the_labels_in_any_layout(tmp_path, labels, images):
    reading = VOC(voc(tmp_path, OBJECTS, labels, images)).read()
    assert reading.truth.classes == ["car", "Solar_Panel", "船"]
    assert reading.truth.label.tolist() == [1, 0, 1, 2]
    assert reading.truth.image_ids == list("abcd")
    assert all(reading.image_paths)


def test_each_split_has_the_classes_of_the_whole(tmp_path):
    voc(tmp_path, OBJECTS)
    picture(tmp_path / "SegmentationClass/a.png")
    for name, text in {"trainval": "a\nb\nc", "val": "c", "test": "d", "hard": "b"}.items():
        write(tmp_path / f"ImageSets/Main/{name}.txt", text)
    source = VOC(tmp_path)
    splits = ("train", "val", "test", "hard")
    assert [source.read(split).names for split in splits] == [["a", "b"], ["c"], ["d"], ["b"]]
    assert source.read("test").truth.label.tolist() == [2]


@pytest.mark.parametrize(
    ("labels", "images"), [("{}", "{}"), ("{}/labels", "{}/images"), ("labels", "images/{}")]
)
def test_folders_named_for_the_parts_are_the_split(tmp_path, labels, images):
    for part, objects in {"train": {"a": "car", "b": "bus"}, "valid": {"c": "car"}}.items():
        voc(tmp_path, objects, labels.format(part), images.format(part))
    source = VOC(tmp_path)
    assert (source.read("train").names, source.read("val").names) == (["a", "b"], ["c"])
    with pytest.raises(InputError, match="holds no labelled image"):
        source.read("test")


def test_an_image_outside_the_split_folders_is_refused(tmp_path):
    for folder in ("train", "test", "."):
        voc(tmp_path, {f"in_{folder}": "car"}, folder, folder)
    with pytest.raises(InputError, match="is split by folders"):
        VOC(tmp_path).read("train")


def test_gdal_sidecars_are_not_labels(tmp_path):
    write(voc(tmp_path, OBJECTS, ".", ".") / "a.jpg.aux.xml", "<PAMDataset/>")
    assert VOC(tmp_path).read().names == list("abcd")


def test_given_classes_set_the_order_and_refuse_others(tmp_path):
    voc(tmp_path, OBJECTS)
    reading = VOC(tmp_path, classes=["船", "solar-panel", "Car"]).read()
    assert classes_of(reading) == ["solar-panel", "Car", "solar-panel", "船"]
    with pytest.raises(InputError, match=r"d\.xml, line 4: unknown class"):
        VOC(tmp_path, classes=["car", "solar panel"]).read()


def test_different_files_of_one_name_are_refused(tmp_path):
    picture(voc(tmp_path, OBJECTS) / "JPEGImages/a.png")
    with pytest.raises(InputError, match="share a name"):
        VOC(tmp_path)


def test_an_unknown_split_lists_the_known_ones(tmp_path):
    with pytest.raises(InputError, match="no split 'tset'; give one of train, val"):
        VOC(voc(tmp_path, OBJECTS)).read("tset")
