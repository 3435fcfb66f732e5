"""Training, `detect` and the audit agree on every kind of file; the oracle is what was written."""

import struct
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import rasterio
from PIL import ExifTags, Image, ImageOps

from mmrsdet.errors import InputError
from mmrsdet.imagery.georeference import footprint
from mmrsdet.imagery.headers import image_size
from mmrsdet.imagery.rendering import Rendering
from mmrsdet.imagery.whole import is_intact, read_bgr, read_rgb, small_copy, small_grey
from mmrsdet.scenes.detector import Found
from mmrsdet.scenes.scene import detect_scene
from tests.scenes.painted import UTM, painted_detector, write_raster

NOISE = np.random.default_rng(0).integers(1, 256, (70, 100, 3), np.uint8)
ALPHA = np.where(np.arange(100) < 60, 255, 0).astype(np.uint8)[None].repeat(70, 0)
PILLOW = [
    *(("jpg", mode) for mode in ("RGB", "L", "CMYK")),
    *(("png", mode) for mode in ("RGB", "L", "P", "1", "RGBA", "LA")),
    *(("tif", mode) for mode in ("RGB", "L", "P", "1", "RGBA", "CMYK")),
    *(("bmp", mode) for mode in ("RGB", "L", "P", "1", "RGBA")),
    *(("webp", mode) for mode in ("RGB", "RGBA")),
]


def seen_by_detect(path):
    seen = []
    detect_scene(path, painted_detector(lambda pixels: seen.append(pixels) or Found.join([])))
    return seen[0]


def assert_all_see(path, expected, atol=0):
    pixels = read_rgb(path)
    np.testing.assert_allclose(pixels.astype(int), expected, atol=atol)
    np.testing.assert_array_equal(seen_by_detect(path), pixels)
    np.testing.assert_array_equal(small_copy(path, 128), pixels)
    assert image_size(path) == pixels.shape[1::-1]
    assert is_intact(path)


@pytest.mark.parametrize(("suffix", "mode"), PILLOW)
def test_every_ordinary_picture_looks_as_pillow_shows_it(tmp_path, capfd, suffix, mode):
    picture = Image.fromarray(NOISE).convert(mode)
    if "A" in mode and suffix != "bmp":
        picture.putalpha(Image.fromarray(ALPHA))
    picture.save(path := tmp_path / f"a.{suffix}", lossless=True)
    with Image.open(path) as saved:
        rgba = np.asarray(saved.convert("RGBA"))
    assert_all_see(path, rgba[..., :3] * (rgba[..., 3:] > 0), atol=2 * (mode == "CMYK"))
    assert not capfd.readouterr().err


@pytest.mark.parametrize("header_bytes", [108, 124])
def test_a_bmp_with_a_newer_header_is_read_by_every_command(tmp_path, header_bytes):
    Image.fromarray(NOISE).save(path := tmp_path / "a.bmp")
    file = bytearray(path.read_bytes())
    file[54:54] = bytes(header_bytes - 40)
    struct.pack_into("<I4xII", file, 2, len(file), 14 + header_bytes, header_bytes)
    path.write_bytes(file)
    assert_all_see(path, NOISE)
    path.with_suffix(".bpw").write_text("2\n0\n0\n-2\n501\n899\n")
    placed = "<PAMDataset><SRS>EPSG:32633</SRS></PAMDataset>"
    path.with_suffix(".bmp.aux.xml").write_text(placed)
    assert_all_see(path, NOISE)
    corners, crs = footprint(path)
    assert (corners[0].tolist(), crs.to_epsg()) == ([500, 900], 32633)
    path.write_bytes(file[:200])
    assert not is_intact(path)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_tags_turn_every_format(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(NOISE).save(path := tmp_path / f"a.{suffix}", exif=exif, lossless=True)
    with Image.open(path) as saved:
        assert_all_see(path, np.asarray(ImageOps.exif_transpose(saved)))
    # Under a wrong name too.
    assert image_size(path.rename(tmp_path / "b.jpg")) == (
        (70, 100) if orientation > 4 else (100, 70)
    )


@pytest.mark.parametrize(
    ("driver", "profile"),
    [
        ("GTiff", dict(compress="zstd", **UTM)),
        ("GTiff", dict(interleave="band", compress="lzw")),
        ("GTiff", dict(BIGTIFF="YES", ENDIANNESS="BIG", tiled=True)),
        ("GTiff", dict(BIGTIFF="YES")),
        ("COG", dict(compress="lerc", **UTM)),
        ("JP2OpenJPEG", dict(quality=100, reversible=True)),
        ("PNG", {}),
    ],
)
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_layouts_and_compressions(tmp_path, capfd, driver, profile, dtype):
    deep = dtype == "uint16"
    path = write_raster(tmp_path / "a", NOISE.astype(dtype) * (1 + 7 * deep), driver, **profile)
    black, white = np.percentile(NOISE, (1, 99), axis=(0, 1)) if deep else (0, 255)
    assert_all_see(path, ((NOISE - black) * 255.0 / (white - black)).clip(0, 255), atol=0.51)
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("dtype", "fill", "profile"),
    [
        ("uint16", 65535, {}),
        ("uint16", 65535, {"nodata": 0}),
        ("uint16", 0, {"nodata": 65535}),
        ("int16", -9999, {}),
        ("int16", -32768, {}),
        ("float32", -9999, {}),
        ("float32", 65535, {}),
        ("float32", np.finfo("float32").min, {}),
        ("float64", 9.96921e36, {}),
    ],
)
def test_a_rim_of_undeclared_fill_changes_nothing_inside_it(tmp_path, dtype, fill, profile):
    values = NOISE.astype(dtype) * 8
    rim = ((9, 9), (9, 9), (0, 0))
    inside = read_rgb(write_raster(tmp_path / "a.tif", values))
    rimmed = write_raster(tmp_path / "b.tif", np.pad(values, rim, constant_values=fill), **profile)
    assert_all_see(rimmed, np.pad(inside, rim))


def test_a_saturated_ship_stays_white(tmp_path):
    values = NOISE[..., 0].astype("uint16")
    values[20:40, 20:60] = 65535
    pixels = read_rgb(write_raster(tmp_path / "a.tif", values))
    assert (pixels[20:40, 20:60] == 255).all()
    assert pixels[:20].mean() == pytest.approx(128, abs=8)


def test_a_jpeg_keeps_opencvs_pixels_beside_a_sidecar(tmp_path):
    cv2.imwrite(path := str(tmp_path / "a.jpg"), NOISE)
    np.testing.assert_array_equal(read_bgr(path), cv2.imread(path))
    (tmp_path / "a.jpg.aux.xml").write_text("<PAMDataset/>")
    np.testing.assert_array_equal(read_bgr(path), cv2.imread(path))
    np.testing.assert_array_equal(read_rgb(path, Rendering((3, 2, 1))), cv2.imread(path))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp"])
def test_a_file_that_is_cut_short_is_named(tmp_path, suffix):
    Image.fromarray(NOISE).save(path := tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes()[:3000])
    assert not is_intact(path)
    with pytest.raises(InputError, match=rf"a\.{suffix} cannot be read as an image"):
        read_bgr(path)


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_a_small_copy_is_the_mean_of_the_pixels(tmp_path, suffix):
    large = cv2.resize(NOISE, (2400, 1680), interpolation=cv2.INTER_NEAREST)
    Image.fromarray(large).save(path := tmp_path / f"a.{suffix}", quality=98)
    expected = np.asarray(Image.fromarray(NOISE).convert("L"))
    np.testing.assert_allclose(small_grey(path, 100).astype(int), expected, atol=4)


def test_unmarked_bands_can_be_looked_at_but_not_trained_on(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.dstack([NOISE, NOISE]), photometric="minisblack")
    assert is_intact(path)
    np.testing.assert_array_equal(small_copy(path, 100), NOISE)
    with pytest.raises(InputError, match=r"a\.tif: it does not say which bands"):
        read_bgr(path)


def test_threads_read_at_once(tmp_path):
    path = write_raster(tmp_path / "a.tif", NOISE)
    with ThreadPoolExecutor(4) as pool:
        assert all((pixels == NOISE).all() for pixels in pool.map(read_rgb, [path] * 20))


def test_a_footprint_is_the_rasters_bounds(tmp_path):
    assert footprint(write_raster(tmp_path / "plain.tif", NOISE)) is None
    corners, crs = footprint(path := write_raster(tmp_path / "a.tif", NOISE, **UTM))
    with rasterio.open(path) as raster:
        assert (*corners.min(axis=0), *corners.max(axis=0), crs) == (*raster.bounds, raster.crs)
