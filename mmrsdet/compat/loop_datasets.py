"""mmengine tells a metric only a dataset's `metainfo`, and never the dataset.

A packed sample does not say whether its boxes were resized, and in a test pipeline it may have
none. Only the dataset holds the labels as they were written.
"""

from functools import wraps
from typing import Any

from mmengine.runner import TestLoop, ValLoop


def repair() -> None:
    """From now on, validation and test loops call `use_dataset` on metrics that have it."""
    for loop_class in (ValLoop, TestLoop):
        loop_class.__init__ = _linking(loop_class.__init__)


def _linking(initialise: Any) -> Any:
    @wraps(initialise)
    def initialise_and_link(loop: Any, *args: Any, **kwargs: Any) -> None:
        initialise(loop, *args, **kwargs)
        for metric in getattr(loop.evaluator, "metrics", ()):
            if hasattr(metric, "use_dataset"):
                metric.use_dataset(loop.dataloader.dataset)

    return initialise_and_link
