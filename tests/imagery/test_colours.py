import cv2
import numpy as np
import pytest
import rasterio
from PIL import ExifTags, Image
from rasterio.enums import ColorInterp

from mmrsdet.errors import InputError
from mmrsdet.imagery.colours import Colours
from mmrsdet.imagery.raster import open_raster
from mmrsdet.imagery.rendering import Rendering
from mmrsdet.imagery.resampled import Resampled
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.scenes.scene import detect_scene
from tests.scenes.painted import (
    UTM,
    assert_same_boxes,
    find_painted,
    paint,
    painted_detector,
    write_raster,
)

NOISE = np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8)
RAMP = np.tile(np.arange(1000, 2001), (4, 1))


def shown(path, window=None, scale=1.0, **options):
    with open_raster(path) as raster:
        image = Resampled(Colours(raster, Rendering(**options)), scale)
        patch = image.read(window or (0, 0, *image.size))
        return patch and patch.pixels


@pytest.mark.parametrize("driver", ["GTiff", "COG", "PNG"])
def test_8_bit_rgb_passes_unchanged(tmp_path, driver):
    path = write_raster(tmp_path / "scene", NOISE, driver)
    np.testing.assert_array_equal(shown(path), NOISE)
    np.testing.assert_array_equal(shown(path, (7, 9, 50, 60)), NOISE[9:60, 7:50])


def test_a_jpeg_is_decoded_as_in_training(tmp_path):
    path = tmp_path / "scene.jpg"
    cv2.imwrite(str(path), cv2.GaussianBlur(paint((120, 90), [(9, 9, 50, 50)]), (15, 15), 0))
    np.testing.assert_array_equal(shown(path), cv2.imread(str(path))[..., ::-1])


@pytest.mark.parametrize("dtype", ["uint16", "int16", "int32", "float32", "float64"])
def test_one_stretch_serves_every_window(tmp_path, dtype):
    path = write_raster(tmp_path / "scene.tif", RAMP.astype(dtype))
    whole = shown(path)
    # The 1st and 99th percentiles are 1010 and 1990.
    assert whole[0, [0, 10, 206, 990, 1000]].tolist() == [[v] * 3 for v in (0, 0, 51, 255, 255)]
    np.testing.assert_array_equal(shown(path, (300, 0, 400, 4)), whole[:, 300:400])


@pytest.mark.parametrize(
    ("dtype", "fill", "profile", "options"),
    [
        ("uint16", 65535, {"nodata": 65535}, {}),
        ("uint16", 0, {}, {}),
        ("int16", -9999, {}, {"nodata": -9999}),
        ("float32", np.nan, {}, {}),
        ("float32", np.finfo("float32").min, {"nodata": np.finfo("float32").min}, {}),
    ],
)
def test_nodata_is_black_and_left_out_of_the_stretch(tmp_path, dtype, fill, profile, options):
    values = np.vstack([RAMP, np.full((8, 1001), fill)]).astype(dtype)
    path = write_raster(tmp_path / "scene.tif", values, **profile)
    pixels = shown(path, **options)
    assert pixels[0, 206, 0] == 51
    assert not pixels[4:].any()
    assert shown(path, (0, 4, 100, 12), **options) is None


def test_a_given_range_replaces_the_percentiles(tmp_path):
    path = write_raster(tmp_path / "scene.tif", RAMP.astype("uint16"))
    assert shown(path, value_range=(0, 5000))[0, [0, 1000], 0].tolist() == [51, 102]


def test_rare_objects_on_an_even_background_survive_the_stretch(tmp_path):
    image = paint((300, 300), [(10, 10, 15, 15)]).astype("uint16") * 40
    scene = detect_scene(write_raster(tmp_path / "scene.tif", image), painted_detector())
    assert_same_boxes(scene.found.boxes, [(10, 10, 15, 15)])


def test_white_stays_white_when_it_is_also_the_nodata_value(tmp_path):
    image = NOISE.copy()
    image[:5, :5] = 255
    np.testing.assert_array_equal(shown(write_raster(tmp_path / "a.tif", image, nodata=255)), image)


@pytest.mark.parametrize("colours", [1, 3])
def test_transparent_pixels_are_black(tmp_path, colours):
    alpha = np.full((90, 120, 1), 255, np.uint8)
    alpha[:, 60:] = 0
    path = write_raster(tmp_path / "a.png", np.dstack([NOISE[..., :colours], alpha]), "PNG")
    np.testing.assert_array_equal(shown(path), NOISE[..., :colours] * (alpha > 0).repeat(3, 2))


def test_a_palette_is_looked_up(tmp_path):
    path = write_raster(tmp_path / "scene.tif", np.array([[0, 1]], np.uint8), **UTM)
    with rasterio.open(path, "r+") as raster:
        raster.write_colormap(1, {0: (9, 8, 7), 1: (200, 0, 100)})
    assert shown(path).tolist() == [[[9, 8, 7], [200, 0, 100]]]


@pytest.mark.parametrize("marked_by", ["colorinterp", "descriptions"])
def test_bands_follow_the_file(tmp_path, marked_by):
    bands = np.dstack([NOISE[..., ::-1], NOISE[..., 0]])
    path = write_raster(tmp_path / "scene.tif", bands, photometric="minisblack", **UTM)
    with rasterio.open(path, "r+") as raster:
        if marked_by == "colorinterp":
            raster.colorinterp = [ColorInterp[n] for n in ("blue", "green", "red", "undefined")]
        else:
            raster.descriptions = ["Blue", "Green", "Red", "NIR"]
    np.testing.assert_array_equal(shown(path), NOISE)


def test_ambiguous_bands_are_listed(tmp_path):
    bands = np.dstack([NOISE, NOISE[..., 0]])
    path = write_raster(tmp_path / "scene.tif", bands, photometric="minisblack")
    with pytest.raises(InputError, match=r"1 \(gray\), 2 \(undefined\), 3 .*, 4 .*--bands"):
        shown(path)
    with pytest.raises(InputError, match="a band that it lacks"):
        shown(path, bands=(5, 3, 2))
    np.testing.assert_array_equal(shown(path, bands=(3, 2, 1)), NOISE[..., ::-1])


@pytest.mark.parametrize("scale", [0.6, 0.8, 1.5])
def test_resampled_windows_match_the_resize_of_training(tmp_path, scale):
    path = write_raster(tmp_path / "scene.tif", NOISE)
    expected = cv2.resize(NOISE, None, fx=scale, fy=scale)
    # OpenCV's warp rounds positions to 1/32 of a pixel.
    np.testing.assert_allclose(shown(path, scale=scale), expected, atol=8)
    np.testing.assert_allclose(shown(path, (11, 7, 60, 50), scale), expected[7:50, 11:60], atol=8)


@pytest.mark.parametrize("scale", [0.11, 0.3, 0.5, 0.77, 2.5])
def test_boxes_return_to_the_files_own_pixels(tmp_path, scale):
    side = round(333 / scale)
    boxes = (np.array([(10, 20, 60, 45), (110, 200, 170, 330)]) / scale).astype(int)
    path = write_raster(tmp_path / "scene.tif", paint((side, side), boxes), tiled=True)
    scene = detect_scene(path, painted_detector(), SceneOptions(scale=scale))
    assert_same_boxes(scene.found.boxes, boxes, tolerance=0.6 / scale)


def test_tiles_of_nodata_never_reach_the_model(tmp_path):
    image = paint((512, 128), [(20, 20, 40, 40)])
    image[:, 90:] = 99
    calls = []
    detector = painted_detector(lambda pixels: calls.append(pixels.shape) or find_painted(pixels))
    detect_scene(write_raster(tmp_path / "scene.tif", image, nodata=99), detector)
    # The first of five tiles, and the reduced copy.
    assert calls == [(128, 128, 3), (32, 128, 3)]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_turned_upright_as_opencv_turns_it(tmp_path, orientation):
    path, preview, exif = tmp_path / "photo.jpg", tmp_path / "preview.png", Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(paint((208, 96), [(16, 16, 64, 48)])).save(path, exif=exif, subsampling=0)
    expected = find_painted(cv2.imread(str(path))[..., ::-1]).boxes
    scene = detect_scene(path, painted_detector(), preview=preview)
    assert_same_boxes(scene.found.boxes, expected)
    x, y = expected.reshape(2, 2).mean(axis=0).astype(int)
    assert cv2.imread(str(preview))[y, x, 2] > 200


@pytest.mark.parametrize("bits", [1, 4])
def test_a_png_of_few_bits_reads_as_mmdet_reads_it(tmp_path, bits):
    values = np.arange(1, 65, dtype=np.uint8).reshape(8, 8) % 2**bits
    path = write_raster(tmp_path / "few.png", values, "PNG", nbits=bits)
    np.testing.assert_array_equal(shown(path), cv2.imread(str(path)))
