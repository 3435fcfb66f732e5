"""Every patch of another library, one a file. docs/installing.md lists them."""

from importlib import import_module

# mmdet's models import only after the first two.
for _name in (
    "mmcv_version",
    "operators",
    "spawn",
    "checkpoints",
    "inferencers",
    "shipped_bases",
    "distributed",
):
    import_module(f"{__name__}.{_name}").repair()
