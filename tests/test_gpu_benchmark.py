"""benchmarks/gpu.py's own logic. `--rehearse` runs its stages."""

import shutil
import time

import pytest
import torch

from benchmarks import gpu
from tests.tensors import HAS_GPU, cuda, needs_cuda


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu, "PAGE", shutil.copy(gpu.PAGE, tmp_path / "gpu.md"))
    monkeypatch.setattr(gpu, "write_scenes", lambda *arguments: None)
    monkeypatch.setattr(gpu, "STAGES", {"One": lambda run: run.python("-c", "print(42)").strip()})
    monkeypatch.setattr(gpu.os, "environ", gpu.os.environ.copy())
    return gpu.PAGE


def exit_status(*arguments):
    with pytest.raises(SystemExit) as stopped:
        gpu.main(list(arguments))
    return stopped.value.code


def test_a_rehearsal_writes_nothing(page, capsys):
    before = page.read_bytes()
    assert exit_status("--rehearse") == 0
    assert "passed: 42" in capsys.readouterr().out and page.read_bytes() == before


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_with_no_gpu_it_names_the_rehearsal(page):
    assert "--rehearse" in exit_status()


@needs_cuda
def test_on_cuda_a_failure_is_written_and_the_next_stage_runs(page, monkeypatch):
    monkeypatch.setattr(gpu, "STAGES", {"Two": lambda run: run.python("-c", "1/0")} | gpu.STAGES)
    ending = page.read_text(encoding="utf-8").split("<!-- end -->")[1]
    with cuda():
        assert "failed" in exit_status()
        name = torch.cuda.get_device_name()
    text = page.read_text(encoding="utf-8")
    assert "FAILED: exit status 1" in text and "passed: 42" in text and name in text
    assert "has not been run" not in text and text.endswith(ending)


def test_a_stage_is_ended_at_the_deadline(tmp_path):
    run = gpu.Run("cpu", tmp_path, deadline=time.monotonic() + 0.2)
    with pytest.raises(gpu.StageError, match="time"):
        run.python("-c", "import time; time.sleep(600)")
