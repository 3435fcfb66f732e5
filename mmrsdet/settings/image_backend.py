"""Our reader as a file back end of mmengine's, for mmdet's code that loads images by itself.

`inference_detector`, `DetInferencer` and the hook that draws results each build or imitate
`LoadImageFromFile`, and `backend_args` is the one setting that all of them pass on.
"""

import os
from collections.abc import Mapping
from typing import Any

import cv2
import msgspec
from mmengine import fileio
from mmengine.config import Config

from mmrsdet.files import StrPath
from mmrsdet.imagery.rendering import Rendering, kinds_in
from mmrsdet.imagery.whole import read_bgr
from mmrsdet.settings.tree import sections, type_name

BACKEND = "mmrsdet"


@fileio.register_backend(BACKEND)
class ImageBackend(fileio.BaseStorageBackend):
    """Gives any local image as the bytes of an 8-bit BMP."""

    def __init__(self, rendering: Mapping[str, Any]) -> None:
        self.rendering = msgspec.convert(rendering, Rendering)

    def get(self, filepath: StrPath) -> bytes:
        if not os.path.isfile(filepath):
            return fileio.get(filepath)
        return cv2.imencode(".bmp", read_bgr(filepath, self.rendering)[..., :3])[1].tobytes()

    def get_text(self, filepath: StrPath) -> str:
        return fileio.get_text(filepath)


def backend_args(rendering: Rendering) -> dict[str, Any]:
    return {"backend": BACKEND, "rendering": msgspec.to_builtins(rendering)}


def read_as_trained(config: Config, dataset_meta: Mapping[str, Any]) -> None:
    """Make the config's test pipeline load files as the model's training did."""
    # Only our datasets record this. Any other was read by mmcv's loader, which then stays.
    if "image_size" not in dataset_meta:
        return
    for step in sections(config.get("test_dataloader")):
        loads = type_name(step) == "LoadImageFromFile" and step.get("color_type") in (None, "color")
        if loads and (step.get("backend_args") or {}).get("backend", BACKEND) == BACKEND:
            step["backend_args"] = backend_args(Rendering(kinds=kinds_in(dataset_meta)))
