"""The wheel, built through the sdist, in a new environment that borrows this one's libraries."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from configparser import ConfigParser
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.runs import CHECKOUT, CONFIG, on_cpus, options, saved

SOURCES = (
    *("setup.cfg", "setup.py", "pyproject.toml", "MANIFEST.in"),
    *("README.md", "LICENSE", "model-index.yml"),
)


def clone_without_links(source):
    """As Git does on Windows: each link is a file that holds its target."""
    for folder in ("mmrsdet", "configs", "tools"):
        shutil.copytree(CHECKOUT / folder, source / folder, symlinks=True)
    for file in SOURCES:
        shutil.copy(CHECKOUT / file, source)
    for link in filter(Path.is_symlink, list((source / "mmrsdet/.mim").iterdir())):
        target = os.readlink(link)
        link.unlink()
        link.write_text(target)


def test_a_clone_without_links_finds_its_configs(tmp_path):
    clone_without_links(tmp_path)
    command = [sys.executable, "-c", "import mmrsdet; print(mmrsdet.CONFIGS, end='')"]
    folder = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert folder.startswith(str(tmp_path)) and Path(folder, "demo", f"{CONFIG}.py").is_file()


def test_no_torch_whose_safe_loader_can_be_bypassed_is_admitted():
    (settings := ConfigParser()).read(CHECKOUT / "setup.cfg")
    required = map(Requirement, settings["options"]["install_requires"].split())
    (torch,) = (each.specifier for each in required if each.name == "torch")
    assert "2.9.1" not in torch and "2.10.0" in torch


def test_an_installed_wheel_trains_and_lists_its_configs_under_mim(scenes, tmp_path):
    pytest.importorskip("build")
    pytest.importorskip("mim")

    def run(*command):
        settings = dict(cwd=tmp_path, env=on_cpus(PYTHONPATH=""), stdout=subprocess.PIPE, text=True)
        return subprocess.run(command, check=True, timeout=600, **settings).stdout

    source, home = tmp_path / "source", tmp_path / "new env"
    clone_without_links(source)
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", source)
    shutil.rmtree(source)
    venv.create(home, symlinks=True)
    python, (packages,) = home / "bin/python", home.glob("lib/*/site-packages")
    wheels = tmp_path.glob("dist/*.whl")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", *wheels)
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    assert run(python, "-c", "import mmrsdet; print(mmrsdet.CONFIGS)").startswith(str(packages))
    assert CONFIG in run(python, "-m", "mim", "search", "mmrsdet", "--valid-config")
    assert (packages / "mmrsdet/.mim/tools/slurm_train.sh").is_file()
    output = run(python, "-m", "mim", "train", "mmrsdet", f"{CONFIG}.py", *options(scenes, "run"))
    assert str(packages) in output and saved(tmp_path / "run/epoch_2.pth")["meta"]["epoch"] == 2
