import pytest

from mmrsdet.annotations.rsod import RSOD
from mmrsdet.annotations.splits import PROTOCOLS
from tests.annotations.layouts import classes_of, dior, faults_of, picture, rsod, voc


def assert_duplicates_share_a_part(source, pairs):
    assert len(source.twins.groups) == pairs
    for part in ("train", "val", "test"):
        names = source.read(part).names
        assert all((a in names) == (b in names) for a, b in source.twins.groups)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_duplicates_share_a_part_and_every_part_has_every_class(tmp_path, protocol):
    rsod(tmp_path)
    for number in range(1, 9):
        picture(tmp_path / f"aircraft/JPEGImages/aircraft_{number}.jpg", seed=1 + number % 4)
    source = RSOD(tmp_path, protocol)
    assert_duplicates_share_a_part(source, 4)
    for part in ("train", "val", "test"):
        assert set(classes_of(source.read(part))) == set(RSOD.CLASSES)


def test_a_flat_mirror_gives_the_same_split_and_ids(tmp_path):
    dior(tmp_path / "a/DIOR")
    rsod(tmp_path / "a/rsod/RSOD")
    voc(tmp_path / "b", {f"{name}_{n}": name.upper() for name in RSOD.CLASSES for n in range(1, 9)})
    download, mirror = (RSOD(tmp_path / name).read("test").truth for name in "ab")
    assert download.fingerprint == mirror.fingerprint
    assert RSOD(tmp_path / "b").image_ids["oiltank_7"] == 200007


def test_unlabelled_playgrounds_are_reported(tmp_path):
    picture(rsod(tmp_path, 1) / "playground/JPEGImages/playground_9.jpg")
    reading = RSOD(tmp_path).read()
    assert (len(reading.names), faults_of(reading)) == (4, ["NO_LABELS"])


def test_a_split_that_could_not_see_every_duplicate_says_so(tmp_path):
    (rsod(tmp_path) / "aircraft/JPEGImages/aircraft_1.jpg").unlink()
    assert RSOD(tmp_path).read("test").truth.split == "60-20-20 with images missing/test"


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_real_duplicates(real_data, protocol):
    source = RSOD(real_data / "rsod", protocol)
    assert ["aircraft_1008", "aircraft_218"] in source.twins.groups
    assert_duplicates_share_a_part(source, len(source.twins.groups))
