"""Importing this module registers everything with MMDetection."""

import mmrsdet.compat  # noqa: F401
