"""The progress bar of every long job."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress_bar(items: Iterable[Any] | None = None, **style: Any) -> tqdm:
    # A log file keeps every redrawing of the bar.
    interval = 0.1 if sys.stderr.isatty() else 30
    return tqdm(items, mininterval=interval, maxinterval=interval, **style)
