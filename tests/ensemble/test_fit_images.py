import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from mmrsdet.cli import main
from mmrsdet.errors import InputError
from mmrsdet.scoring import evaluate
from mmrsdet.synthetic import write_scenes
from tests.models.test_ensemble_fusion import MODELS, sample

OLD = Path(__file__).with_name("written_by_0.2.1")
RESULTS = "--results a=results.json b=results.json"


def run(line):
    main(line.split())


def read(file):
    return json.loads(Path(file).read_text())


@pytest.mark.parametrize("method", ["paper", "calibrated"])
def test_files_of_release_0_2_1_give_its_report_and_keep_their_guard(method, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(OLD, tmp_path / "old"))
    members = "--results good=good.json sloppy=sloppy.json"
    run(f"ensemble apply {method}.json {members} --out fused.json")
    with pytest.raises(SystemExit, match="8 of these images"):
        run("evaluate truth.json fused.json")
    run("evaluate truth.json fused.json --allow-fit-images --out report.json")
    assert read("report.json") == read(f"{method}_report.json")


def test_a_fit_picture_is_known_under_another_name_id_and_encoding(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def export(folder):
        run(f"export-coco nwpu {folder} --split all --out truth.json")
        boxes = read("truth.json")["annotations"]
        Path("results.json").write_text(json.dumps([box | {"score": 0.9} for box in boxes]))

    write_scenes(Path("all"), 24, size=192)
    shutil.copytree("all", "val")
    shutil.copytree("all", "test")
    for file in Path("val").rglob("02[1-4].*"):
        file.unlink()
    for file in Path("test").rglob("0[01]?.*"):
        file.unlink()
    for file in Path("test").rglob("020.*"):
        file.unlink()
    export("val")
    run(f"ensemble fit --truth truth.json {RESULTS} --out fit.json")
    export("test")
    run(f"ensemble apply fit.json {RESULTS} --out fused.json")
    assert evaluate("truth.json", "fused.json").metrics["iou/AP50"] == 1

    new, twin = (Path(f"test/positive image set/{number}.jpg") for number in ("021", "024"))
    Image.open("val/positive image set/001.jpg").save(twin, quality=80)
    export("test")
    with pytest.raises(InputError, match=r"1 of these images \(such as 24\)"):
        evaluate("truth.json", "fused.json")
    fusion = MODELS.build({"type": "WeightedBoxEnsemble", "fitted": "fit.json"})
    for path, mark in ((twin, "024.jpg"), (shutil.copy(new, "001.jpg"), None)):
        image = sample()
        image.set_metainfo({"img_path": str(path)})
        assert fusion({"a": image, "b": image}).get("fitted_on") == mark
