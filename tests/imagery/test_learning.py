"""One stretch for a training set, and which other images it serves."""

import numpy as np
import pytest
import rasterio

from mmrsdet.errors import InputError
from mmrsdet.imagery.learning import learn_kinds
from mmrsdet.imagery.rendering import ImageKind, Rendering, kinds_as_meta, kinds_in, shared_kinds
from mmrsdet.imagery.whole import read_bgr, read_rgb
from mmrsdet.scenes.detector import Found
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.scenes.scene import detect_scene
from tests.scenes.painted import UTM, painted_detector, write_raster

RANDOM = np.random.default_rng(0)
LAND = RANDOM.integers(200, 1801, (60, 60, 3)).astype("uint16")
SEA = RANDOM.integers(180, 230, (60, 60, 3)).astype("uint16")


def write(folder, name, values, descriptions=None):
    path = write_raster(folder / f"{name}.tif", values, photometric="minisblack", **UTM)
    if descriptions:
        with rasterio.open(path, "r+") as raster:
            raster.descriptions = descriptions
    return str(path)


def trained_on(*files, **choices):
    """As a checkpoint gives it back."""
    return Rendering(kinds=kinds_in(kinds_as_meta(learn_kinds(files, Rendering(**choices)))))


def test_open_sea_stays_dark_and_a_cloud_white(tmp_path):
    rendering = trained_on(write(tmp_path, "land", LAND), sea := write(tmp_path, "sea", SEA))
    assert read_rgb(sea, rendering).max() < 10
    assert not read_rgb(write(tmp_path, "deep", SEA // 10), rendering).any()
    assert read_rgb(write(tmp_path, "cloud", SEA + 3800), rendering).min() == 255
    assert read_rgb(sea).max() == 255


def test_ships_set_the_stretch_although_nearly_all_is_sea(tmp_path):
    ship = SEA.copy()
    ship[:5, 10:20] = 1500
    files = [write(tmp_path, n, SEA if n % 4 else ship) for n in range(20)]
    assert read_rgb(files[1], trained_on(*files)).max() < 15


@pytest.mark.parametrize(
    "other", [LAND * 32, LAND / 1e4, (LAND // 8).astype("uint8"), LAND[..., 0]]
)
def test_an_image_of_another_kind_is_shown_by_itself(tmp_path, other):
    rendering = trained_on(write(tmp_path, "train", LAND))
    path = write(tmp_path, "other", other)
    np.testing.assert_array_equal(read_rgb(path, rendering), read_rgb(path))


def test_reflectance_is_not_taken_for_dark_counts(tmp_path):
    rendering = trained_on(write(tmp_path, "counts", LAND.astype("float32")))
    assert read_rgb(write(tmp_path, "a", (LAND / 1e4).astype("float32")), rendering).mean() > 100


def test_each_kind_of_a_mixed_set_has_its_own_limits(tmp_path):
    images = {"a": LAND, "b": (LAND / 1e4).astype("float32"), "c": (LAND // 8).astype("uint8")}
    files = [write(tmp_path, name, values) for name, values in images.items()]
    kinds = learn_kinds(files, Rendering())
    assert [kind.dtype for kind in kinds] == ["float32", "uint16"]
    np.testing.assert_allclose(kinds[1].limits, np.percentile(LAND, (1, 99), axis=(0, 1)))
    np.testing.assert_allclose(np.multiply(kinds[0].limits, 1e4), kinds[1].limits, rtol=1e-6)
    assert learn_kinds(files[2:], Rendering()) == ()


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_the_bands_of_training_need_not_be_given_again(tmp_path, dtype):
    four = (np.dstack([LAND, SEA[..., 0]]) // 8).astype(dtype)
    rendering = trained_on(
        path := write(tmp_path, "a", four), bands=(4, 3, 2), value_range=(0, 255)
    )
    np.testing.assert_array_equal(read_rgb(path, rendering), four[..., [3, 2, 1]])


def test_colours_are_followed_to_other_places_in_the_file(tmp_path):
    train = write(tmp_path, "a", np.dstack([LAND, SEA[..., 0]]), ["blue", "green", "red", "nir"])
    moved = np.dstack([SEA[..., 0], LAND[..., ::-1]])
    scene = write(tmp_path, "b", moved, ["nir", "red", "green", "blue"])
    unmarked = write(tmp_path, "c", np.dstack([LAND, SEA[..., 0]]))
    for path in (scene, unmarked):
        np.testing.assert_array_equal(read_rgb(path, trained_on(train)), read_rgb(train))


def test_a_scene_is_shown_as_chips_that_lost_their_band_names_were(tmp_path):
    chip, scene = write(tmp_path, "a", LAND), write(tmp_path, "b", LAND, ["blue", "green", "red"])
    np.testing.assert_array_equal(read_rgb(scene, trained_on(chip)), read_rgb(chip))


def test_one_band_keeps_the_stretch_whatever_bands_says(tmp_path):
    kinds = trained_on(write(tmp_path, "a", LAND[..., 0])).kinds
    assert read_rgb(write(tmp_path, "b", SEA[..., 0]), Rendering((3, 2, 1), kinds=kinds)).max() < 10


def test_members_of_an_ensemble_must_have_seen_much_the_same():
    def kind(white):
        return (ImageKind("uint16", 1, (1,), limits=((0,), (white,))),)

    assert shared_kinds({"a": kind(1000), "b": kind(1100), "eight bits": ()}) == kind(1000)
    with pytest.raises(InputError, match="'a' and 'b' were shown uint16 images differently"):
        shared_kinds({"a": kind(1000), "b": kind(4000)})


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"format_version": 2}, "newer"),
        ({"format_version": 1, "kinds": [3]}, "damaged"),
        (7, "damaged"),
    ],
)
def test_a_record_that_cannot_be_read_is_refused(stored, message):
    with pytest.raises(InputError, match=message):
        kinds_in({"pixels": stored})


@pytest.mark.parametrize("count", [4, 6])
def test_all_bands_are_shown_with_the_colours_first_at_any_scale(tmp_path, count):
    values = np.dstack([LAND, LAND[::-1]])[..., :count] // 8
    names = ["blue", "green", "red", "nir", "a", "b"][:count]
    rendering = trained_on(
        path := write(tmp_path, "a", values.astype("uint8"), names), every_band=True
    )
    expected = values[..., [2, 1, 0, *range(3, count)]]
    np.testing.assert_array_equal(read_rgb(path, rendering), expected)
    np.testing.assert_array_equal(read_bgr(path, rendering), values)
    seen = []
    detector = painted_detector(
        lambda p: seen.append(p) or Found.join([]), image_kinds=rendering.kinds
    )
    detect_scene(path, detector, SceneOptions(scale=3), preview=tmp_path / "a.png")
    np.testing.assert_allclose(seen[0][1::3, 1::3], expected[:43, :43], atol=1)
    assert seen[-1].shape == (45, 45, count)
    with pytest.raises(InputError, match="the model takes"):
        read_rgb(write(tmp_path, "three", LAND), rendering)


def test_infrared_that_gdal_calls_alpha_is_a_band_and_transparency_is_not(tmp_path):
    def kinds(name, fourth):
        values = np.dstack([LAND // 8, fourth]).astype("uint8")
        path = str(write_raster(tmp_path / name, values, photometric="rgb", alpha="yes"))
        return read_rgb(path, trained_on(path, every_band=True)), values

    np.testing.assert_array_equal(*kinds("nir.tif", (LAND[..., 0] - 200) // 8))
    assert kinds("alpha.tif", 255 * (LAND[..., 0] > 500))[0].shape == (60, 60, 3)


def test_all_bands_of_files_that_have_different_ones(tmp_path):
    files = write(tmp_path, "a", LAND), write(tmp_path, "b", np.dstack([LAND, SEA]))
    with pytest.raises(InputError, match=r"a\.tif has 3 and .*b\.tif has 6"):
        trained_on(*files, every_band=True)


def test_two_polarisations_are_shown_as_three_colours(tmp_path):
    path = write(tmp_path, "a", LAND[..., :2])
    expected = read_rgb(write(tmp_path, "b", LAND[..., [0, 1, 0]]))
    np.testing.assert_array_equal(read_rgb(path, trained_on(path, every_band=True)), expected)
