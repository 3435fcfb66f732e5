"""Datasets for mmdet, over the readers in `mmrsdet.annotations`."""

import mmrsdet.compat  # noqa: F401
