"""This folder installs the same package, with no torch and with ONNX Runtime.

An extra can only add requirements, so this is a project of its own. As it has the same name, the
full installation replaces it.
"""

import re
from configparser import ConfigParser
from pathlib import Path
from runpy import run_path

from setuptools import find_packages, setup

ROOT = Path("..")
# Only training and torch's models need these.
LEFT_OUT = {"filelock", "setuptools", "submitit", "timm", "torch", "torchvision"}
# In the full installation, mmcv brings OpenCV.
ADDED = ["onnxruntime>=1.20", "opencv-python-headless"]

full = ConfigParser()
full.read(ROOT / "setup.cfg", encoding="utf-8")
required = full["options"]["install_requires"].split()

setup(
    **{key: full["metadata"][key] for key in ("name", "description", "license")},
    version=run_path(str(ROOT / "mmrsdet/__init__.py"))["__version__"] + "+notorch",
    python_requires=full["options"]["python_requires"],
    install_requires=[r for r in required if re.split("[<>=]", r)[0] not in LEFT_OUT] + ADDED,
    packages=find_packages(str(ROOT), include=["mmrsdet*"]),
    package_dir={"mmrsdet": str(ROOT / "mmrsdet")},
    package_data={name: files.split() for name, files in full["options.package_data"].items()},
    entry_points={group: [line.strip()] for group, line in full["options.entry_points"].items()},
)
