"""Copy what mim looks for into the wheel. A checkout has links to it, but not on every system."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithMimFolder(build_py):
    def run(self) -> None:
        super().run()
        folder = Path(self.build_lib, "mmrsdet", ".mim")
        shutil.rmtree(folder, ignore_errors=True)
        for name in ("configs", "tools"):
            shutil.copytree(name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy("model-index.yml", folder)


setup(cmdclass={"build_py": BuildWithMimFolder})
