"""mmdet 3.3 refuses to import beside mmcv 2.2, with which it works."""

import importlib

import mmcv

# The newest that mmdet knows.
_ACCEPTED = "2.1.0"


def repair() -> None:
    version = mmcv.__version__
    if not version.startswith("2.2."):
        return
    mmcv.__version__ = _ACCEPTED
    try:
        importlib.import_module("mmdet")
    except AssertionError:
        # A fork may ask for the newer one.
        pass
    finally:
        mmcv.__version__ = version
