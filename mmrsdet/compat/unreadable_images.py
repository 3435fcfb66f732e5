"""mmcv's loader asserts that an image decodes. Only our commands make one message of that."""

from functools import cache, wraps
from typing import Any

import cv2
from mmcv.transforms import LoadImageFromFile

from mmrsdet.errors import InputError


@cache
def name_unreadable_images() -> None:
    load = LoadImageFromFile.transform

    @wraps(load)
    def load_or_explain(loader: LoadImageFromFile, results: dict[str, Any]) -> Any:
        try:
            return load(loader, results)
        except (AssertionError, OSError, cv2.error) as error:
            reason = getattr(error, "strerror", None) or "it does not decode"
            raise InputError(
                f"{results['img_path']} cannot be read as an image ({reason}); copy it again, or "
                "remove it from the labels"
            ) from error

    LoadImageFromFile.transform = load_or_explain
