import pytest

from mmrsdet.errors import InputError
from mmrsdet.sweeps.records import RECORD, Record, Split, read_record, write_record
from mmrsdet.sweeps.summary import summary_table

VERSION_1 = """{"format_version": 1, "seed": 2, "metrics": {"iou/mAP": 0.5, "iou/mAP_small": null},
"parameters": 1500000, "training_seconds": 90.0, "train_split": {"name": "a", "fingerprint": "1"},
"test_split": {"name": "b", "fingerprint": "2"}, "versions": {}, "hardware": "CPU",
"config": {"work_dir": "w", "train_cfg": {"max_epochs": 3}}}"""


def record(mean_ap, fingerprint="f", name="test"):
    split = Split(name, fingerprint)
    return Record(
        seed=0,
        metrics={"iou/mAP": mean_ap},
        parameters=2_000_000,
        training_seconds=90,
        train_split=split,
        test_split=split,
        versions={},
        hardware="",
    )


def test_means_spreads_and_gains_by_hand():
    rows = {
        "base": [record(0.4), record(0.5), record(0.6)],
        "better": [record(0.52, name="the same images")],
        "other images": [record(0.9, "g")],
    }
    table = summary_table(rows, "base")
    columns = dict(zip(table.header, zip(*table.rows, strict=True), strict=True))
    assert columns["IoU mAP"] == ("50.0 ± 10.0", "52.0", "90.0")
    assert columns["IoU mAP gain"] == ("", "+2.0", "")
    assert table.rows[0][-3:] == ["3", "2.0", "1.5"]


def test_flops_are_shown_for_the_records_that_have_them():
    rows = {"new": [record(0.4), record(0.5), record(0.6)], "old": [record(0.5)]}
    assert "GFLOPs" not in summary_table(rows, "new").header
    rows["new"][0].flops, rows["new"][1].flops = 12_000_000_000, 13_000_000_000
    table = summary_table(rows, "new")
    assert [row[table.header.index("GFLOPs")] for row in table.rows] == ["12.5", ""]


def test_no_gain_is_given_when_the_baseline_failed():
    assert summary_table({"a": [record(0.1)], "b": [record(0.2)]}, "base").rows[1][-4] == ""


def test_a_version_1_record_opens(tmp_path):
    (tmp_path / RECORD).write_text(VERSION_1)
    assert read_record(tmp_path).metrics == {"iou/mAP": 0.5, "iou/mAP_small": None}
    assert read_record(tmp_path).settings["train_cfg"] == {"max_epochs": 3}


def test_the_seeds_of_a_row_store_their_settings_once(tmp_path):
    records = [record(0.4), record(0.5)]
    for seed, each in enumerate(records):
        each.seed, each.commit, each.settings = seed, "abc1234", {"model": {"depth": 18}}
        write_record(tmp_path / f"seed{seed}", each)
    assert sum(path.read_text().count("depth") for path in tmp_path.rglob("*.json")) == 1
    assert [read_record(tmp_path / f"seed{seed}") for seed in (0, 1)] == records


@pytest.mark.parametrize(
    ("text", "message"), [('{"format_version": 3}', "newer"), (VERSION_1[:50], "damaged")]
)
def test_other_records_are_refused(tmp_path, text, message):
    (tmp_path / RECORD).write_text(text)
    with pytest.raises(InputError, match=message):
        read_record(tmp_path)
