"""Input past a stated limit is refused before it is read: here, with little memory and time."""

import json
import os
import resource
import struct
import subprocess
import sys
import zlib

import pytest
import rasterio

from mmrsdet.datasets.nwpu import NWPUDataset
from mmrsdet.errors import InputError
from mmrsdet.scenes.scene import detect_scene
from mmrsdet.synthetic import write_scenes
from tests.scenes.painted import UTM, painted_detector

TRUTH = {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": []}


def refusal(folder, command):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    finished = subprocess.run(
        [sys.executable, "-m", "mmrsdet", *command.split()],
        cwd=folder,
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=cap,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 1 and "Traceback" not in finished.stderr, finished.stderr
    return finished.stderr


@pytest.fixture
def folder(tmp_path):
    write_scenes(tmp_path, 3, size=96)
    (tmp_path / "truth.json").write_text(json.dumps(TRUTH))
    (tmp_path / "results.json").write_text("[]")
    return tmp_path


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("truth.json", "evaluate truth.json results.json"),
        ("results.json", "evaluate truth.json results.json"),
        ("ground truth/002.txt", "export-coco nwpu . --split all --out o.json"),
        ("P0001.txt", "export-coco dota . --split all --out o.json"),
        ("annotations.xml", "export-coco cvat . --split all --out o.json"),
        ("data.yaml", "check-data yolo ."),
        ("positive image set/002.json", "export-coco labelme . --split all --out o.json"),
        ("labels.gpkg", "export-coco gis . --split all --out o.json"),
        ("list.txt", "export-coco nwpu . --split list.txt --out o.json"),
        (
            "fit.json",
            "ensemble apply fit.json --results a=results.json b=results.json --out o.json",
        ),
    ],
)
def test_a_huge_file(folder, file, command):
    starts = {"P0001.txt": "0 0 9 0 9 9 0 9 ship", "annotations.xml": "<annotations>"}
    (folder / file).write_text(starts.get(file, ""))
    os.truncate(folder / file, 5 << 30)
    assert f"{file} is larger than" in refusal(folder, command)


def test_too_many_categories(folder):
    categories = [{"id": number} for number in range(1_000_000)]
    (folder / "truth.json").write_text(json.dumps(TRUTH | {"categories": categories}))
    assert "over 25,000 categories" in refusal(folder, "evaluate truth.json results.json")


def test_json_nested_without_end(folder):
    (folder / "results.json").write_text('[{"a":' * 1_000_000)
    assert "results.json" in refusal(folder, "evaluate truth.json results.json")


def test_an_image_that_claims_a_billion_pixels(folder):
    header = b"IHDR" + struct.pack(">2I5B", 32_000, 32_000, 8, 2, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    (folder / "positive image set/002.jpg").write_bytes(b"\x89PNG\r\n\x1a\n" + chunk)
    assert "is 32,000 x 32,000, over the limit" in refusal(folder, "check-data nwpu .")
    with pytest.raises(InputError, match=r"002\.jpg is 32,000 x 32,000"):
        NWPUDataset(folder, "all", window=None)


@pytest.mark.parametrize(
    ("side", "block", "message"), [(900_000, 4096, "in all"), (65_536, 65_536, "its blocks")]
)
def test_a_raster_too_large_to_scan_or_to_read(tmp_path, side, block, message):
    layout = dict(tiled=True, blockxsize=block, blockysize=block, sparse_ok=True, BIGTIFF="YES")
    path = tmp_path / "huge.tif"
    rasterio.open(path, "w", "GTiff", side, side, 1, dtype="uint8", **UTM, **layout).close()
    with pytest.raises(InputError, match=message):
        detect_scene(path, painted_detector())


def test_a_huge_vrt(tmp_path):
    (path := tmp_path / "huge.vrt").write_text("<VRTDataset>")
    os.truncate(path, 1 << 30)
    with pytest.raises(InputError, match="larger than 256 MiB"):
        detect_scene(path, painted_detector())
