"""Configs, training, testing and inference on mmengine's runner."""

import mmrsdet.compat  # noqa: F401  (mmdet does not import without it)
