import cv2
import numpy as np
import pytest
from PIL import Image

from mmrsdet.annotations.voc import VOC
from mmrsdet.errors import InputError
from tests.annotations.layouts import faults_of, picture, voc, voc_object, voc_xml, write

BOX = (5, 5, 20, 20)


def read(tmp_path, *boxes, size=(96, 64)):
    write(tmp_path / "a.xml", voc_xml(*(voc_object("car", box) for box in boxes), size=size))
    return VOC(tmp_path).read()


def test_boxes_are_clipped_and_those_with_no_area_dropped(tmp_path):
    picture(tmp_path / "a.jpg")
    reading = read(
        tmp_path, (0, 0, 96, 64), (-9, 5, 200, 70), (5, 5, 5, 9), (9, 9, 5, 5), (96, 1, 120, 9)
    )
    assert reading.truth.corners.tolist() == [[0, 0, 96, 64], [0, 5, 96, 64]]
    assert reading.truth.area.tolist() == [96 * 64, 96 * 59]
    assert faults_of(reading) == ["CLIPPED", "NO_AREA", "NO_AREA", "NO_AREA"]


@pytest.mark.parametrize("suffix", ["jpg", "PNG", "tif", "bmp", "webp"])
def test_the_real_size_wins(tmp_path, suffix):
    picture(tmp_path / f"a.{suffix}")
    reading = read(tmp_path, (1, 1, 90, 90), size=(50, 500))
    assert reading.truth.image_sizes.tolist() == [[96, 64]]
    assert reading.truth.corners.tolist() == [[1, 1, 90, 64]]
    assert faults_of(reading) == ["CLIPPED", "WRONG_SIZE"]


@pytest.mark.parametrize(
    ("size", "boxes"),
    [((960, 640), [(500, 9, 600, 90)]), ((64, 96), [(9, 70, 30, 90)]), ((48, 32), [BOX] * 30)],
    ids=["shrunk", "turned", "enlarged"],
)
def test_images_that_were_changed_after_labelling_are_refused(tmp_path, size, boxes):
    picture(tmp_path / "a.jpg")
    with pytest.raises(InputError, match=r"a\.xml has boxes for an image of .* a\.jpg is 96 x 64"):
        read(tmp_path, *boxes, size=size)


def test_a_declared_size_that_the_boxes_do_not_follow_is_only_reported(tmp_path):
    picture(tmp_path / "a.jpg")
    reading = read(tmp_path, *[BOX] * 30, (70, 40, 90, 60), size=(48, 32))
    assert (len(reading.truth), faults_of(reading)) == (31, ["WRONG_SIZE"])


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_the_size_follows_exif_as_opencv_does(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    file = picture(tmp_path / f"a.{suffix}", exif=exif)
    height, width = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR).shape[:2]
    assert read(tmp_path, (1, 1, 9, 9)).truth.image_sizes.tolist() == [[width, height]]


@pytest.mark.parametrize(("size", "right"), [((50, 50), 50), ((0, 0), 90)])
def test_without_its_image_a_box_is_clipped_to_any_declared_size(tmp_path, size, right):
    reading = read(tmp_path, (1, 1, 90, 9), size=size)
    assert reading.truth.corners.tolist() == [[1, 1, right, 9]]
    assert "NO_IMAGE" in faults_of(reading)


def test_an_image_with_no_label_file_is_left_out_but_an_empty_file_is_background(tmp_path):
    voc(tmp_path, {"a": "car", "b": "car"})
    write(tmp_path / "Annotations/b.xml", voc_xml())
    picture(tmp_path / "JPEGImages/c.jpg")
    reading = VOC(tmp_path).read()
    assert (reading.names, len(reading.truth), faults_of(reading)) == (["a", "b"], 1, ["NO_LABELS"])


def test_an_unreadable_image_is_an_error(tmp_path):
    write(tmp_path / "a.jpg", "<html>Not found</html>")
    with pytest.raises(InputError, match=r"a\.jpg: cannot be read as an image"):
        read(tmp_path, (1, 1, 9, 9))
