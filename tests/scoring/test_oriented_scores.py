import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from pycocotools.cocoeval import COCOeval

from mmrsdet.annotations.coco import read_results, read_truth, write_results, write_truth
from mmrsdet.cli import main
from mmrsdet.errors import InputError
from mmrsdet.geometry import Oriented
from mmrsdet.scoring import compare, evaluate
from mmrsdet.scoring.report import conditions
from tests.scoring.cases import make_truth, pycocotools_curves


def entries(images, categories, obbs, **columns):
    return [
        {"image_id": int(image), "category_id": int(category), "obb": obb, "bbox": bbox}
        | {key: values[row].item() for key, values in columns.items()}
        for row, (image, category, obb, bbox) in enumerate(
            zip(images, categories, obbs.tolist(), Oriented(obbs).xywh.tolist(), strict=True)
        )
    ]


def harbour(seed, noise=0.06, model=0, count=120):
    """Ships close together, and up to three detections of each, written in any of four ways."""
    rng = np.random.default_rng(seed)
    image, category = rng.integers(1, 7, count), rng.integers(1, 3, count)
    ships = rng.uniform([200, 200, 20, 8, -1.5], [500, 500, 200, 60, 1.5], (count, 5))
    ships[::4, 4] = np.pi / 2 - 0.01
    marks = {"iscrowd": (rng.random(count) < 0.05).astype(int), "id": np.arange(count) + 1}
    truth = make_truth([], range(1, 7), (1, 2))
    truth["annotations"] = entries(image, category, ships, area=Oriented(ships).area, **marks)
    rng = np.random.default_rng([seed, model])
    source = np.arange(count).repeat(rng.choice(4, count, p=[0.1, 0.7, 0.1, 0.1]))
    found = ships[source]
    found += (
        rng.normal(0, noise, found.shape) * np.c_[found[:, [3, 3, 2, 3]], found[:, 0] * 0 + 0.7]
    )
    quarters = rng.integers(-2, 2, len(found))
    found[quarters % 2 == 1] = found[quarters % 2 == 1][:, [0, 1, 3, 2, 4]]
    found[:, 4] += quarters * np.pi / 2
    return truth, entries(image[source], category[source], found, score=rng.random(len(found)))


def without(key, results):
    return [{k: v for k, v in entry.items() if k != key} for entry in results]


class PolygonEval(COCOeval):
    """pycocotools with shapely's overlaps, and a detection's own area."""

    def computeIoU(self, image, category):
        found = sorted(self._dts[image, category], key=lambda result: -result["score"])
        labelled = self._gts[image, category]
        for result in found:
            result["area"] = result["obb"][2] * result["obb"][3]
        a, b = (
            shapely.polygons(Oriented([e["obb"] for e in s]).outlines) for s in (found, labelled)
        )
        shared, area = shapely.area(shapely.intersection(a[:, None], b)), shapely.area(a)[:, None]
        crowd = [entry["iscrowd"] for entry in labelled]
        return shared / np.where(crowd, area, area + shapely.area(b) - shared)


@pytest.mark.parametrize("seed", range(3))
def test_curves_equal_pycocotools_on_shapelys_overlaps(seed):
    truth, results = harbour(seed)
    precision, _ = pycocotools_curves(truth, results, PolygonEval)
    for form in (results, without("bbox", results)):
        np.testing.assert_allclose(evaluate(truth, form).precision[:, 0], precision, atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_figures_equal_hotcocos(seed):
    hotcoco = pytest.importorskip("hotcoco")
    truth, results = harbour(seed)
    for image in truth["images"]:
        image.update(width=999, height=999)
    index = hotcoco.COCO(truth)
    # Given a bbox too, hotcoco sorts a detection into small, medium and large by that.
    run = hotcoco.COCOeval(index, index.load_res(without("bbox", results)), "obb")
    run.evaluate(), run.accumulate(), run.summarize()
    metrics = evaluate(truth, results).metrics
    names = ("mAP", "AP50", "AP75", "mAP_small", "mAP_medium", "mAP_large")
    ours = np.nan_to_num([metrics[f"iou/{name}"] for name in names], nan=-1)
    np.testing.assert_allclose(ours, run.stats[:6], atol=1e-12)


def test_with_one_side_upright_both_are_and_the_report_says_so():
    truth, results = harbour(0)
    upright = truth | {"annotations": without("obb", truth["annotations"])}
    expected = evaluate(upright, without("obb", results)).metrics["iou/mAP"]
    for case, note in (
        ((truth, without("obb", results)), "results"),
        ((upright, results), "truth"),
    ):
        assert evaluate(*case).metrics["iou/mAP"] == expected
        assert f"upright boxes, as the {note}" in conditions(evaluate(*case))
    arrays = read_truth(truth)
    models = {
        "a": read_results(results, arrays),
        "b": read_results(without("obb", results), arrays),
    }
    with pytest.raises(InputError, match="'a' has oriented boxes, but 'b' only upright"):
        compare(arrays, models)


def test_files_keep_both_boxes_and_an_entry_without_obb_is_upright(tmp_path):
    content, results = harbour(0, count=600)
    results = [*without("obb", results[:550]), *results[550:]]
    truth = read_truth(content)
    found = read_results(results, truth)
    np.testing.assert_allclose(found.shapes.xywh, found.xywh)
    assert not found.shapes.angle[:550].any()
    write_truth(tmp_path / "t.json", truth)
    write_results(tmp_path / "r.json", found, truth)
    again = read_truth(tmp_path / "t.json"), read_results(tmp_path / "r.json", truth)
    for read, written in zip(again, (truth, found), strict=True):
        np.testing.assert_array_equal(read.shapes.numbers, written.shapes.numbers)


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ([1, 1, 1, 1, 180 / np.pi], "seem to be degrees"),
        ([1, 1, -1, 1, 1], "entry 0 has the obb"),
        ([1, 1, 1, 1, np.nan], "entry 0 has the obb"),
        ([1, 1, 1, 1, -1], "run the other way"),
    ],
)
def test_other_conventions_are_named(factors, message):
    truth, results = harbour(0)
    slender = [e for e in results if max(e["obb"][2:4]) > 3 * min(e["obb"][2:4])]
    with pytest.raises(InputError, match=message):
        evaluate(truth, [e | {"obb": np.multiply(e["obb"], factors).tolist()} for e in slender])


@pytest.mark.parametrize("method", ["paper", "calibrated"])
def test_an_ensemble_of_oriented_models_beats_each(method, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for split, seed in (("val", 0), ("test", 1)):
        for model in range(3):
            truth, results = harbour(seed, model=model)
            Path(f"{split}{model}.json").write_text(json.dumps(results))
        for image in truth["images"]:
            image["file_name"] = split + image["file_name"]
        Path(f"{split}.json").write_text(json.dumps(truth))
    members = "--results a=val0.json b=val1.json c=val2.json"
    main(f"ensemble fit --truth val.json {members} --method {method} --out fit.json".split())
    main(f"ensemble apply fit.json {members.replace('val', 'test')} --out fused.json".split())
    files = ["fused.json", "test0.json", "test1.json", "test2.json"]
    fused, *alone = (evaluate("test.json", file) for file in files)
    assert fused.boxes == "oriented boxes"
    assert fused.metrics["iou/mAP"] > max(scores.metrics["iou/mAP"] for scores in alone) + 0.05
    Path("val1.json").write_text(json.dumps(without("obb", results)))
    with pytest.raises(SystemExit, match="'b' only upright"):
        main(f"ensemble apply fit.json {members} --out fused.json".split())


def square(x, width=10):
    return f"{x} 0 {x + width} 0 {x + width} 10 {x} 10"


@pytest.fixture
def dota(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = [f"{square(0)} ship 0", f"{square(20)} Ship", f"{square(40, 30)} ship 1"]
    results = [
        f"P 1 0.9 {square(40, 30)}",  # On the difficult box, so it counts for nothing.
        f"P 1 0.8 {square(0)}",
        f"P 1 0.7 {square(40)}",  # Inside the difficult box, but at an IoU of 1/3: false.
        f"P 1 0.6 {square(20, 5)}",  # At an IoU of exactly 0.5: false.
        f"P 1 0.5 {square(20)}",
    ]
    files = {
        "labels/P 1.txt": "\ufeffimagesource:GoogleEarth\r\ngsd:null\r\n" + "\r\n".join(labels),
        "labels/P2.txt": "",
        "results/Task1_ship.txt": "\n".join(results) + "\n\n",
        "results/Task1_plane.txt": f"P2 0.3 {square(0)}",
        "results/Task1_bridge.txt": "",
        "results/notes.txt": "not results",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(text.encode())


def test_dota_folders_follow_the_devkits_rules(dota):
    main(["evaluate", "labels", "results", "--out", "report.json"])
    report = json.loads(Path("report.json").read_text())
    assert report["iou/AP50_all_point"] == (1 + 2 / 4) / 2
    assert report["iou/AP50_voc07"] == pytest.approx((6 + 5 * 2 / 4) / 11)


def test_task1_files_are_fused_and_written_with_their_marks(dota):
    command = "ensemble apply --weights a=1 b=1 --results a=results b=results --out"
    for out in ("fused.zip", "fused.json"):
        main([*command.split(), out])
        assert evaluate("labels", out).metrics["iou/AP50_all_point"] >= 0.75
    lines = zipfile.ZipFile("fused.zip").read("Task1_ship.txt").decode().splitlines()
    assert lines[1] == "P 1 0.8 0.0 0.0 10.0 0.0 10.0 10.0 0.0 10.0"
    Path("results/fitted_on.txt").write_text("P 1\n")
    main([*command.split(), "fused.zip"])
    with pytest.raises(InputError, match=r"1 of these images \(such as 'P 1'\)"):
        evaluate("labels", "fused.zip")


@pytest.mark.parametrize(
    ("file", "text", "line", "message"),
    [
        ("labels/P2.txt", "\n1 2 3 4 ship 0", "labels results", r"P2.txt, line 2: expected eight"),
        ("results/Task1_ship.txt", "P2 0.5 1 2 3 4", "labels results", "line 1: expected an image"),
        ("results/Task1_ship.txt", f"P2 nan {square(0)}", "labels results", "line 1: expected"),
        ("results/Task1_ship.txt", f"P3 1 {square(0)}", "labels results", "'P3', which the truth"),
        ("results/Task1_boat.txt", f"P2 1 {square(0)}", "labels results", "the class 'boat'"),
        ("x.zip", "no zip", "labels x.zip", "cannot be read as a zip"),
        ("x", "", "labels labels", "holds no Task1"),
        ("x", "", "results results", "found no labels"),
        ("x", "", "labels results --out labels/P2.txt", "one of the inputs"),
    ],
)
def test_mistakes_in_dota_files_are_named(file, text, line, message, dota):
    Path(file).write_text(text)
    with pytest.raises(SystemExit, match=message):
        main(["evaluate", *line.split()])


def test_real_results_equal_the_devkits(real_data):
    """The devkit orders equal scores as the CPU happens to, so here the earlier line wins."""
    folder = real_data / "label_formats/dota_results"
    truth = read_truth(folder)
    found = read_results(folder / "Task1", truth)
    scores = evaluate(truth, replace(found, score=found.score - 1e-7 * np.arange(len(found))))
    # From dotadevkit's voc_eval: 11-point and all-point AP.
    devkit = {
        "harbor": (0.6764370381391658, 0.6858449635470911),
        "large-vehicle": (0.8764302195301277, 0.9070446074475301),
        "ship": (0.4297520661157025, 0.436245572609209),
        "small-vehicle": (0.8756870395168268, 0.9362711277955994),
    }
    for name, expected in devkit.items():
        assert scores.voc_ap[scores.classes.index(name), 0, ::-1] == pytest.approx(
            expected, abs=1e-12
        )
