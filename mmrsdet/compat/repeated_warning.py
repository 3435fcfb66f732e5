"""mmengine imports pkg_resources afresh for each `mmdet::` base, and it warns every time."""

import warnings


def repair() -> None:
    warnings.filterwarnings("ignore", "pkg_resources is deprecated")
