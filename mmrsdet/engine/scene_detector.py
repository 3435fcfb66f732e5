"""An MMDetection model, or an ensemble of them, on whole scenes."""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from torch import distributed

from mmrsdet.engine.array_pipeline import array_pipeline
from mmrsdet.engine.config import config_files, force_fp32, read_config
from mmrsdet.engine.ensemble_detector import EnsembleDetector
from mmrsdet.engine.inference import load_detector
from mmrsdet.engine.model_files import config_of, find_checkpoint
from mmrsdet.engine.tiles import on_tiles
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.imagery.identity import Seen
from mmrsdet.scenes.batch import Batch, Ranks, Report
from mmrsdet.scenes.detector import TileDetector
from mmrsdet.scenes.journal import file_state, fingerprint
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.settings.tree import sections


def detect(
    inputs: StrPath | Iterable[StrPath],
    config: StrPath | Config | None,
    checkpoint: StrPath | None,
    out: StrPath,
    options: SceneOptions | None = None,
    *,
    min_score: float | None = None,
    preview: StrPath | None = None,
    truth: StrPath | None = None,
    overwrite: bool = False,
    within: StrPath | None = None,
    device: str | None = None,
    fp32: bool = False,
    progress: bool = False,
) -> Report:
    """Find the objects in scenes and write them to one file, as `mmrsdet detect` does.

    A scene that cannot be read raises no error, but is listed in the report's `failures`. The
    keyword arguments are the command's options of the same names.

    Args:
        inputs: A scene's file or a folder of scenes, or several of either.
        config: None for the checkpoint's own.
        checkpoint: The weights, a run's folder, an export or `hf://OWNER/NAME`. None for an
            ensemble, whose config names its members.
        out: The file to write. Its ending sets the format.
        options: How to read, scale and tile the scenes.
    """
    batch = Batch(
        inputs,
        out,
        options,
        min_score=min_score,
        preview=preview,
        truth=truth,
        overwrite=overwrite,
        within=within,
    )
    return run_batch(batch, config, checkpoint, device, fp32, progress)


def run_batch(
    batch: Batch,
    config: StrPath | Config | None,
    checkpoint: StrPath | None,
    device: str | None = None,
    fp32: bool = False,
    progress: bool = False,
) -> Report:
    checkpoint = None if checkpoint is None else find_checkpoint(checkpoint)
    if config is None and checkpoint is None:
        raise InputError("give --checkpoint: a trained model's file, or the folder of its run")
    config = config_of(checkpoint or "") if config is None else read_config(config)
    batch.protect([checkpoint, *config_files(config)])
    if fp32:
        force_fp32(config)
    if device in (None, "cuda") and "LOCAL_RANK" in os.environ and torch.cuda.is_available():
        device = f"cuda:{int(os.environ['LOCAL_RANK']) % torch.cuda.device_count()}"
    detector = tile_detector(load_detector(config, checkpoint, device), batch.options.tile)
    with _ranks() as ranks:
        return batch.run(detector, ranks, progress)


def tile_detector(model: Any, tile: tuple[int, int] | None = None) -> TileDetector:
    """Put a loaded MMDetection model in the form that `detect_scene` takes.

    Args:
        model: From `load_detector` or mmdet's `init_detector`. Tiles go through its test pipeline.
        tile: Width and height. Default: the model's input size.
    """
    if not model.dataset_meta.get("classes"):
        raise InputError("the checkpoint does not name its classes; use one saved by training")
    steps = array_pipeline(model.cfg)
    is_ensemble = isinstance(model, EnsembleDetector)
    detector = on_tiles(model.test_step, steps, model.dataset_meta, tile, is_ensemble)
    return replace(
        detector,
        fingerprint=_fingerprint(model, steps),
        seen=getattr(model, "training_images", Seen()),
        files=config_files(model.cfg) | (model.member_files if is_ensemble else set()),
    )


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
