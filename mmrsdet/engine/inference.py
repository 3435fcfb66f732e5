"""Load a trained detector."""

from typing import Any

import torch
from mmdet.registry import MODELS
from mmengine.config import Config
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import init_default_scope
from mmengine.runner.checkpoint import CheckpointLoader
from torch import nn

import mmrsdet.plugin  # noqa: F401
from mmrsdet.engine import leakage
from mmrsdet.engine.config import fit_class_count, read_config, skip_pretrained_weights
from mmrsdet.engine.mistakes import config_mistakes
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath


def load_detector(
    config: StrPath | Config, checkpoint: StrPath | None, device: str | None = None
) -> Any:
    """The detector, ready for `test_step` or mmdet's `inference_detector`.

    It has `cfg` and `dataset_meta`. The device is CUDA where there is one. Weights that do not
    fit the config are refused, where mmdet would warn and leave those layers random. Only a
    model that loads its own weights, as an ensemble does, needs no checkpoint.
    """
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        reason = str(error).split(". ")[0]
        raise InputError(f"cannot use the device {device!r} ({reason}); try cpu") from error
    config = read_config(config)
    skip_pretrained_weights(config)
    saved = {} if checkpoint is None else CheckpointLoader.load_checkpoint(str(checkpoint), "cpu")
    meta = saved.get("meta") or {}
    dataset_meta = {key.lower(): value for key, value in meta.get("dataset_meta", {}).items()}
    if classes := dataset_meta.get("classes", meta.get("CLASSES")):
        dataset_meta["classes"] = classes
        fit_class_count(config, classes, str(checkpoint))
    init_default_scope(config.get("default_scope", "mmdet"))
    with config_mistakes(config):
        model = revert_sync_batchnorm(MODELS.build(config.model))
    if checkpoint is not None:
        _load_weights(model, saved.get("state_dict", saved), checkpoint)
        model.dataset_meta = dataset_meta
        model.training_images = meta.get(leakage.META_KEY, [])
    elif getattr(model, "needs_checkpoint", True):
        raise InputError(f"{config.filename} needs trained weights; give a checkpoint")
    model.cfg = config
    return model.to(device or ("cuda" if torch.cuda.is_available() else "cpu")).eval()


def _load_weights(model: nn.Module, weights: dict, checkpoint: StrPath) -> None:
    nn.modules.utils.consume_prefix_in_state_dict_if_present(weights, "module.")
    # Old checkpoints hold the preprocessor's constants, which now come from the config.
    for name in [name for name in weights if name.startswith("data_preprocessor.")]:
        del weights[name]
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        first_fault = str(error).splitlines()[1].strip()[:200]
        raise InputError(
            f"{checkpoint} does not fit this config ({first_fault}); use the config that it was "
            "trained with"
        ) from error
