import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import rasterio.shutil

from mmrsdet.drawing import class_colours
from mmrsdet.errors import InputError
from mmrsdet.scenes.batch import Batch, Ranks
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.scenes.preview import LINE
from tests.scenes.painted import UTM, find_painted, paint, painted_detector, write_raster


class Counting:
    def __init__(self, stop_after=None):
        self.calls, self.stop_after = 0, stop_after

    def __call__(self, pixels):
        if self.calls == self.stop_after:
            raise KeyboardInterrupt
        self.calls += 1
        return find_painted(pixels)


@pytest.fixture
def folder(tmp_path):
    """Four scenes of one tile, with a box that starts at 10, 20, 30 and 40."""
    for n, name in enumerate(["a.tif", "b.TIF", "deep/a.tif", "deep/d.tiff"], 1):
        write_raster(tmp_path / "in" / name, paint((99, 99), [(10 * n, 5, 60, 30)]), **UTM)
    (tmp_path / "in" / "._a.tif").write_text("left by macOS")
    (tmp_path / "in" / "notes.txt").write_text("not a scene")
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out" / "found.geojson"


def starts(out):
    return [feature["properties"]["x_min"] for feature in json.loads(out.read_text())["features"]]


def interrupt(batch, after):
    with pytest.raises(KeyboardInterrupt):
        batch.run(painted_detector(Counting(stop_after=after)))


def test_a_folder_gives_each_scene_once_and_leaves_only_the_output(folder, out):
    Batch([folder, folder / "a.tif"], out).run(painted_detector())
    assert starts(out) == [10, 20, 30, 40]
    assert list(out.parent.iterdir()) == [out]


def test_an_interrupted_batch_goes_on_where_it_stopped(folder, out):
    interrupt(Batch([folder], out), after=3)
    assert not out.exists()
    detect = Counting()
    report = Batch([folder], out).run(painted_detector(detect))
    assert (detect.calls, report.resumed) == (1, 3)
    assert starts(out) == [10, 20, 30, 40]


@pytest.mark.parametrize(
    ("change", "calls"), [("model", 4), ("options", 4), ("scene", 2), ("world file", 2)]
)
def test_results_that_no_longer_hold_are_not_resumed(folder, out, change, calls):
    interrupt(Batch([folder], out), after=3)
    if change == "scene":
        write_raster(folder / "a.tif", paint((90, 90), []), **UTM)
    if change == "world file":
        (folder / "a.tfw").write_text("2\n0\n0\n-2\n1001\n4999\n")
    options = SceneOptions(bands=(3, 2, 1) if change == "options" else None)
    detect = Counting()
    detector = painted_detector(detect, fingerprint="other" if change == "model" else "")
    Batch([folder], out, options).run(detector)
    assert detect.calls == calls


@pytest.mark.parametrize("name", ["bad.tif", "bad.jpg", "bad.png"])
@pytest.mark.parametrize("kept_share", [0, 0.6])
def test_a_damaged_file_is_reported_and_can_be_put_right(folder, out, name, kept_share):
    bad = folder / name
    whole = cv2.imencode(bad.suffix, np.random.default_rng(0).integers(0, 99, (99, 99, 3), "u1"))[1]
    bad.write_bytes(whole[: int(len(whole) * kept_share)])
    report = Batch([folder], out).run(painted_detector())
    assert list(report.failures) == [bad]
    assert "previous exception" not in report.failures[bad]
    assert starts(out) == [10, 20, 30, 40]

    bad.write_bytes(whole)
    detect = Counting()
    assert not Batch([folder], out).run(painted_detector(detect)).failures
    assert detect.calls == 1


def test_an_incomplete_output_that_was_edited_is_not_replaced(folder, out):
    (folder / "bad.tif").touch()
    Batch([folder], out).run(painted_detector())
    out.write_text("edited in a GIS")
    with pytest.raises(InputError, match="exists"):
        Batch([folder], out)


def test_nothing_is_written_when_every_scene_fails(tmp_path, out):
    (tmp_path / "bad.tif").touch()
    assert Batch([tmp_path / "bad.tif"], out).run(painted_detector()).failures
    assert not list(out.parent.iterdir())


def test_an_output_is_replaced_only_on_request(folder, out):
    late = Batch([folder], out)
    out.parent.mkdir()
    out.write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        Batch([folder], out)
    with pytest.raises(InputError, match="--overwrite"):
        late.run(painted_detector())
    assert out.read_text() == "mine"
    assert Batch([folder], out, overwrite=True).run(painted_detector()).resumed == 4
    assert len(starts(out)) == 4


def test_a_preview_never_replaces_its_scene(tmp_path, out):
    scene = write_raster(tmp_path / "scene.png", paint((99, 99), []), "PNG")
    with pytest.raises(InputError, match="is one of the inputs"):
        Batch([scene], out, preview=scene, overwrite=True)


@pytest.mark.parametrize("link", [None, "symlink_to", "hardlink_to"])
@pytest.mark.parametrize("victim", ["source.png", "source.pgw", "weights.png", "truth.json"])
def test_no_output_replaces_an_input_by_any_link(tmp_path, victim, link):
    write_raster(tmp_path / "source.png", paint((99, 99), []), "PNG")
    (tmp_path / "source.pgw").write_text("2\n0\n0\n-2\n1001\n4999\n")
    (tmp_path / "weights.png").write_text("weights")
    (truth := tmp_path / "truth.json").write_text("{}")
    rasterio.shutil.copy(tmp_path / "source.png", scene := tmp_path / "a.vrt", driver="VRT")
    output, before = tmp_path / victim, (tmp_path / victim).read_bytes()
    if link or victim == "source.pgw":
        getattr(output := tmp_path / "link.json", link or "symlink_to")(tmp_path / victim)
    out, preview = (output, None) if output.suffix == ".json" else (tmp_path / "a.json", output)
    detector = painted_detector(files=[str(tmp_path / "weights.png")])
    with pytest.raises(InputError, match="is one of the inputs"):
        Batch([scene], out, preview=preview, truth=truth, overwrite=True).run(detector)
    assert (tmp_path / victim).read_bytes() == before


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_in_a_folder_of_scenes_a_preview_replaces_only_an_earlier_preview(tmp_path, out, suffix):
    scene = write_raster(tmp_path / "one" / "a.png", paint((99, 99), []), "PNG")
    for _ in range(2):
        batch = Batch(scene.parent, out, preview=scene.with_name(f"b{suffix}"), overwrite=True)
        assert len(batch.run(painted_detector()).scenes) == 1
    scene.with_name(f"b{suffix}").unlink()
    with pytest.raises(InputError, match="is one of the inputs"):
        Batch(scene.parent, out, preview=scene, overwrite=True)


def test_a_scene_is_not_removed_with_the_journal(tmp_path):
    scene = write_raster(tmp_path / "a.csv.progress" / "a.tif", paint((99, 99), []))
    with pytest.raises(InputError, match="is one of the inputs"):
        Batch(scene, tmp_path / "a.csv")


def test_previews_show_the_boxes_and_are_not_taken_for_scenes(folder, out):
    for _ in range(2):
        Batch([folder], out, preview=folder / "previews", overwrite=True).run(painted_detector())
    names = sorted(path.name for path in (folder / "previews").iterdir())
    assert names == ["a.preview.jpg", "a.preview2.jpg", "b.preview.jpg", "d.preview.jpg"]

    scene = write_raster(folder / "wide.tif", paint((4096, 100), [(2000, 40, 2100, 90)], [2]))
    preview = out.with_name("wide.png")
    Batch([scene], out, preview=preview, overwrite=True).run(painted_detector())
    picture = cv2.imread(str(preview))[..., ::-1]
    assert picture.shape == (50 + LINE, 2048, 3)
    assert picture[38, 1025].tolist() == [30, 30, 250]
    assert picture[38, 998].tolist() == [30, 30, 30]
    # The outline, and the legend's square.
    assert tuple(picture[38, 999]) == tuple(picture[60, 10]) == class_colours([2])[0]


def test_ranks_share_the_scenes_and_one_writes(folder, out):
    (folder / "bad.tif").touch()
    barrier, values, detectors = threading.Barrier(2, timeout=20), [None, None], {}

    def work(rank):
        def gather(value):
            values[rank] = value
            barrier.wait()
            gathered = list(values)
            barrier.wait()
            return gathered

        detectors[rank] = Counting()
        return Batch([folder], out).run(painted_detector(detectors[rank]), Ranks(rank, 2, gather))

    with ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(work, range(2)))
    assert [detect.calls for detect in detectors.values()] == [2, 2]
    assert [list(report.failures) for report in reports] == [[folder / "bad.tif"]] * 2
    assert starts(out) == [10, 20, 30, 40]


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("found.shp", {}, r"must end in \.geojson"),
        ("found.csv", {"min_score": 30}, "from 0 to 1"),
        ("found.csv", {"truth": "truth.json"}, "must end in .json"),
        ("found.csv", {"preview": "one.jpg"}, "must name a folder"),
    ],
)
def test_mistakes_show_before_a_model_is_loaded(folder, tmp_path, name, keywords, message):
    with pytest.raises(InputError, match=message):
        Batch([folder], tmp_path / name, **keywords)


def test_scenes_need_no_torch():
    code = (
        "import sys, mmrsdet.scenes.batch; sys.exit(bool({'torch', 'mmengine'} & {*sys.modules}))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
