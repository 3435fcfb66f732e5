"""Run an exported ONNX file on ONNX Runtime."""

import os
import zlib
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import cv2
import msgspec
import numpy as np

from mmrsdet.annotations.arrays import Detections
from mmrsdet.ensemble.views import merged_views
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, read_limited
from mmrsdet.geometry import TURNS, Turn, from_rows
from mmrsdet.imagery.colours import Pixels
from mmrsdet.imagery.identity import Seen
from mmrsdet.imagery.rendering import Rendering, kinds_in
from mmrsdet.runtime import hub
from mmrsdet.runtime.record import KEY, Description, Factor, Share, Side, TrainingImages, decode
from mmrsdet.scenes.detector import TileDetector, as_trained

IMAGE, MIN_SCORE, OUTPUTS = "image", "min_score", ["boxes", "scores", "labels"]
# Protocol Buffers hold no more.
MOST_MIB = 2047
_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


class OnnxDescription(Description):
    seen: TrainingImages
    # As in `TileDetector`.
    tile: tuple[Side, Side]
    scale: Factor
    # The factor by which the test pipeline then resizes each tile, along x and y.
    resize: tuple[Factor, Factor]
    views: Annotated[int, msgspec.Meta(ge=1, le=len(TURNS))]
    max_objects: Annotated[int, msgspec.Meta(ge=1)]
    # ONNX cannot suppress oriented boxes, so for them the graph ends before that step.
    oriented_nms_iou: Share | None = None


class OnnxModel:
    """A model that `mmrsdet export` wrote as an ONNX file, run by ONNX Runtime with no torch.

    Args:
        file: The file's path, or `hf://OWNER/NAME/FILE.onnx`.
        device: `cpu`, `cuda` or `cuda:N`. The default is CUDA, if ONNX Runtime is built for it.
    """

    def __init__(self, file: StrPath, device: str | None = None) -> None:
        self.file = hub.local_file(file)
        if not os.path.isfile(self.file):
            raise InputError(f"there is no model at {file}; check the path")
        content = read_limited(self.file, MOST_MIB)
        self.checksum = zlib.crc32(content)
        self.session = _session(content, device, self.file)
        text = self.session.get_modelmeta().custom_metadata_map.get(KEY)
        if text is None:
            raise InputError(
                f"{file} names no classes and no scale; give a file that `mmrsdet export` wrote"
            )
        self.description = decode(text, OnnxDescription, file)
        self.dataset_meta = self.description.dataset_meta.as_dict()
        seen = self.description.seen
        self.seen = Seen(seen.training_pictures, seen.training_images)
        self.bands = Rendering(kinds=kinds_in(self.dataset_meta)).channels

    def predict(self, pixels: Pixels, min_score: float | None = None) -> Detections:
        """Of 8-bit RGB at the network's own scale, best first. `min_score` replaces test_cfg's."""
        if pixels.shape[2] != self.bands:
            raise InputError(f"the model takes {self.bands} bands, and was given {pixels.shape[2]}")
        look, views = partial(self._predict_view, pixels, min_score), self.description.views
        found = look(TURNS[0]) if views == 1 else merged_views(look, views, *pixels.shape[1::-1])
        return found.select(np.argsort(-found.score, kind="stable")[: self.description.max_objects])

    def detect(self, pixels: Pixels, min_score: float | None = None) -> Detections:
        """`predict` on a tile, which is first resized as the test pipeline would resize it."""
        size = np.array(pixels.shape[1::-1])
        resized = np.maximum((size * self.description.resize + 0.5).astype(int), 1)
        if (resized == size).all():
            return self.predict(pixels, min_score)
        found = self.predict(np.asarray(cv2.resize(pixels, resized.tolist()), np.uint8), min_score)
        return found.with_shapes(found.shapes.scaled(*size / resized))

    def tile_detector(self) -> TileDetector:
        """The model in the form that `detect_scene` takes."""
        return TileDetector(
            self.detect,
            tile=self.description.tile,
            scale=self.description.scale,
            fingerprint=f"{self.checksum:x}",
            seen=self.seen,
            files=[self.file],
            **as_trained(self.dataset_meta),
        )

    def _predict_view(self, pixels: Pixels, min_score: float | None, turn: Turn) -> Detections:
        inputs = {IMAGE: turn.pixels(pixels)}
        if min_score is not None:
            inputs[MIN_SCORE] = np.array(min_score, np.float32)
        try:
            boxes, scores, labels = self.session.run(OUTPUTS, inputs)
        except Exception as error:
            raise InputError(
                f"ONNX Runtime cannot run {self.file} on {pixels.shape[1]} by {pixels.shape[0]} "
                f"pixels ({_first_line(error)}); try a smaller --tile, or export the model again"
            ) from error
        if labels.max(initial=0) >= len(self.description.dataset_meta.classes):
            raise InputError(f"{self.file} finds more classes than it names; export it again")
        found = Detections.of(from_rows(boxes), scores, labels)
        if (most_iou := self.description.oriented_nms_iou) is None:
            return found
        from mmrsdet.geometry.rectangle_overlaps import suppress

        kept = suppress(boxes, scores, labels, most_iou)
        return found.select(kept[: self.description.max_objects])


def is_onnx(model: StrPath | None) -> bool:
    return Path(model or "").suffix.lower() == ".onnx"


def require(*packages: str) -> None:
    """They are an extra, as onnxruntime would overwrite the files of a user's onnxruntime-gpu."""
    if missing := " ".join(name for name in packages if not find_spec(name)):
        raise InputError(f"ONNX needs packages that are not installed; run `pip install {missing}`")


def import_runtime() -> Any:
    require("onnxruntime")
    # Otherwise it reports its use to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


def _session(content: bytes, device: str | None, source: str) -> Any:
    runtime = import_runtime()
    usable = [
        kind for kind, name in _PROVIDERS.items() if name in runtime.get_available_providers()
    ]
    kind, _, index = (device or usable[-1]).partition(":")
    if kind not in usable:
        raise InputError(
            f"this ONNX Runtime cannot use the device {device!r}; give cpu, or for cuda replace "
            "the package onnxruntime with onnxruntime-gpu"
        )
    options = runtime.SessionOptions()
    # Its errors come as exceptions too.
    options.log_severity_level = 4
    options.intra_op_num_threads = _threads()
    # On shared cores, idle threads that spin starve those at work.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    provider = _PROVIDERS[kind], {"device_id": index or "0"} if kind == "cuda" else {}
    try:
        return runtime.InferenceSession(content, options, [provider], enable_fallback=False)
    except Exception as error:
        raise InputError(
            f"ONNX Runtime cannot load {source} ({_first_line(error)}); fetch it again, or upgrade "
            "onnxruntime"
        ) from error


def _threads() -> int:
    """Its default, 0, pins a thread to each of the machine's cores, even to those of others."""
    if (chosen := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return int(chosen)
    ours = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return ours if ours and ours != os.cpu_count() else 0


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]
