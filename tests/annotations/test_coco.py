import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from numpy.testing import assert_equal

from mmrsdet.annotations import coco, coco_entries
from mmrsdet.errors import InputError
from tests.scoring.cases import make_results, make_truth, random_case

BOX = (1, 2, 3, 4)


@pytest.fixture(autouse=True)
def tiny_batches(monkeypatch):
    monkeypatch.setattr(coco_entries, "_BATCH_ENTRIES", 3)
    monkeypatch.setattr(coco_entries, "_BATCH_BYTES", 20)
    monkeypatch.setattr(coco, "_BYTES_WORTH_MAPPING", 1000)


@pytest.fixture
def truth():
    return coco.read_truth(make_truth([(9, 5, BOX)], images=[9, 0], categories=[5, 3]))


def test_whole_and_fractional_numbers_are_read_exactly(truth, monkeypatch):
    monkeypatch.setattr(coco_entries, "_BATCH_ENTRIES", 500)
    boxes = [[n, 0.5, 0.1 * n, 1e300] for n in range(510)]
    found = coco.read_results(make_results((9, 5, box, 1) for box in boxes), truth)
    assert found.xywh.tolist() == boxes


def test_ids_become_positions(truth):
    found = coco.read_results(make_results([(0, 5, BOX, 0.5), (9, 3, BOX, 1)]), truth)
    assert (found.image.tolist(), found.label.tolist()) == ([1, 0], [0, 1])
    assert found.xywh.tolist() == [list(BOX)] * 2 and found.score.tolist() == [0.5, 1]


def test_round_trip(tmp_path):
    content, results = random_case(3)
    truth = replace(coco.read_truth(content), split="val", fingerprint="f00d")
    truth = replace(truth, pictures={truth.image_ids[1]: "identity"})
    truth = replace(truth, ignore=~truth.crowd & (truth.label == 1))
    detections = coco.read_results(results, truth)
    detections = replace(
        detections, fitted_on={int(detections.image[0]): "a.png"}, fit_pictures=("x",)
    )
    coco.write_truth(tmp_path / "truth.json", truth)
    coco.write_results(tmp_path / "results.json", detections, truth)
    assert_equal(asdict(coco.read_truth(tmp_path / "truth.json")), asdict(truth))
    assert_equal(asdict(coco.read_results(tmp_path / "results.json", truth)), asdict(detections))


SAVED_FORMS = {
    "indented": lambda r: json.dumps(r, indent=2).replace("\n", "\r\n").encode(),
    "bom": lambda r: json.dumps(r).encode("utf-8-sig"),
    "utf-16": lambda r: json.dumps(r).encode("utf-16"),
    "nested": lambda r: json.dumps([{"parts": [{}, {}] * 9} | e for e in r]).encode(),
    "braces in text": lambda r: json.dumps([{"note": "}, {" * 9} | e for e in r]).encode(),
    "float ids": lambda r: json.dumps([e | {"image_id": e["image_id"] * 1.0} for e in r]).encode(),
    "quoted": lambda r: json.dumps(
        [e | {k: str(e[k]) for k in ("image_id", "score")} for e in r]
    ).encode(),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_read_alike(form, tmp_path):
    content, results = random_case(4)
    truth = coco.read_truth(content)
    (tmp_path / "r.json").write_bytes(SAVED_FORMS[form](results))
    expected = asdict(coco.read_results(results, truth))
    assert_equal(asdict(coco.read_results(tmp_path / "r.json", truth)), expected)


def test_numpy_forms_read_alike():
    content, results = random_case(4)
    truth = coco.read_truth(content)
    rows = np.array([[r["image_id"], *r["bbox"], r["score"], r["category_id"]] for r in results])
    scalars = [
        {"image_id": np.int64(row[0]), "bbox": row[1:5], "score": row[5], "category_id": row[6]}
        for row in rows
    ]
    for form in (rows, scalars):
        assert_equal(
            asdict(coco.read_results(form, truth)), asdict(coco.read_results(results, truth))
        )
    with pytest.raises(InputError, match="seven columns"):
        coco.read_results(rows[:, :6], truth)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"image_id": 4}, "entry 7 has image_id 4,"),
        ({"image_id": "09"}, r"entry 7 has image_id '09',.*\[9, 0\]"),
        ({"category_id": 0}, "entry 7 has category_id 0,"),
        ({"score": float("nan")}, "entry 7 .* score nan"),
        ({"bbox": [0, float("inf"), 1, 1]}, r"entry 7 has bbox \[0.0, inf"),
        ({"bbox": [0, 0, 5, -1]}, "entry 7 .* negative size"),
        ({"bbox": [0, 0, 5]}, r"entry 7 has the bbox \[0.0, 0.0, 5.0\]"),
        ({"bbox": [0, 0, 5, 5, 0.3]}, "entry 7 has 5 numbers .* oriented box"),
        ({"bbox": None}, "entry 7 has no bbox"),
        ({"class": "boat"}, "entry 7 is of the class 'boat'.*'class 5', 'class 3'"),
        ({"score": None}, r"\$\[7\].score"),
    ],
)
def test_a_bad_entry_is_named(fault, message, truth, tmp_path):
    results = make_results([(9, 5, BOX, 1)] * 10)
    results[7] |= fault
    (tmp_path / "bad.json").write_text(json.dumps(results))
    with pytest.raises(InputError, match=f"bad.json.*{message}"):
        coco.read_results(tmp_path / "bad.json", truth)
    with pytest.raises(InputError, match=message):
        coco.read_results(results, truth)


def test_a_sliver_left_by_clipping_is_kept(truth):
    assert len(coco.read_results(make_results([(9, 5, (927.2, 1, -0.2, 408), 0)]), truth)) == 1


@pytest.mark.parametrize("text", ["", '[{"image_id": 9', "{}", "\xff", "[" * 100_000])
def test_other_files_are_refused(text, truth, tmp_path):
    (tmp_path / "x.json").write_text(text, "latin-1")
    with pytest.raises(InputError, match=r"x\.json is not"):
        coco.read_results(tmp_path / "x.json", truth)
    with pytest.raises(InputError, match=r"x\.json is not"):
        coco.read_truth(tmp_path / "x.json")


def test_truth_with_every_number_as_a_float():
    content, _ = random_case(3)
    truth = coco.read_truth(json.loads(json.dumps(content), parse_int=float))
    assert_equal(asdict(truth), asdict(coco.read_truth(content)))
    assert {type(id_) for id_ in truth.image_ids + truth.category_ids} == {int}


def test_truth_needs_no_area_and_distinct_ids():
    content = make_truth([(1, 1, BOX)])
    del content["annotations"][0]["area"], content["annotations"][0]["iscrowd"]
    assert coco.read_truth(content).area.tolist() == [12]
    with pytest.raises(InputError, match="two images have the id 1"):
        coco.read_truth(make_truth([], images=[1, 2, 1]))
    with pytest.raises(InputError, match="annotation 0 has image_id 3"):
        coco.read_truth(make_truth([(3, 1, BOX)]))


def test_as_written_lets_faulty_boxes_through_for_repair():
    content = make_truth([(1, 1, (9, 9, -5, 3))] * 4)
    _, empty, outlined, missing = content["annotations"]
    empty.update(bbox=[], area=None, segmentation={"counts": "0", "size": [1, 1]})
    outlined.update(bbox=None, area=None, segmentation=[[1, 2, 5, 2, 3, 9], [0, 4, 1, 4, 1, 5]])
    del missing["bbox"]
    truth = coco.read_truth(content, as_written=True)
    assert truth.xywh.tolist() == [[9, 9, -5, 3], [0, 0, 0, 0], [0, 2, 5, 7], [0, 0, 0, 0]]
    assert truth.area[1:3].tolist() == [0, 35]
    with pytest.raises(InputError, match="annotation 1 has no bbox"):
        coco.read_truth(content)


@pytest.mark.parametrize("as_written", [False, True])
def test_a_rotated_box_of_cvat_is_not_read_as_upright(as_written):
    content = make_truth([(1, 1, BOX)] * 2)
    content["annotations"][0]["attributes"] = {"rotation": 180.0, "occluded": False}
    assert not coco.read_truth(content, as_written=as_written).crowd.any()
    content["annotations"][1]["attributes"] = {"rotation": 90.0}
    truth, (x, y, w, h) = coco.read_truth(content, as_written=as_written), BOX
    assert truth.shapes.angle.tolist() == [0, np.pi / 2] and not truth.crowd.any()
    assert np.allclose(truth.xywh, [BOX, [x + (w - h) / 2, y + (h - w) / 2, h, w]])


def test_unknown_images_can_be_left_aside(truth):
    results = make_results([(4, 5, BOX, 0.1), (0, 5, BOX, 0.2)])
    assert coco.read_results(results, truth, skip_unknown_images=True).score.tolist() == [0.2]
    with pytest.raises(InputError, match="entry 0 has image_id 4"):
        coco.read_results(results[:1], truth, skip_unknown_images=True)
