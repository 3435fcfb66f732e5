"""Follow each tutorial's page on small drawn data.

Its `sh` blocks are run. A `python` block is saved if its first line names a file, and else run.
Commands are taken as written, and only gain options at the end that make them quick.
"""

import csv
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from mmdet.registry import MODELS
from PIL import Image, ImageDraw
from pyogrio import read_dataframe

from mmrsdet.cli import main
from mmrsdet.geometry import Oriented
from mmrsdet.sweeps import launch
from mmrsdet.sweeps.job import finish_run
from mmrsdet.synthetic import write_scenes
from tests.annotations.layouts import ground, hrsc_xml, layer, raster, write
from tests.runs import CHECKOUT, saved

NO_DOWNLOAD = "--cfg-options model.backbone.init_cfg=None model.test_cfg.rpn.max_per_img=20"
SHALLOW = f"--epochs 1 {NO_DOWNLOAD} model.backbone.depths=[1,1,1,1] randomness.seed=0"
QUICK = {
    "sweep": f"""--seeds 0 {NO_DOWNLOAD} train_cfg.max_epochs=1
        model.backbone.base_channels=8 model.neck.in_channels=[8,16,32,64]
        model.train_cfg.rcnn.sampler.num=16 train_dataloader.dataset.pipeline.2.scale=(96,96)
        test_dataloader.dataset.pipeline.1.scale=(96,96)""",
    "profile": "--size 64 --runs 1",
    "train": SHALLOW,
    # After so few steps, a model is sure of nothing.
    "detect": "--min-score 0.001",
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def commands_in(block):
    """The arguments that the shell would give each `mmrsdet`. It knows no other command."""
    script = f"set -e; PATH=; mmrsdet() {{ printf '%s\\0' \"$@\"; echo; }}\n{block}"
    lines = subprocess.check_output(["bash", "-c", script], text=True).splitlines()
    return [line.split("\0")[:-1] for line in lines]


def follow(name):
    page = (CHECKOUT / "docs/tutorials" / name).read_text(encoding="utf-8")
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL):
        if language == "sh":
            for command in commands_in(block):
                main([*command, *QUICK.get(command[0], "").split()])
        elif language != "python":
            assert language == "text", "mark output as text, so that no command goes untried"
        elif file := re.match(r"# (\S+\.py)\n", block):
            Path(file[1]).write_text(block)
        else:
            exec(block, {})


def rows_of(file):
    return list(csv.DictReader(Path(file).read_text(encoding="utf-8-sig").splitlines()))


def test_a_papers_table_gains_a_row_for_the_readers_module(monkeypatch, request):
    write_scenes("data/nwpu", 6, size=96)
    started = []

    def in_this_process(run, device):
        """A process for each run would spend most of its time importing torch."""
        started.append(run.name)
        finish_run(run.folder)

    monkeypatch.setattr(launch, "run_in_own_process", in_this_process)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    request.addfinalizer(lambda: MODELS.module_dict.pop("WeightedFusionRoIExtractor", None))
    request.addfinalizer(lambda: sys.modules.pop("weighted_fusion", None))
    follow("paper.md")

    table = rows_of("work_dirs/table/table.csv")
    assert len(started) == 7 and [row["Config"] for row in table][:7] == started
    assert started[-1] == "fpn-weighted-igiou"
    (checkpoint,) = Path("work_dirs/table", started[-1]).glob("*/*.pth")
    assert saved(checkpoint)["state_dict"]["roi_head.bbox_roi_extractor.weights"].any()


def draw_tanks(scene, west):
    """A 16-bit scene that lies `west` metres along, and the boxes of its bright squares."""
    pixels = ground(west, (320, 320)).astype(np.uint16) * 4
    boxes = [(x, y, x + 40, y + 40) for x in (20, 140, 260) for y in (20, 140, 260)]
    for x1, y1, x2, y2 in boxes:
        pixels[y1:y2, x1:x2] += 1200
    raster(Path(scene), pixels, west=west)
    return boxes


def test_a_scene_and_polygons_become_a_layer_of_counts(capsys):
    pytest.importorskip("geopandas")
    for part, west in ("train", 500_000), ("test", 510_000):
        boxes = draw_tanks(f"data/survey/{part}/scene.tif", west)
        classes = {"class": ["tank"] * len(boxes)}
        layer(Path(f"data/survey/{part}/labels.gpkg"), boxes, classes, "EPSG:4326", west)
    draw_tanks("new.tif", 520_000)
    zones = [(0, 0, 160, 320), (160, 0, 320, 320), (900, 0, 990, 90)]
    layer(Path("zones.gpkg"), zones, {"name": ["west", "east", "elsewhere"]}, west=520_000)
    follow("counting.md")

    objects, counts = read_dataframe("objects.gpkg"), read_dataframe("counts.gpkg")
    expected = [objects.centroid.within(zone).sum() for zone in counts.geometry]
    assert counts["tank"].tolist() == expected and sum(expected) == len(objects) > 0
    assert re.search(rf"^west +{expected[0]} ", capsys.readouterr().out, re.MULTILINE)
    assert Path("errors/unlabelled.csv").exists() and Path("objects.jpg").exists()


def draw_ship(file, seed):
    ship = (120, 90, 130, 24, seed - 1.2)
    picture = Image.fromarray(ground(seed, (240, 180))).convert("RGB")
    ImageDraw.Draw(picture).polygon(Oriented([ship]).outlines.ravel().tolist(), "white")
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    picture.save(file)
    return hrsc_xml(ship, size=picture.size)


def test_oriented_ships_go_from_their_download_to_an_onnx_file():
    pytest.importorskip("onnx")
    root, names = Path("data/hrsc2016"), [str(100000001 + number) for number in range(5)]
    for seed, name in enumerate(names):
        labels = draw_ship(root / f"FullDataSet/AllImages/{name}.bmp", seed)
        write(root / f"FullDataSet/Annotations/{name}.xml", labels)
    write(root / "ImageSets/trainval.txt", "\n".join(names[:4]))
    write(root / "ImageSets/test.txt", names[4])
    draw_ship("harbour.jpg", 9)
    follow("ships.md")

    assert [file.stem for file in Path("pictures").iterdir()] == names[4:]
    ships = rows_of("ships.csv")
    assert ships and all(float(ship["length_px"]) >= float(ship["width_px"]) for ship in ships)
    assert len({ship["angle"] for ship in ships}) > 1 and Path("ships.jpg").exists()
