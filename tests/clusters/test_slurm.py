"""On a real Slurm: these run when MMRSDET_SLURM_PARTITION names a partition with two CPUs.

The nodes must see pytest's temporary folder (`--basetemp`).
"""

import os
import subprocess

import pytest

from mmrsdet.cli import main
from mmrsdet.sweeps.records import read_record
from tests.runs import CHECKOUT, CONFIG, on_cpus, options, saved


@pytest.fixture
def partition():
    reason = "needs a Slurm cluster: MMRSDET_SLURM_PARTITION does not name a partition"
    return os.environ.get("MMRSDET_SLURM_PARTITION") or pytest.skip(reason)


def test_the_scripts_train_and_test_in_two_tasks(partition, scenes, tmp_path):
    run, results = tmp_path / "my run", tmp_path / "my results.json"
    for script, *arguments in (
        ("slurm_train.sh", run),
        ("slurm_test.sh", run / "epoch_2.pth", "--out", results),
    ):
        command = [CHECKOUT / "tools" / script, partition, "my job", CONFIG, *arguments]
        environment = on_cpus(GPUS="2", GPUS_PER_NODE="0", CPUS_PER_TASK="1")
        subprocess.run([*command, *options(scenes, run)], env=environment, check=True, timeout=600)
    assert saved(run / "epoch_2.pth")["meta"]["iter"] == 2 and results.stat().st_size > 2


def sweep(scenes, folder, *slurm):
    grid = ["--grid", "model.roi_head.bbox_roi_extractor.fusion=unknown,concat"]
    main(["sweep", CONFIG, *grid, *options(scenes, folder), "--slurm", *slurm])


def test_a_sweep_runs_as_jobs_and_outlives_one_that_fails(partition, scenes, tmp_path):
    resources = f"partition={partition}", "gpus_per_node=0", "cpus_per_task=1", "time=10"
    with pytest.raises(SystemExit, match="1 of 2 runs failed"):
        sweep(scenes, tmp_path / "my sweep", *resources)
    (record,) = tmp_path.rglob("record.json")
    assert read_record(record.parent).training_seconds > 0


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("partition=no-such-partition", "Slurm refused"),
        ("time=1:00:00", "number of minutes"),
        ("partiton=x", "partiton"),
    ],
)
def test_a_mistaken_option_is_one_message(partition, scenes, tmp_path, option, message):
    with pytest.raises(SystemExit, match=message):
        sweep(scenes, tmp_path, "gpus_per_node=0", option)


def test_a_machine_without_slurm_says_so(scenes, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match="needs sbatch"):
        sweep(scenes, tmp_path)
