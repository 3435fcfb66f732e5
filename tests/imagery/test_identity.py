import os
import shutil

import numpy as np
import pytest
from PIL import Image

from mmrsdet.errors import InputError
from mmrsdet.imagery.identity import (
    Picture,
    Seen,
    cache,
    digest_of_files,
    files,
    find_twins,
    identify,
    lookalikes,
    sketch,
    twin_groups,
)
from tests.annotations.layouts import ground, picture, raster, write


def same(first, second):
    return bool(find_twins(identify([first]), identify([second])))


def saved(path, pixels, **options):
    Image.fromarray(np.asarray(pixels, np.uint8)).save(path, **options)
    return path


COPIES = {
    "same.png": lambda image: image,
    "again.jpg": lambda image: image,
    "small.jpg": lambda image: image.resize((150, 100)),
    "stretched.webp": lambda image: image.resize((640, 640)),
    "darker.png": lambda image: image.point(lambda value: value // 2),
    **{f"{turn.name}.jpg": lambda image, t=turn: image.transpose(t) for turn in Image.Transpose},
}


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_is_the_same_picture(tmp_path, name):
    original = saved(tmp_path / "a.png", ground(0))
    COPIES[name](Image.open(original)).save(tmp_path / name)
    assert same(tmp_path / name, original)
    assert not same(tmp_path / name, saved(tmp_path / "b.png", ground(1)))


def test_a_deep_copy_is_the_same_picture(tmp_path):
    deep = raster(tmp_path / "a.tif", ground(0).astype(np.uint16) * 8)
    assert same(deep, saved(tmp_path / "a.jpg", ground(0)))


@pytest.mark.parametrize("noise", [2, 10])
def test_two_seas_differ_despite_a_white_row_and_a_ship_in_one_place(tmp_path, noise):
    seas = np.random.default_rng(0).normal(40, noise, (2, 300, 400))
    seas[:, -1] = seas[:, 140:160, 170:230] = 255
    assert not same(saved(tmp_path / "a.png", seas[0]), saved(tmp_path / "b.png", seas[1]))


def test_frames_of_a_moving_camera_differ(tmp_path):
    frames = [saved(tmp_path / f"{x}.png", ground(0)[:, x : x + 250]) for x in (0, 10, 20)]
    assert twin_groups(identify(frames)) == []


def test_blank_images_are_grouped_but_cannot_be_learnt(tmp_path):
    blanks = [saved(tmp_path / f"{n}.png", np.zeros((64, 64))) for n in range(2)]
    assert twin_groups(identify(blanks)) == [[0, 1]]
    assert not same(*blanks)


def test_roboflow_copies_go_by_their_source(tmp_path):
    names = [f"{source}_png.rf.{n:032x}.jpg" for n, source in enumerate("aba")]
    assert twin_groups(identify([picture(tmp_path / name) for name in names])) == [[0, 2]]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (("EPSG:32633", 500_000, 0, 1), ("EPSG:32633", 500_200, 0, 1), True),
        (("EPSG:32633", 500_000, 0, 1), ("EPSG:32633", 500_299, 0, 1), False),
        (("EPSG:32633", 500_000, 0, 1), ("EPSG:32634", 500_000, 0, 1), False),
        (("EPSG:32633", 500_000, 0, 1), ("EPSG:4326", 15.001, 0, 1e-5), True),
        (("EPSG:4326", 179.9, 0, 1e-3), ("EPSG:4326", -179.95, 0, 1e-3), True),
    ],
)
def test_images_that_share_ground(tmp_path, first, second, expected):
    one, other = (
        raster(tmp_path / f"{n}.tif", ground(n), *place) for n, place in enumerate((first, second))
    )
    assert same(one, other) == same(other, one) == expected


def test_a_block_stands_for_its_own_ground_only(tmp_path):
    scene = raster(tmp_path / "a.tif", ground(0))
    left, right = (0, 0, 150, 200), (150, 0, 300, 200)
    seen = Seen([identify([scene], [left])[0].as_text()])
    assert seen.among([scene] * 3, regions=[left, right, None]) == [True, False, True]
    outlines = np.array([[[x, 50]] * 4 for x in (140, 160)], float)
    assert seen.on_ground(scene, outlines).tolist() == [True, False]


def test_seen_needs_no_file(tmp_path):
    original = saved(tmp_path / "a.png", ground(0))
    seen = Seen([identify([original])[0].as_text()]) | Seen(file_names=["fit.jpg"])
    original.unlink()
    others = [saved(tmp_path / f"{n}.jpg", ground(n)) for n in range(2)]
    assert seen.among([*others, original, "C:\\fit.jpg"]) == [True, False, False, True]


@pytest.mark.parametrize("text", ["", "1:", "1:kcQA!", "2:kcQBYQ==", "1:ksQBYcQBYQ==", None])
def test_a_damaged_record_is_one_message(text):
    with pytest.raises(InputError, match="is damaged"):
        Picture.from_text(text)


def test_the_stored_form_stays_as_it_is():
    grey = (np.arange(32 * 32).reshape(32, 32) ** 2 % 251).astype(np.uint8)
    stored = Picture(b"d", sketch.draw(grey), "a", (1.0,) * 8)
    assert stored.as_text()[:40] == "1:lMQBZMUBiD09ksLFHD1QsxyS2S65MclTHJmZMd"
    assert Picture.from_text(stored.as_text()) == stored


def test_the_search_by_buckets_finds_what_comparing_all_pairs_does(monkeypatch):
    random = np.random.default_rng(0)
    greys = random.normal(128, 20, (300, 32, 32))
    greys[:40] = np.rot90(greys[-40:], axes=(1, 2)) + random.normal(0, 6, (40, 32, 32))
    greys[100:200] = greys[100] + random.normal(0, 2, (100, 32, 32))
    pictures = [Picture(g.tobytes(), sketch.draw(g)) for g in greys.astype(np.uint8)]
    expected = [*([n, n + 260] for n in range(40)), list(range(100, 200))]
    assert twin_groups(pictures) == expected
    monkeypatch.setattr(lookalikes, "_BUCKET", 32)
    monkeypatch.setattr(lookalikes, "_ROUNDS", 30)
    assert twin_groups(pictures) == expected


@pytest.fixture
def reads(tmp_path, monkeypatch):
    """The files that have been decoded, with a cache that does not wait for them to settle."""
    monkeypatch.setenv("MMRSDET_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "SETTLING_SECONDS", -1)
    read, done = files._read, []
    monkeypatch.setattr(files, "_read", lambda file, side: done.append(file) or read(file, side))
    return done


def test_a_file_is_decoded_once_until_it_changes(tmp_path, reads):
    file = saved(tmp_path / "a.bmp", ground(0))
    first, state = identify([file]), file.stat()
    assert (identify([file]), len(reads)) == (first, 1)
    while file.stat().st_ctime_ns == state.st_ctime_ns:
        saved(file, ground(1))
        os.utime(file, ns=(state.st_atime_ns, state.st_mtime_ns))
    assert identify([file]) != first
    write(tmp_path / "a.bpw", "1\n0\n0\n-1\n5\n5\n")
    identify([file])
    assert len(reads) == 3


def test_a_file_that_was_just_written_is_not_cached(tmp_path, reads, monkeypatch):
    monkeypatch.setattr(cache, "SETTLING_SECONDS", 60)
    file = picture(tmp_path / "a.png")
    assert (identify([file]) == identify([file]), len(reads)) == (True, 2)


def test_an_unwritable_or_damaged_cache_costs_only_time(tmp_path, reads):
    file = picture(tmp_path / "a.png")
    write(tmp_path / "cache", "a file, where the folder should be")
    expected = identify([file])
    (tmp_path / "cache").unlink()
    assert identify([file]) == expected
    write(next((tmp_path / "cache").iterdir()), b"damaged" * 1000)
    assert identify([file]) == identify([file]) == expected
    assert len(reads) == 3


def test_the_digest_follows_one_pixel_and_not_the_path(tmp_path):
    pixels = ground(0)
    digest = digest_of_files([saved(tmp_path / "a.png", pixels)])
    assert digest_of_files([shutil.copy(tmp_path / "a.png", tmp_path / "b.png")]) == digest
    pixels[0, 0] ^= 1
    assert digest_of_files([saved(tmp_path / "a.png", pixels)]) != digest


def test_real_twins_and_near_misses(real_data):
    numbers = (11, 226, 246, 1011, 1027, 44, 132, 1129, 1132)
    found = [next(real_data.glob(f"ssdd/*/*/JPEGImages/{n:06}.jpg")) for n in numbers]
    numbers = (73, 286, 299, 307, 293, 303, 285, 321, 288, 297)
    found += [next(real_data.glob(f"nwpu_vhr10/*/positive*/{n:03}.jpg")) for n in numbers]
    assert twin_groups(identify(found)) == [[0, 1], *([n, n + 1] for n in range(9, 19, 2))]
