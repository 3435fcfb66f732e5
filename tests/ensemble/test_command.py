import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from pycocotools.coco import COCO

from mmrsdet.annotations.coco import write_results, write_truth
from mmrsdet.cli import main
from mmrsdet.errors import InputError
from mmrsdet.scoring import evaluate
from tests.ensemble.simulation import random_truth, three_models

VAL = "--results good=good_val.json timid=timid_val.json sloppy=sloppy_val.json"
TEST = VAL.replace("_val", "_test")
WEIGHTS = "--weights good=2 timid=1 sloppy=0"


def ensemble(command):
    main(["ensemble", *command.split()])


def read(name):
    return json.loads(Path(name).read_text())


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for split, truth in (("val", random_truth(30)), ("test", random_truth(20, 101, seed=1))):
        write_truth(f"{split}.json", truth)
        models = three_models(truth)
        for name, boxes in models.items():
            write_results(f"{name}_{split}.json", boxes, truth)
        renumbered = replace(
            truth, category_ids=[3, 1, 2], classes=["Ship", "storage_tank", "bridge"]
        )
        write_truth("renumbered.json", renumbered)
        write_results(f"renumbered_{split}.json", models["timid"], renumbered)


def fit(options=VAL, out="ensemble.json"):
    ensemble(f"fit --truth val.json {options} --out {out}")


def test_fit_prints_every_rival_and_apply_writes_plain_coco(capsys):
    fit()
    table = capsys.readouterr().out.splitlines()[4:16]
    experiments = [f"experiment {number}" for number in range(2, 8)]
    titles = [
        "good",
        "timid",
        "sloppy",
        "equal weights",
        *experiments,
        "paper fit",
        "calibrated fit",
    ]
    assert [line.split("  ")[0] for line in table] == titles
    assert f"{100 * evaluate('val.json', 'good_val.json').metrics['iou/mAP']:.1f}" in table[0]

    ensemble(f"apply ensemble.json {TEST} --out fused.json")
    assert len(COCO("test.json").loadRes("fused.json").anns) == len(read("fused.json"))
    fused, single = (
        evaluate("test.json", name).metrics for name in ("fused.json", "good_test.json")
    )
    assert fused["iou/mAP"] > single["iou/mAP"]


def test_scoring_on_the_fit_images_must_be_asked_for():
    fit()
    ensemble(f"apply ensemble.json {VAL} --out fused.json")
    ensemble("apply --weights a=1 b=1 --results a=fused.json b=good_val.json --out twice.json")
    for name in ("fused.json", "twice.json"):
        with pytest.raises(InputError, match="30 of these images"):
            evaluate("val.json", name)
    assert evaluate("val.json", "fused.json", allow_fit_images=True).metrics["iou/mAP"] > 0.5


def test_fit_leaves_other_images_aside():
    Path("both.json").write_text(json.dumps(read("good_test.json") + read("good_val.json")))
    fit()
    fit(VAL.replace("good_val", "both"), "again.json")
    assert read("again.json") == read("ensemble.json")


def remove_names(*files):
    for file in files:
        entries = [{k: v for k, v in entry.items() if k != "class"} for entry in read(file)]
        Path(file).write_text(json.dumps(entries))


@pytest.mark.parametrize("named", [False, True])
def test_classes_in_another_order_are_matched_by_name(named):
    categories = "" if named else " --categories timid=renumbered.json"
    if not named:
        remove_names("renumbered_val.json", "renumbered_test.json")
    fit()
    fit(VAL.replace("timid_val", "renumbered_val") + categories, "again.json")
    assert read("again.json") == read("ensemble.json")
    renumbered = TEST.replace("timid_test", "renumbered_test") + categories
    for rule, others in (("ensemble.json", ""), (WEIGHTS, "" if named else " good=val.json")):
        ensemble(f"apply {rule} {TEST} --out fused.json")
        ensemble(f"apply {rule} {renumbered}{others} --out again.json")
        assert read("again.json") == read("fused.json")


def test_different_classes_are_refused():
    fit()
    Path("other.json").write_text(Path("val.json").read_text().replace("bridge", "harbor"))
    with pytest.raises(SystemExit, match=r"'timid' .* lacks \['bridge'\] and adds \['harbor'\]"):
        fit(f"{VAL} --categories timid=other.json")
    Path("timid_test.json").write_text(Path("timid_test.json").read_text().replace("ship", "boat"))
    for rule in ("ensemble.json", WEIGHTS):
        with pytest.raises(SystemExit, match=r"timid_test.json: entry \d+ is of the class 'boat'"):
            ensemble(f"apply {rule} {TEST} --out fused.json")
    remove_names("good_test.json")
    Path("good_test.json").write_text(json.dumps([{**read("good_test.json")[0], "category_id": 0}]))
    with pytest.raises(SystemExit, match="'good' uses category_id 0"):
        ensemble(f"apply ensemble.json {TEST} --out fused.json")


def test_nameless_results_are_not_guessed_among_two_numberings():
    remove_names("sloppy_test.json")
    ensemble(f"apply {WEIGHTS} {TEST} --out fused.json")
    for options in (f"{TEST} --categories good=val.json", TEST.replace("timid_", "renumbered_")):
        with pytest.raises(SystemExit, match=r"\['sloppy'\] are unknown"):
            ensemble(f"apply {WEIGHTS} {options} --out out.json")


@pytest.mark.parametrize("dummy", ["ship", "harbours"])
def test_roboflows_dummy_category_is_no_class_of_the_models(dummy):
    fit(out="plain.json")
    truth = read("val.json")
    truth["categories"].insert(0, {"id": 0, "name": dummy})
    Path("roboflow.json").write_text(json.dumps(truth))
    fit(f"{VAL} --categories good=roboflow.json", "member.json")
    ensemble(f"fit --truth roboflow.json {VAL} --categories good=val.json --out truth.json")
    for name in ("plain", "member", "truth"):
        ensemble(f"apply {name}.json {TEST} --out {name}_fused.json")
    assert read("member_fused.json") == read("truth_fused.json") == read("plain_fused.json")


def test_a_member_in_another_convention_or_on_its_training_images_is_named():
    entries = read("timid_val.json")
    Path("timid_val.json").write_text(json.dumps([e | {"fitted_on": ""} for e in entries]))
    with pytest.raises(SystemExit, match="'timid' was trained or fitted on"):
        fit()
    for entry in entries:
        x, y, width, height = entry["bbox"]
        entry["bbox"] = [x, y, max(x + width, 0), max(y + height, 0)]
    Path("timid_val.json").write_text(json.dumps(entries))
    with pytest.raises(SystemExit, match="'timid': its boxes seem to be corners"):
        fit()


def rewrite(file, change):
    Path(file).write_text(json.dumps([entry | change(entry["image_id"]) for entry in read(file)]))


def test_ids_written_as_text_name_the_same_images():
    ensemble(f"apply {WEIGHTS} {TEST} --out fused.json")
    rewrite("timid_test.json", lambda id_: {"image_id": str(id_)})
    ensemble(f"apply {WEIGHTS} {TEST} --out again.json")
    assert read("again.json") == read("fused.json")


def test_results_with_made_up_ids_go_by_their_files():
    fit()
    ensemble(f"apply ensemble.json {TEST} --out fused.json")
    for split in ("val", "test"):
        files = {image["id"]: image["file_name"] for image in read(f"{split}.json")["images"]}
        for shift, name in enumerate(("good", "timid", "sloppy"), 500):
            rewrite(
                f"{name}_{split}.json",
                lambda id_, s=shift, f=files: {"image_id": id_ + s, "source": f"in/{f[id_]}"},
            )
    ensemble(f"apply ensemble.json {TEST} --out again.json")
    expected, found = (evaluate("test.json", f"{n}.json").metrics for n in ("fused", "again"))
    assert found["iou/mAP"] == expected["iou/mAP"]
    ensemble(f"apply ensemble.json {VAL} --out seen.json")
    with pytest.raises(InputError, match="30 of these images"):
        evaluate("val.json", "seen.json")


def test_empty_results_are_fine():
    Path("none.json").write_text("[]")
    ensemble("apply --weights a=1 b=1 --results a=none.json b=none.json --out fused.json")
    assert read("fused.json") == []
    ensemble("apply --weights a=1 b=1 --results a=none.json b=good_val.json --out fused.json")
    assert len(read("fused.json")) == sum(box["score"] > 0.5 for box in read("good_val.json"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"apply {TEST}", "either an ensemble file or --weights"),
        (f"apply val.json {WEIGHTS} {TEST}", "either an ensemble file or --weights"),
        (f"apply val.json {TEST}", "val.json is not an ensemble file"),
        (f"apply val.json {TEST} --iou-threshold 0.6", "holds its own thresholds"),
        (f"apply {WEIGHTS} {TEST} --iou-threshold 50", "between 0 and 1"),
        (f"apply {WEIGHTS} other=1 {TEST}", "'other' is missing"),
        (f"apply {WEIGHTS} {TEST} good=good_val.json", "'good' is given twice"),
        (f"apply {WEIGHTS} {TEST.replace('good_test', 'absent')}", "absent.json"),
        (f"apply {WEIGHTS} {TEST.replace('timid_test', 'timid_val')}", "'timid' shares none"),
        (f"fit --truth val.json {TEST}", "the truth does not list"),
        ("fit --truth val.json --results good=good_val.json", "two or more models"),
    ],
)
def test_mistakes_get_a_message_and_write_nothing(command, message):
    with pytest.raises(SystemExit, match=message):
        ensemble(f"{command} --out out.json")
    assert not Path("out.json").exists()


def test_an_input_is_never_overwritten():
    before = read("good_test.json")
    with pytest.raises(SystemExit, match="one of the inputs"):
        ensemble(f"apply {WEIGHTS} {TEST} --out ./good_test.json")
    assert read("good_test.json") == before


def test_needs_no_torch():
    check = "import sys, mmrsdet.ensemble; assert not {'torch', 'mmengine'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
