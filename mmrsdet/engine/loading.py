"""Build a config's detector around its trained weights."""

import copy
from typing import Any

from mmdet.registry import MODELS
from mmengine.config import Config
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import init_default_scope
from mmengine.runner.checkpoint import CheckpointLoader
from torch import nn

from mmrsdet.engine import leakage
from mmrsdet.engine.config import read_config, skip_pretrained_weights
from mmrsdet.engine.mistakes import config_mistakes
from mmrsdet.engine.model_files import find_checkpoint, onnx_settings
from mmrsdet.engine.onnx_detector import OnnxDetector
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.runtime.onnx_model import is_onnx
from mmrsdet.settings.fitting import dataset_meta_of, fit_to_checkpoint
from mmrsdet.settings.image_backend import read_as_trained


def trained_detector(config: StrPath | Config, checkpoint: StrPath | None) -> Any:
    """`inference.load_detector` on the CPU, for callers that have imported the plugin."""
    config = read_config(config)
    checkpoint = None if checkpoint is None else find_checkpoint(checkpoint)
    if checkpoint is not None and is_onnx(checkpoint):
        return _onnx_detector(config, checkpoint)
    skip_pretrained_weights(config)
    saved = {} if checkpoint is None else CheckpointLoader.load_checkpoint(str(checkpoint), "cpu")
    fit_to_checkpoint(config, saved, str(checkpoint))
    init_default_scope(config.get("default_scope", "mmdet"))
    with config_mistakes(config):
        # mmdet writes into the settings that it builds from.
        model = revert_sync_batchnorm(MODELS.build(copy.deepcopy(config.model)))
    if checkpoint is not None:
        _load_weights(model, saved.get("state_dict", saved), checkpoint)
        model.dataset_meta = dataset_meta_of(saved)
        model.training_images = leakage.seen_in(saved.get("meta"))
    elif getattr(model, "needs_checkpoint", True):
        raise InputError(f"{config.filename} needs trained weights; give a checkpoint")
    else:
        read_as_trained(config, model.dataset_meta)
    model.cfg = config
    return model.eval()


def _onnx_detector(config: Config, file: str) -> Any:
    """Of the config, only the data and the way to test count."""
    if config.model.type == "OnnxDetector" and set(config.model) != set(onnx_settings(file)):
        raise InputError(
            f"the settings in {file} are fixed; change them as you run `mmrsdet export`"
        )
    init_default_scope(config.get("default_scope", "mmdet"))
    model: Any = OnnxDetector(file)
    config.model = onnx_settings(file)
    read_as_trained(config, model.dataset_meta)
    model.cfg = config
    return model.eval()


def _load_weights(model: nn.Module, weights: dict, checkpoint: StrPath) -> None:
    nn.modules.utils.consume_prefix_in_state_dict_if_present(weights, "module.")
    # Old checkpoints hold the preprocessor's constants, which now come from the config.
    for name in [name for name in weights if name.startswith("data_preprocessor.")]:
        del weights[name]
    faults = [
        f"{name} has another shape"
        for name, own in model.state_dict().items()
        if name in weights and getattr(weights[name], "shape", None) != own.shape
    ]
    if not faults:
        missing, unused = model.load_state_dict(weights, strict=False)
        faults = [f"it lacks {name}" for name in missing] + [f"{name} is extra" for name in unused]
    if faults:
        raise InputError(
            f"{checkpoint} does not fit this config ({faults[0][:200]}); use the config that it "
            "was trained with"
        )
