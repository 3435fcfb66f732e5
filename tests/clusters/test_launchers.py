import json
import os
import shutil
import subprocess
import sys

import pytest
import torch

from mmrsdet.cli import main
from tests.runs import CHECKOUT, CONFIG, CONFIG_FILE, free_port, on_cpus, options, saved

SAVE_EACH_RANK = """
import torch
from mmdet.registry import HOOKS
from mmengine.hooks import Hook

@HOOKS.register_module()
class SaveEachRank(Hook):
    def after_train(self, runner):
        torch.save(list(runner.model.parameters()), f"{runner.work_dir}/rank{runner.rank}.pt")
"""


def on_two_nodes(folder, script, *arguments, node_options=((), ())):
    """Two launchers on loopback, which share no current folder. Returns their errors and codes."""
    shared = on_cpus(NNODES="2", PORT=free_port(), PYTHONPATH=str(folder))
    nodes = []
    for rank, more in enumerate(node_options):
        (home := folder / f"node {rank}").mkdir(exist_ok=True)
        command = [CHECKOUT / "tools" / script, *arguments, *more]
        environment = shared | {"NODE_RANK": str(rank)}
        with (home / "output").open("w") as log:
            nodes.append(
                subprocess.Popen(command, env=environment, cwd=home, stdout=log, stderr=log)
            )
    try:
        codes = [node.wait(timeout=300) for node in nodes]
    finally:
        for node in nodes:
            node.terminate()
    return codes, (folder / "node 0/output").read_text()


def base_rate(checkpoint):
    return saved(checkpoint)["optimizer"]["param_groups"][0]["initial_lr"]


def test_two_nodes_agree_on_their_weights_and_scale_the_learning_rate(scenes, trained, tmp_path):
    (tmp_path / "each_rank.py").write_text(SAVE_EACH_RANK)
    (config := tmp_path / "my config.py").write_text(
        f"_base_ = {str(CONFIG_FILE)!r}\n"
        "custom_imports = dict(imports=['mmrsdet.plugin', 'each_rank'])\n"
        "custom_hooks = [*_base_.custom_hooks, dict(type='SaveEachRank')]\n"
    )
    run = tmp_path / "my run"
    codes, output = on_two_nodes(tmp_path, "dist_train.sh", config, "1", *options(scenes, run))
    assert codes == [0, 0], output
    torch.testing.assert_close(saved(run / "rank0.pt"), saved(run / "rank1.pt"), atol=0, rtol=0)
    # Each rank takes half of the 8 images, in one batch.
    assert saved(run / "epoch_2.pth")["meta"]["iter"] == 2
    assert base_rate(run / "epoch_2.pth") == pytest.approx(2 * base_rate(trained))


def test_two_nodes_score_as_one_process_does(scenes, trained, tmp_path):
    def settings(name):
        return [
            "--fp32",
            "--out",
            str(tmp_path / f"{name}.json"),
            *options(scenes, tmp_path / name),
        ]

    codes, output = on_two_nodes(tmp_path, "dist_test.sh", CONFIG, trained, "1", *settings("two"))
    assert codes == [0, 0], output
    main(["test", CONFIG, str(trained), *settings("one")])
    # The 13 images do not divide by two, so one rank sees an image twice.
    two, one = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("two", "one"))
    assert one and [row["image_id"] for row in two] == [row["image_id"] for row in one]
    assert [row["score"] for row in two] == pytest.approx([row["score"] for row in one], abs=1e-4)
    two, one = (
        json.loads(next(tmp_path.glob(f"{n}/*/*.json")).read_text()) for n in ("two", "one")
    )
    keys = [key for key in one if "iou/" in key]
    assert keys and [two[k] for k in keys] == pytest.approx([one[k] for k in keys], nan_ok=True)


def test_nodes_that_see_different_checkpoints_stop(scenes, trained, tmp_path):
    (tmp_path / "node 0").mkdir()
    shutil.copy(trained.with_name("epoch_1.pth"), tmp_path / "node 0")
    arguments = CONFIG, "1", "--resume", *options(scenes, ".")
    codes, output = on_two_nodes(tmp_path, "dist_train.sh", *arguments)
    assert all(codes) and "would resume at different steps" in output


def mim(*arguments, cwd):
    pytest.importorskip("mim")
    command = [sys.executable, "-m", "mim", *arguments]
    subprocess.run(command, cwd=cwd, env=on_cpus(), check=True, timeout=300)


def test_mim_trains_a_config_given_by_name_in_two_processes(scenes, tmp_path):
    launcher = ["--launcher", "pytorch", "--gpus", "2", "--port", free_port()]
    mim("train", "mmrsdet", f"{CONFIG}.py", *launcher, *options(scenes, "my run"), cwd=tmp_path)
    assert saved(tmp_path / "my run/epoch_2.pth")["meta"]["iter"] == 2


def test_mim_searches_a_grid(scenes, tmp_path):
    # mim gridsearch splits its arguments at spaces.
    (tmp_path / "data").symlink_to(scenes)
    search = "--search-args=--optim_wrapper.optimizer.lr 0.001 0.003"
    mim("gridsearch", "mmrsdet", f"{CONFIG}.py", search, *options("data", "run"), cwd=tmp_path)
    rates = sorted(map(base_rate, tmp_path.glob("run_search_*/epoch_2.pth")))
    assert rates == pytest.approx([0.001, 0.003])


@pytest.mark.parametrize("launcher", ["pytorch", "slurm", "mpi"])
def test_a_launcher_that_did_not_start_the_process_is_one_message(scenes, tmp_path, launcher):
    if "SLURM_PROCID" in os.environ:
        pytest.skip("Slurm did start this process")
    with pytest.raises(SystemExit, match="must be started by"):
        main(["train", CONFIG, "--launcher", launcher, *options(scenes, tmp_path)])
