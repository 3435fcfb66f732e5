import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmrsdet.annotations.gis import GIS
from mmrsdet.cli import main
from mmrsdet.drawing import BLUE, RED
from tests.annotations.layouts import ground, layer, raster
from tests.runs import CONFIG, options
from tests.scoring.cases import make_results, make_truth
from tests.scoring.test_analysis import one_of_each, spot


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth, results = one_of_each()
    truth["categories"][0]["name"] = r"=$\ship"
    save(truth=truth, r=results, perfect=[box | {"score": 1} for box in truth["annotations"]])
    Image.new("RGB", (800, 60)).save("1.png")


def save(**contents):
    for name, content in contents.items():
        Path(f"{name}.json").write_text(json.dumps(content))


def run(line):
    main(["evaluate", *line.split()])


def rows(file):
    return list(csv.DictReader(Path(file).read_text().splitlines()))


def has_colour(file, colour):
    with Image.open(file) as picture:
        return (abs(np.asarray(picture, int) - colour).max(axis=2) < 40).any()


def test_the_folder_and_the_tables(capsys):
    run("truth.json r.json --out plain.json")
    run("truth.json r.json --errors e --images . --min-score 0.5 --out report.json")
    assert Path("report.json").read_bytes() == Path("plain.json").read_bytes()
    assert "Wrong class and place" in capsys.readouterr().out
    report = json.loads(Path("e/errors.json").read_text())
    assert report["confusion"] == [[1, 1, 2], [0, 0, 1], [3, 1, 0]]
    assert report["classes"][1]["costs"]["both"] == pytest.approx(1 / 2 - 1 / 3)
    (unlabelled,), (other,) = rows("e/unlabelled.csv"), rows("e/other_class.csv")
    assert [unlabelled[key] for key in ("class", "file_name", "x")] == [
        r"'=$\ship",
        "1.png",
        "700.0",
    ]
    assert (other["class"], other["labelled_as"]) == ("class 2", r"'=$\ship")
    assert [row["x"] for row in rows("e/unfound.csv")] == ["300.0"]
    assert [(row["false_alarms"], row["misses"]) for row in rows("e/images.csv")] == [("5", "4")]
    for figure in ("costs", "confusion", "by_score"):
        with Image.open(f"e/{figure}.png") as picture:
            assert picture.width == 3.4 * 300
    assert has_colour("e/unlabelled.jpg", RED) and not has_colour("e/unfound.jpg", RED)
    assert has_colour("e/unfound.jpg", BLUE) and has_colour("e/worst/01.jpg", BLUE)

    Path("e/notes.txt").touch()
    run("truth.json perfect.json --errors e --images .")
    assert not list(Path("e").rglob("*.jpg")) and Path("e/notes.txt").exists()


def test_several_models_and_one_that_finds_nothing():
    save(nothing=[])
    run("truth.json ../a=perfect.json nothing.json --errors e")
    assert rows("e/costs.csv")[5] == {
        "AP50 lost to": "Missed", "../a": "0.0", "nothing": "100.0", "notes": ""
    }  # fmt: skip
    assert [len(rows(f"e/{name}/unfound.csv")) for name in ("1-___a", "2-nothing")] == [0, 5]


def test_a_truth_with_no_objects():
    save(truth=make_truth([], categories=(1, 2)))
    run("truth.json r.json --errors e")
    assert len(rows("e/unlabelled.csv")) == 6


def test_many_classes_take_pages():
    boxes = [(1, n, spot(n)) for n in range(22)]
    save(truth=make_truth(boxes, categories=range(22)), r=make_results((*b, 1) for b in boxes))
    run("truth.json r.json --errors e")
    assert len(rows("e/confusion.csv")) == 23 and Path("e/by_score_2.pdf").exists()


@pytest.mark.parametrize("output", ["errors.json", "worst/12.jpg"])
def test_no_input_is_replaced_or_removed(output):
    Path("e/worst").mkdir(parents=True)
    Path("r.json").rename(f"e/{output}")
    with pytest.raises(SystemExit, match="one of the inputs"):
        run(f"truth.json e/{output} --errors e")
    with pytest.raises(SystemExit, match="give a folder"):
        run("truth.json perfect.json --errors truth.json")
    with pytest.raises(SystemExit, match="choose another name"):
        run(f"truth.json perfect.json --errors f --out f/../f/{output}")


def test_a_broken_image_is_named_and_costs_only_the_pictures():
    Path("1.png").write_bytes(b"no picture")
    with pytest.raises(SystemExit, match=r"1\.png"):
        run("truth.json r.json --errors e --images .")
    assert Path("e/errors.json").exists() and Path("e/confusion.pdf").exists()


def test_a_datasets_blocks_are_drawn_from_their_part_of_the_scene():
    Path("data").mkdir()
    raster(Path("data/scene.tif"), ground(0, (2000, 1000)))
    grid = [(x, y, x + 20, y + 20) for x in range(30, 1950, 140) for y in range(30, 950, 140)]
    layer(Path("data/labels.gpkg"), grid)
    reading = GIS(Path("data")).read("test")
    save(r=[])
    run("data r.json --errors e")
    worst = list(map(str, reading.truth.image_ids)).index(rows("e/images.csv")[0]["image_id"])
    width = reading.truth.image_sizes[worst, 0]
    with Image.open("e/worst/01.jpg") as picture:
        assert reading.regions[worst] and picture.width % width == 0 and width < 2000


def test_a_model_under_test(scenes, trained, tmp_path):
    main(
        [
            "test",
            CONFIG,
            str(trained),
            "--errors",
            "e",
            "--out",
            "r.json",
            *options(scenes, tmp_path),
        ]
    )
    main(["evaluate", str(scenes), "r.json", "--errors", "again"])
    ours, again = (json.loads(Path(f, "errors.json").read_text()) for f in ("e", "again"))
    assert ours["counts"] == again["counts"] and ours["objects"] > 0
    assert Path("e/worst/01.jpg").read_bytes() == Path("again/worst/01.jpg").read_bytes()
