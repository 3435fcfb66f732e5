"""mmengine has no way for a dataset to ask for hooks. Ours need two, under any script.

Without them, validation and testing would stretch deep images otherwise than training did, and a
checkpoint would not know its training images.
"""

from functools import wraps
from typing import Any

from mmdet.registry import HOOKS
from mmengine.runner import BaseLoop

_NEEDED = ("TrainingImagesHook", "SamePixelsHook")


def repair() -> None:
    initialise = BaseLoop.__init__

    @wraps(initialise)
    def initialise_and_guard(loop: BaseLoop, runner: Any, *args: Any, **kwargs: Any) -> None:
        initialise(loop, runner, *args, **kwargs)
        # Only our datasets record this. The hooks read the runner's config.
        metainfo = getattr(getattr(loop.dataloader, "dataset", None), "metainfo", ())
        if "image_size" in metainfo and runner.cfg:
            for hook in filter(None, map(HOOKS.module_dict.get, _NEEDED)):
                if not any(isinstance(each, hook) for each in runner.hooks):
                    runner.register_hook(hook())

    BaseLoop.__init__ = initialise_and_guard
