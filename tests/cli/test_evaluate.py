import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from mmrsdet.cli import main, scored_inputs
from mmrsdet.drawing import BLUE, GREEN, RED
from mmrsdet.synthetic import write_scenes
from tests.scoring.cases import make_results, make_truth

BOX, OTHER = (10, 10, 10, 10), (40, 10, 10, 10)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth = make_truth([(n, 1, BOX) for n in range(4)] + [(0, 1, OTHER)], range(4), [1, 2])
    truth["categories"][0]["name"] = r"$\ship"
    contents = {
        "truth.json": truth | {"info": {"split": "val", "fingerprint": "f00d"}},
        "weak/r.json": make_results([(0, 1, BOX, 0.9), (0, 1, (70, 10, 10, 10), 0.8)]),
        "good/r.json": [annotation | {"score": 1} for annotation in truth["annotations"]],
    }
    for name, content in contents.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(json.dumps(content))


def run(line):
    main(["evaluate", "truth.json", *line.split()])


@pytest.mark.parametrize("threshold", [0, 10**9], ids=["second process", "one process"])
def test_one_file(threshold, capsys, monkeypatch):
    monkeypatch.setattr(scored_inputs, "_BYTES_WORTH_A_PROCESS", threshold)
    run("weak/r.json --max-dets 100 --out report.json")
    report = json.loads(Path("report.json").read_text())
    assert [report["iou/mAP"], report["giou/AP75"]] == pytest.approx([21 / 101] * 2)
    assert (report["split"], report["max_dets"], report["iou/mAP_large"]) == ("val", 100, None)
    assert [entry["iou/AP50_all_point"] for entry in report["classes"]] == [0.2, None]
    output = capsys.readouterr().out
    assert all(part in output for part in ("20.8", "n/a", "f00d", "at most 100", "101-point"))


@pytest.mark.parametrize("form", ["text", "markdown", "csv", "latex"])
@pytest.mark.parametrize(("layout", "gain"), [("mlff", "+79.2"), ("ensemble", "+80.0")])
def test_several_files(form, layout, gain, capsys):
    run(f"weak/r.json good/r.json --format {form} --layout {layout} --out report.json")
    output = capsys.readouterr().out
    assert all(part in output for part in (gain, "vs weak/r.json", "val", "no detection cap"))
    models = json.loads(Path("report.json").read_text())["models"]
    difference = models["good/r.json"]["differences"]["iou/AP50_all_point"]
    assert 0.5 <= difference["low"] < difference["value"] == 0.8 < difference["high"] == 1


def test_figures_and_pictures():
    Image.new("RGB", (100, 40)).save("0.png")
    run("../a=weak/r.json b=good/r.json --plots plots --images .")
    for figure in ("ap_by_threshold", "precision_recall"):
        assert Path(f"plots/{figure}.pdf").read_bytes().startswith(b"%PDF")
        with Image.open(f"plots/{figure}.png") as image:
            assert (0xD5, 0x5E, 0x00) in {c[:3] for _, c in image.getcolors(10**6)}
    with Image.open("plots/images/0-1-___a.png") as picture:
        assert [picture.getpixel((x, 15)) for x in (9, 39, 69)] == [GREEN, BLUE, RED]
    with pytest.raises(SystemExit, match="no image with the id '8'"):
        run("weak/r.json --plots p --images . --draw 8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.json", "absent.json"),
        ("truth.json", "is not COCO results"),
        ("weak/r.json --out weak/../weak/r.json", "one of the inputs"),
        ("a=weak/r.json a=good/r.json", "same name"),
        ("weak/r.json --images .", "needs --plots"),
        ("weak/r.json --plots p --images .", "None of the truth's images"),
        ("weak/r.json --min-score 0.5", "AP takes in every detection"),
        ("weak/r.json --resamples -1", "--resamples"),
    ],
)
def test_mistakes_get_one_message(line, message):
    with pytest.raises(SystemExit, match=message):
        run(line)


@pytest.mark.parametrize("output", ["precision_recall.png", "images/0-1-r.png", "report.json"])
@pytest.mark.parametrize("source", ["truth.json", "good/r.json", "3.png"])
def test_no_output_replaces_an_input(output, source):
    for name in ("0.png", "3.png"):
        Image.new("RGB", (100, 40)).save(name)
    Path("p/images").mkdir(parents=True)
    Path(source).rename(f"p/{output}")
    Path(source).symlink_to(Path(f"p/{output}").resolve())
    with pytest.raises(SystemExit, match="one of the inputs"):
        run("good/r.json --plots p --images . --draw 0 --out p/report.json")
    assert len([path for path in Path("p").rglob("*") if path.is_file()]) == 1


def test_a_datasets_folder_is_a_truth_and_detects_results_go_by_their_files():
    write_scenes(Path("data"), 10, size=96)
    main(["export-coco", "nwpu", "data", "--split", "test", "--out", "test.json"])
    truth = json.loads(Path("test.json").read_text())
    files = {image["id"]: image["file_name"] for image in truth["images"]}
    results = [
        box | {"score": 1, "image_id": -box["image_id"], "source": files[box["image_id"]]}
        for box in truth["annotations"]
    ]
    Path("r.json").write_text(json.dumps(results))
    main(["evaluate", "data", "r.json", "--out", "report.json"])
    report = json.loads(Path("report.json").read_text())
    assert (report["iou/mAP"], report["fingerprint"]) == (1, truth["info"]["fingerprint"])
    with pytest.raises(SystemExit, match="see --split"):
        main(["evaluate", "data", "r.json", "--split", "train"])
    with pytest.raises(SystemExit, match="one of the inputs"):
        main(["evaluate", "data", "r.json", "--out", "data/ground truth/001.txt"])


def test_the_command_imports_no_large_library():
    script = (
        "import sys; from mmrsdet.cli import main; main(['evaluate', 'truth.json', 'good/r.json']);"
        "assert not {'torch', 'mmengine', 'matplotlib', 'scipy.linalg'} & set(sys.modules)"
    )
    assert "100.0" in subprocess.check_output([sys.executable, "-c", script], text=True)
