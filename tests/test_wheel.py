"""The wheel, built through the sdist, in a new environment that borrows this one's libraries."""

import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.runs import CHECKOUT, CONFIG, on_cpus, options, saved

SOURCES = ("setup.cfg", "pyproject.toml", "README.md", "LICENSE", "model-index.yml")


def test_an_installed_wheel_trains_and_lists_its_configs_under_mim(scenes, tmp_path):
    pytest.importorskip("build")
    pytest.importorskip("mim")

    def run(*command):
        settings = dict(cwd=tmp_path, env=on_cpus(PYTHONPATH=""), stdout=subprocess.PIPE, text=True)
        return subprocess.run(command, check=True, timeout=600, **settings).stdout

    source, home = tmp_path / "source", tmp_path / "new env"
    for folder in ("mmrsdet", "configs", "tools"):
        shutil.copytree(CHECKOUT / folder, source / folder, symlinks=True)
    for file in SOURCES:
        shutil.copy(CHECKOUT / file, source)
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
