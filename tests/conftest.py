import os
from pathlib import Path

import pytest

import mmrsdet.compat  # noqa: F401  (test files import mmdet first)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real datasets; tests that take it are skipped without one."""
    if not os.environ.get("MMRSDET_DATA"):
        pytest.skip("MMRSDET_DATA is not set")
    return Path(os.environ["MMRSDET_DATA"]).resolve()
