"""Every patch of another library, one a file. docs/installing.md lists them."""

from importlib import import_module

# mmdet's models import only after `operators`.
for _name in (
    "mmcv_version",
    "operators",
    "spawn",
    "checkpoints",
    "inferencers",
    "shipped_bases",
    "distributed",
    "loop_datasets",
    "dataset_hooks",
):
    import_module(f"{__name__}.{_name}").repair()
