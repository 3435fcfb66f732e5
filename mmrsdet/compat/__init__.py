"""Repairs of upstream packages, one a file. Importing this package applies them all."""

from importlib import import_module

# `noise` comes first, as importing the others is noisy.
for _name in (
    "noise",
    "operators",
    "spawn",
    "checkpoints",
    "last_checkpoint",
    "stored_config",
    "shipped_bases",
    "distributed",
):
    import_module(f"{__name__}.{_name}").repair()
