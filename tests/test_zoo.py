import subprocess
import sys
from types import SimpleNamespace

import pytest
from scipy import stats

from benchmarks import zoo
from mmrsdet.engine.config import SHIPPED_CONFIGS, read_config
from mmrsdet.sweeps.records import write_record
from mmrsdet.sweeps.settings import settings_that_matter


def test_the_tables_and_metafiles_are_those_of_the_records():
    stale = [path.name for path, text in zoo.generate() if path.read_text("utf-8") != text]
    assert not stale, "run python -m benchmarks.zoo"


@pytest.mark.parametrize(
    ("edit", "has_changed"),
    [
        ("train_dataloader = dict(num_workers=7)", False),
        ("default_hooks = dict(checkpoint=dict(interval=3), logger=dict(interval=1))", False),
        ("train_dataloader = dict(batch_size=7)", True),
        ("load_from = 'a.pth'", True),
    ],
)
def test_a_row_stays_and_is_marked_if_a_setting_that_matters_has_changed(
    tmp_path, monkeypatch, edit, has_changed
):
    shipped = SHIPPED_CONFIGS / "ablation/fpn_small_nwpu.py"
    record = zoo.records_of(shipped)[0]
    record.settings = settings_that_matter(read_config(shipped).to_dict())
    write_record(tmp_path / "benchmarks" / shipped.stem / "seed0", record)
    monkeypatch.setattr(zoo, "ROOT", tmp_path)
    (edited := tmp_path / shipped.name).write_text(f"_base_ = {str(shipped)!r}\n{edit}")
    (row,) = zoo.results_table({"fpn": zoo.records_of(edited)}).rows
    assert row[0] == "fpn" + " †" * has_changed


@pytest.mark.parametrize(
    ("shift", "verdict"), [(0.05, "holds"), (0.01, "within the noise"), (-0.05, "does not hold")]
)
def test_a_claims_interval_is_that_of_a_t_test(shift, verdict):
    scores = {"fpn-mlff": [0.49 + shift, 0.5 + shift, 0.52 + shift], "fpn": [0.49, 0.5, 0.51]}
    arms = {arm: [SimpleNamespace(metrics={"iou/mAP": v}) for v in scores[arm]] for arm in scores}
    low, high = stats.ttest_ind(*scores.values()).confidence_interval()
    first, second, *_ = zoo.claims_table(arms).rows
    assert first[3:] == [f"{100 * low:+.1f} to {100 * high:+.1f}", verdict]
    assert second[-1] == "not run"


def test_mim_lists_every_config():
    pytest.importorskip("mim")
    command = [sys.executable, "-m", "mim", "search", "mmrsdet", "--valid-config"]
    listed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert [
        path.stem for path in SHIPPED_CONFIGS.glob("[!_]*/*.py") if repr(path.stem) not in listed
    ] == []
