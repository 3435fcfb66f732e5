import re
import sys

import pytest
from PIL import Image

from mmrsdet.cli import main


def test_the_demo_learns_and_says_that_its_data_is_synthetic(tmp_path, capsys):
    main(["demo", "--work-dir", str(tmp_path)])
    report = capsys.readouterr().out
    assert "unseen SYNTHETIC" in report
    assert float(re.search(r"^IoU +\S+ +(\S+)", report, re.MULTILINE)[1]) > 0.7
    assert Image.open(tmp_path / "run_1/detections.png").entropy() > 3


def test_doctor_runs_each_operator(capsys):
    main(["doctor"])
    assert capsys.readouterr().out.count("on cpu") == 6


def test_doctor_names_the_remedy_for_a_missing_package(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mmcv", None)
    with pytest.raises(SystemExit, match="1 of the checks failed"):
        main(["doctor"])
    assert "pip install mmcv-lite==2.1.0" in capsys.readouterr().out
