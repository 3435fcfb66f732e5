"""Write a trained detector as a folder that is ready for the Hugging Face hub."""

import os
import tempfile
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
from mmengine.config import Config

from mmrsdet.engine.config import force_fp32, read_config
from mmrsdet.engine.loading import trained_detector
from mmrsdet.engine.model_files import config_of
from mmrsdet.engine.runs import build_dataset, test
from mmrsdet.errors import InputError
from mmrsdet.exporting.card import Measured
from mmrsdet.exporting.description import describe, training_images
from mmrsdet.files import StrPath, write_atomically
from mmrsdet.runtime.folder import CARD, DESCRIPTION, WEIGHTS
from mmrsdet.runtime.record import KEY
from mmrsdet.settings.tree import own_imports

_PARTS = ("model", "train_dataloader", "test_dataloader")


def packed(detector: Any, source: str) -> dict[str, bytes]:
    """The folder's files but for its card, once they are known to load as a model."""
    modules = {type(layer).__module__ for layer in detector.modules()}
    if own := sorted(name for name in own_imports(detector.cfg) if name in modules):
        raise InputError(
            f"{source} needs the code in {own[0]}, and an exported folder holds none; share the "
            "checkpoint with its config and that code, or try ONNX"
        )
    description = msgspec.json.encode(describe(detector, _PARTS, source))
    header = {"format": "pt", KEY: msgspec.json.encode(training_images(detector)).decode()}
    # Copies, as safetensors takes neither shared nor channels-last memory.
    weights = {name: each.contiguous().clone() for name, each in detector.state_dict().items()}
    files = {
        DESCRIPTION: msgspec.json.format(description, indent=2) + b"\n",
        WEIGHTS: safetensors.torch.save(weights, header),
    }
    with tempfile.TemporaryDirectory(prefix="mmrsdet-") as trial:
        for name, content in files.items():
            Path(trial, name).write_bytes(content)
        copy = os.path.join(trial, WEIGHTS)
        try:
            trained_detector(config_of(copy, with_training=True), copy)
        except InputError as error:
            reason = str(error).replace(copy, "it").rpartition(";")[0]
            raise InputError(f"{source} would not load from a folder: {reason}") from error
    return files


def measure(config: Config, checkpoint: str, device: str | None = None) -> Measured:
    """On the config's test data, in float32."""
    config = read_config(config)
    force_fp32(config)
    config.update(train_dataloader=None, train_cfg=None, optim_wrapper=None, param_scheduler=None)
    config.test_evaluator = {"type": "GIoUMetric", "classwise": True}
    try:
        dataset = build_dataset(config, "test_dataloader")
        with tempfile.TemporaryDirectory(prefix="mmrsdet-") as config.work_dir:
            metrics = test(config, checkpoint, device=device)
    except (InputError, FileNotFoundError) as error:
        reason = str(error).removesuffix(", or pass --allow-fit-images")
        raise InputError(
            f"cannot measure the card's scores: {reason}. Name the data with --data-root, or pass "
            "--no-scores"
        ) from error
    split = dataset.metainfo.get("split") or "test"
    return Measured(metrics, Path(split).name if os.path.isabs(split) else split, len(dataset))


def write_folder(out: StrPath, files: dict[str, bytes], card: str) -> None:
    """The weights go first and come last, so that a folder is a model only when it is whole."""
    Path(out, WEIGHTS).unlink(missing_ok=True)
    for name, content in {CARD: card.encode(), **files}.items():
        write_atomically(Path(out, name), content)
