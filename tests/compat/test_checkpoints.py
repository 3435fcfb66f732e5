import os
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pytest
import safetensors.torch
import torch
from mmengine.config import ConfigDict
from mmengine.logging import MessageHub
from mmengine.runner.checkpoint import CheckpointLoader

from mmrsdet.compat.checkpoints import write_checkpoint
from mmrsdet.errors import InputError


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def load(path):
    return CheckpointLoader.load_checkpoint(str(path), "cpu")


def as_mmengine_builds_it():
    hub = MessageHub("checkpoint test")
    hub.update_scalar("train/loss", 0.5)
    hub.update_info("best_score", np.float64(0.25))
    return {
        "meta": {"seed": np.int64(3), "dataset_meta": {"classes": ("ship",), "palette": np.eye(3)}},
        "state_dict": {"weight": torch.arange(3.0)},
        "message_hub": hub.state_dict(),
        "param_schedulers": [{"milestones": Counter([8, 11])}],
    }


def test_what_we_write_needs_only_torchs_weights_only_loader(tmp_path):
    checkpoint = as_mmengine_builds_it()
    checkpoint["meta"]["options"] = ConfigDict(root=tmp_path)
    write_checkpoint(checkpoint, str(tmp_path / "a.pth"))
    saved = torch.load(tmp_path / "a.pth", weights_only=True)
    assert saved["meta"]["mmrsdet_format"] == 2
    assert saved["message_hub"]["runtime_info"] == {"best_score": 0.25}
    assert saved["param_schedulers"][0]["milestones"][8] == 1
    assert saved["param_schedulers"][0]["milestones"][9] == 0


def test_an_ordinary_mmdet_checkpoint_loads(tmp_path):
    torch.save(as_mmengine_builds_it(), tmp_path / "a.pth")
    saved = load(tmp_path / "a.pth")
    assert saved["state_dict"]["weight"].tolist() == [0, 1, 2]
    assert saved["meta"]["seed"] == 3


def test_safetensors_load(tmp_path):
    safetensors.torch.save_file({"weight": torch.ones(2)}, tmp_path / "a.safetensors")
    assert load(tmp_path / "a.safetensors")["weight"].tolist() == [1, 1]


def test_code_in_a_checkpoint_is_refused_and_never_run(tmp_path):
    torch.save({"meta": MakesAFolder(tmp_path / "made")}, tmp_path / "a.pth")
    with pytest.raises(InputError, match=r"a.pth would run code \(posix.mkdir\)"):
        load(tmp_path / "a.pth")
    assert not (tmp_path / "made").exists()


def test_a_truncated_file_and_a_newer_format_are_refused(tmp_path):
    path = tmp_path / "a.pth"
    torch.save({"meta": {"mmrsdet_format": 3}}, path)
    with pytest.raises(InputError, match="newer mmrsdet"):
        load(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="cut short"):
        load(path)


def test_a_devices_fault_is_not_blamed_on_the_file(tmp_path):
    torch.save({"state_dict": {"weight": torch.ones(1)}}, tmp_path / "a.pth")
    with pytest.raises(InputError, match="is whole, but cannot be put on cuda:99"):
        CheckpointLoader.load_checkpoint(str(tmp_path / "a.pth"), "cuda:99")


def test_code_in_the_old_format_is_refused_too(tmp_path):
    hostile = {"meta": MakesAFolder(tmp_path / "made")}
    torch.save(hostile, tmp_path / "a.pth", _use_new_zipfile_serialization=False)
    with pytest.raises(InputError, match="would run code"):
        load(tmp_path / "a.pth")
    assert not (tmp_path / "made").exists()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.pth"
    write_checkpoint(as_mmengine_builds_it(), str(path))
    with pytest.raises(Exception, match=r"pickle|local object"):
        write_checkpoint({"meta": {"unwritable": lambda: None}}, str(path))
    assert os.listdir(tmp_path) == ["a.pth"]
    assert load(path)["meta"]["seed"] == 3


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The address of `tmp_path` on loopback."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_runs_no_code_and_is_kept_only_if_it_loads(tmp_path, served):
    torch.save({"meta": MakesAFolder(tmp_path / "made")}, tmp_path / "a.pth")
    with pytest.raises(InputError, match=f"{served}/a.pth would run code"):
        load(f"{served}/a.pth")
    assert not (tmp_path / "made").exists()
    torch.save(as_mmengine_builds_it(), tmp_path / "a.pth")
    assert load(f"{served}/a.pth")["meta"]["seed"] == 3
    (tmp_path / "a.pth").unlink()
    assert load(f"{served}/a.pth")["meta"]["seed"] == 3
    with pytest.raises(InputError, match="cannot download"):
        load(f"{served}/b.pth")
