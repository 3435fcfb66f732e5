"""An MMDetection model, or an ensemble of them, on whole scenes."""

import math
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import torch
from mmcv.transforms import Compose
from mmengine.config import Config
from torch import distributed

from mmrsdet.engine.array_pipeline import array_pipeline
from mmrsdet.engine.config import config_files, force_fp32, read_config
from mmrsdet.engine.ensemble_detector import EnsembleDetector
from mmrsdet.engine.inference import load_detector
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.imagery.colours import Pixels
from mmrsdet.imagery.rendering import kinds_in
from mmrsdet.scenes.batch import Batch, Ranks, Report
from mmrsdet.scenes.detector import Found, TileDetector
from mmrsdet.scenes.journal import file_state, fingerprint
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.settings.tree import sections

# For a model that tells neither its input size nor that of its training images.
DEFAULT_TILE = (800, 800)
# Backbones pad their input to a multiple of this, so a tile may as well fill it.
STRIDE = 32


def detect(
    inputs: StrPath | Iterable[StrPath],
    config: StrPath | Config,
    checkpoint: StrPath | None,
    out: StrPath,
    options: SceneOptions | None = None,
    *,
    min_score: float | None = None,
    preview: StrPath | None = None,
    truth: StrPath | None = None,
    overwrite: bool = False,
    device: str | None = None,
    fp32: bool = False,
    progress: bool = False,
) -> Report:
    """`mmrsdet detect` as a function. Unreadable scenes are listed in the report, not raised."""
    batch = Batch(
        inputs, out, options, min_score=min_score, preview=preview, truth=truth, overwrite=overwrite
    )
    return run_batch(batch, config, checkpoint, device, fp32, progress)


def run_batch(
    batch: Batch,
    config: StrPath | Config,
    checkpoint: StrPath | None,
    device: str | None = None,
    fp32: bool = False,
    progress: bool = False,
) -> Report:
    config = read_config(config)
    batch.protect([checkpoint, *config_files(config)])
    if fp32:
        force_fp32(config)
    if device in (None, "cuda") and "LOCAL_RANK" in os.environ and torch.cuda.is_available():
        device = f"cuda:{int(os.environ['LOCAL_RANK']) % torch.cuda.device_count()}"
    detector = tile_detector(load_detector(config, checkpoint, device), batch.options.tile)
    with _ranks() as ranks:
        return batch.run(detector, ranks, progress)


def tile_detector(model: Any, tile: tuple[int, int] | None = None) -> TileDetector:
    """Wrap a model that has `cfg` and `dataset_meta`, as from `load_detector` or `init_detector`.

    Tiles go through the model's own test pipeline. Where that resizes images and keeps their
    shape, the scene is resampled instead, so that a tile of any size is seen at the same scale.
    """
    if not model.dataset_meta.get("classes"):
        raise InputError("the checkpoint does not name its classes; use one saved by training")
    steps = array_pipeline(model.cfg)
    resize = next((step for step in steps if str(step["type"]).endswith("Resize")), {})
    image_size = model.dataset_meta.get("image_size")
    limits = resize.get("scale")
    limits = (limits, limits) if isinstance(limits, int) else limits

    is_ensemble = isinstance(model, EnsembleDetector)
    scale, is_fixed = 1.0, False
    if limits and resize.get("keep_ratio"):
        size = max(limits), min(limits)
        if image_size:
            long, short = max(image_size), min(image_size)
            scale = min(size[0] / long, size[1] / short)
            size = _fill_stride(long * scale, size[0]), _fill_stride(short * scale, size[1])
        resize.clear()
        resize.update(type="mmdet.Resize", scale_factor=1.0)
    else:
        # SSD squeezes any image to one size, and an ensemble's members each resize for themselves.
        is_fixed = bool(limits) or is_ensemble
        width, height = image_size or limits or DEFAULT_TILE
        size = width, height
    if is_fixed and tile not in (None, size):
        raise InputError(f"this model takes tiles of {size[0]} by {size[1]} only; leave out --tile")
    pipeline = Compose(steps)

    def detect_tile(pixels: Pixels) -> Found:
        # mmdet loads images as BGR; the model's preprocessor takes it from there.
        image = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        if is_fixed:
            below, right = size[1] - image.shape[0], size[0] - image.shape[1]
            image = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT)
        packed = pipeline({"img": image, "img_id": 0})
        with torch.no_grad():
            [sample] = model.test_step({key: [value] for key, value in packed.items()})
        found = sample.pred_instances.cpu()
        return Found(
            found.bboxes.double().numpy(), found.scores.double().numpy(), found.labels.numpy()
        )

    classes = list(model.dataset_meta["classes"])
    fit_images = model.fusion.ensemble.fit_images if is_ensemble else []
    fit_files = frozenset(PureWindowsPath(image.file_name).name for image in fit_images)
    return TileDetector(
        detect_tile,
        classes,
        tile or size,
        scale,
        _fingerprint(model, steps),
        fit_files,
        image_kinds=kinds_in(model.dataset_meta),
        files=config_files(model.cfg) | (model.member_files if is_ensemble else set()),
    )


def _fill_stride(length: float, limit: int) -> int:
    return min(STRIDE * math.ceil(round(length) / STRIDE), limit)


def _fingerprint(model: Any, steps: list[dict]) -> str:
    weights = [
        zlib.crc32(tensor.cpu().reshape(-1).view(torch.uint8).numpy())
        for tensor in model.state_dict().values()
    ]
    # An ensemble's coefficients and its members' configs lie in files that its config names.
    texts = [text for part in sections(model.cfg.model) for text in part.values()]
    files = [Path(text) for text in texts if isinstance(text, str) and os.path.isfile(text)]
    return fingerprint(model.cfg.model, steps, weights, list(map(file_state, files)))


@contextmanager
def _ranks() -> Iterator[Ranks]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 and not distributed.is_initialized():
        yield Ranks()
        return
    starts_group = not distributed.is_initialized()
    if starts_group:
        # Only short lists are exchanged, but a rank may wait hours for another's last scene.
        distributed.init_process_group("gloo", timeout=timedelta(days=7))

    def gather(value: Any) -> list[Any]:
        values = [None] * distributed.get_world_size()
        distributed.all_gather_object(values, value)
        return values

    try:
        yield Ranks(distributed.get_rank(), distributed.get_world_size(), gather)
    finally:
        if starts_group:
            distributed.destroy_process_group()
