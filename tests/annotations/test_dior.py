import tarfile

import pytest

from mmrsdet.annotations.dior import DIOR
from mmrsdet.annotations.findings import Fault
from tests.annotations.layouts import (
    DIAMOND,
    DIOR_R,
    classes_of,
    cornered,
    dior,
    rsod,
    voc,
    voc_xml,
    write,
)

ORIENTED = voc_xml(cornered("ship", DIAMOND, "robndbox", DIOR_R))


@pytest.mark.parametrize(
    ("labels", "images"),
    [
        ("Annotations/Horizontal Bounding Boxes", "JPEGImages-{}"),
        ("Annotations/Annotations/Horizontal_Bounding_Boxes", "JPEGImages-{0}/JPEGImages-{0}"),
        ("Horizontal Bounding Boxes", "images/{}"),
        ("Annotations", "JPEGImages"),
    ],
)
def test_layouts_beside_other_data(tmp_path, labels, images):
    dior(tmp_path / "download/DIOR", labels, images)
    write(tmp_path / "download/DIOR/Annotations/Oriented Bounding Boxes/00001.xml", ORIENTED)
    rsod(tmp_path / "RSOD", 1), voc(tmp_path / "VOC", {"2007_1": "dog"})
    source = DIOR(tmp_path)
    reading = source.read("trainval")
    assert classes_of(reading) == ["golf field", "ship", "expressway service area"]
    assert all((tmp_path / file).is_file() for file in reading.truth.image_files)
    assert reading.truth.split == "official/trainval"
    assert source.read("train").truth.image_ids == [1, 5862]
    assert source.read("test").truth.image_ids == [11726, 23463]


@pytest.mark.parametrize(
    "name", ["Expressway-toll-station", "expressway_toll_station", "ExpresswayTollStation"]
)
def test_spellings_of_a_class(tmp_path, name):
    assert DIOR(voc(tmp_path, {"00001": name})).read().truth.label.tolist() == [8]


@pytest.mark.parametrize("folder", ["ImageSets/Main", "Main", "ImageSets"])
def test_lists_that_differ_from_the_official_ones_are_followed_and_named(tmp_path, folder):
    write(dior(tmp_path) / folder / "train.txt", "11726\n00001\n")
    write(tmp_path / folder / "test.txt", "00001\n00002\n")
    reading = DIOR(tmp_path).read("test")
    assert (reading.truth.split, reading.names) == ("unofficial lists/test", ["00001"])
    assert [(each.fault, each.file) for each in reading.findings] == [(Fault.ABSENT, "00002")]
    train = DIOR(tmp_path).read("train")
    assert (train.names, [each.file for each in train.findings]) == (["11726"], ["00001"])


def test_each_kind_of_box_comes_from_its_own_folder(tmp_path):
    write(tmp_path / "Annotations/Oriented Bounding Boxes/00001.xml", ORIENTED)
    assert DIOR(tmp_path).has_oriented_boxes
    assert DIOR(tmp_path).read().truth.corners.tolist() == [[20, 10, 70, 50]]
    dior(tmp_path)
    assert not DIOR(tmp_path).has_oriented_boxes
    assert DIOR(tmp_path).read().truth.corners[0].tolist() == [10, 20, 40, 50]
    truth = DIOR(tmp_path, oriented=True).read("train").truth
    assert (truth.split, truth.shapes.numbers.tolist()) == ("official/train", [list(DIAMOND)])


def test_the_real_set(real_data, tmp_path):
    with tarfile.open(real_data / "dior/DIOR.tar.xz") as archive:
        # Not extractall, whose checks and dates take longer than reading the labels does.
        for member in filter(tarfile.TarInfo.isfile, archive):
            write(tmp_path / member.name, archive.extractfile(member).read())
    source = DIOR(tmp_path)
    reading = source.read()
    assert (len(reading.names), len(reading.truth)) == (23463, 192465)
    dropped = [each.file[-9:-4] for each in reading.findings if each.fault is Fault.NO_AREA]
    assert dropped == ["04137", "06256", "07007", "08325", "15504", "15906", "16734"]
    test = source.read("test")
    assert (test.truth.split, len(test.names)) == ("official/test", 11738)
