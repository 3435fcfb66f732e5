import os
import tempfile
from pathlib import Path

import pytest

from mmrsdet.cli import main
from mmrsdet.cli.process import import_plugin

# As a command begins, and before any test file imports torch or mmdet.
import_plugin()

from mmrsdet.synthetic import write_scenes  # noqa: E402
from tests.runs import CONFIG, options  # noqa: E402


def pytest_configure(config):
    cache = tempfile.TemporaryDirectory(prefix="mmrsdet-tests-")
    config.add_cleanup(cache.cleanup)
    os.environ["MMRSDET_CACHE"] = cache.name
    # Otherwise each process that a test starts would compile the whole package again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real datasets; tests that take it are skipped without one."""
    if not os.environ.get("MMRSDET_DATA"):
        pytest.skip("needs real data: MMRSDET_DATA does not name its folder")
    return Path(os.environ["MMRSDET_DATA"]).resolve()


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    root = tmp_path_factory.mktemp("drawn scenes")
    write_scenes(root, 21, size=96)
    return root


@pytest.fixture(scope="session")
def trained(scenes, tmp_path_factory):
    """The tiny detector's checkpoint after two epochs. That of the first lies beside it."""
    work_dir = tmp_path_factory.mktemp("run")
    main(["train", CONFIG, *options(scenes, work_dir)])
    return work_dir / "epoch_2.pth"
