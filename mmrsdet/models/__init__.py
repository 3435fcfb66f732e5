"""Registry classes for networks and their losses."""

import mmrsdet.compat  # noqa: F401  (mmdet does not import without it)
