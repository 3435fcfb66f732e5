import re
import subprocess
import sys

import pytest

from mmrsdet.errors import InputError
from mmrsdet.scenes.batch import Batch
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.scenes.scene import detect_scene
from tests.scenes.painted import assert_same_boxes, paint, painted_detector, write_raster

BOX = (10, 20, 30, 50)


def write_vrt(path, source, relative=False):
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}"><SimpleSource>'
        f'<SourceFilename relativeToVRT="{relative:d}">{source}</SourceFilename>'
        f"<SourceBand>{band}</SourceBand></SimpleSource></VRTRasterBand>"
        for band in (1, 2, 3)
    )
    path.write_text(f'<VRTDataset rasterXSize="99" rasterYSize="99">{bands}</VRTDataset>')
    return path


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The URL of a scene on a loopback server, and a function that returns the server's log."""
    write_raster(tmp_path / "served" / "scene.tif", paint((99, 99), [BOX]))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    log = tmp_path / "requests.log"
    # In a process of its own, as GDAL holds the interpreter's lock during some requests.
    command = [sys.executable, "-um", "http.server", "0", "--bind", "127.0.0.1"]
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, cwd=tmp_path / "served", stdout=subprocess.PIPE, stderr=errors, text=True
        ) as process,
    ):
        port = re.search(r"port (\d+)", process.stdout.readline())[1]
        yield f"http://127.0.0.1:{port}/scene.tif", log.read_text
        process.terminate()


def test_a_vrt_is_read_and_a_missing_source_is_reported(tmp_path):
    source = write_raster(tmp_path / "scene.tif", paint((99, 99), [BOX]))
    vrt = write_vrt(tmp_path / "scene.vrt", source.name, relative=True)
    assert_same_boxes(detect_scene(vrt, painted_detector()).found.boxes, [BOX])
    source.unlink()
    assert "scene.tif" in Batch([vrt], tmp_path / "out.csv").run(painted_detector()).failures[vrt]


def test_remote_sources_are_fetched_only_on_request(tmp_path, server):
    url, requests = server
    plain = write_vrt(tmp_path / "plain.vrt", url)
    curl = write_vrt(tmp_path / "curl.vrt", f"/vsicurl/{url}")
    nested = write_vrt(tmp_path / "nested.vrt", curl.name, relative=True)
    for vrt in (plain, curl, nested):
        with pytest.raises(InputError, match="--allow-remote"):
            detect_scene(vrt, painted_detector())
    with pytest.raises(InputError, match="not a local file"):
        Batch([url], tmp_path / "out.csv")
    assert requests() == ""

    scene = detect_scene(plain, painted_detector(), SceneOptions(allow_remote=True))
    assert_same_boxes(scene.found.boxes, [BOX])
    assert "GET /scene.tif" in requests()


def test_a_folder_without_scenes_is_a_mistake(tmp_path):
    with pytest.raises(InputError, match="holds no file ending in"):
        Batch([tmp_path], tmp_path / "out.csv")
    with pytest.raises(InputError, match="does not exist"):
        Batch([tmp_path / "typo.tif"], tmp_path / "out.csv")
