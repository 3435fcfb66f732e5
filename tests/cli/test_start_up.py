import json
import subprocess
import sys

import pytest

from mmrsdet.cli import COMMANDS

WITHOUT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1].split()))
from mmrsdet.cli import main
main(sys.argv[2:])
"""


def run_without(modules, *arguments, **settings):
    command = [sys.executable, "-W", "error", "-c", WITHOUT, modules, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True, **settings)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_needs_no_large_library(command):
    assert "usage:" in run_without("torch mmengine numpy", command, "--help").stdout


def test_commands_with_no_network_need_no_torch_and_warn_of_nothing(scenes, tmp_path):
    def run(*arguments):
        assert not run_without("torch mmengine", *arguments, cwd=tmp_path).stderr

    run("check-data", "nwpu", scenes)
    run("export-coco", "nwpu", scenes, "--split", "all", "--out", "truth.json")
    boxes = json.loads((tmp_path / "truth.json").read_text())["annotations"]
    (tmp_path / "r.json").write_text(json.dumps([box | {"score": 0.9} for box in boxes]))
    run("evaluate", "truth.json", "r.json")
    results = "--results", "a=r.json", "b=r.json"
    run("ensemble", "fit", "--truth", "truth.json", *results, "--out", "fit.json")
    run("ensemble", "apply", "fit.json", *results, "--out", "fused.json")


def test_a_reader_that_stops_early_gets_no_complaint(scenes, tmp_path):
    command = [sys.executable, "-m", "mmrsdet", "check-data", "nwpu", scenes]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
