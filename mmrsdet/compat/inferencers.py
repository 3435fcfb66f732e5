"""mmdet's `init_detector` and inferencers build the model before they look at its weights.

Here the config is fitted to the checkpoint first. Given weights alone, the inferencers would
execute the config that those hold, so that is read as plain values.
"""

import copy
import warnings
from functools import wraps
from typing import Any

import mmdet.apis.inference
from mmengine.config import Config, ConfigDict
from mmengine.infer import BaseInferencer
from mmengine.runner.checkpoint import CheckpointLoader

from mmrsdet.errors import InputError
from mmrsdet.settings.fitting import dataset_meta_of, fit_to_checkpoint
from mmrsdet.settings.image_backend import read_as_trained
from mmrsdet.settings.tree import type_name
from mmrsdet.settings.trusted import stored_config


def _is_ours(config: Any) -> bool:
    """Other projects' configs keep mmdet's behaviour."""
    imports_us = "mmrsdet" in str(config.get("custom_imports"))
    return imports_us or config.get("num_classes") == "auto" or "architecture" in config.model


def _fit(config: Any, weights: Any) -> None:
    if weights is not None and _is_ours(config):
        fit_to_checkpoint(config, CheckpointLoader.load_checkpoint(weights, "cpu"), weights)


def repair() -> None:
    initialise, build = BaseInferencer._init_model, mmdet.apis.init_detector

    def init_model(self: Any, cfg: ConfigDict, weights: Any, *args: Any, **kwargs: Any) -> Any:
        if cfg:
            _fit(cfg, weights)
        elif weights is not None:
            checkpoint = CheckpointLoader.load_checkpoint(weights, "cpu")
            cfg.update(stored_config(checkpoint, weights))
            read_as_trained(cfg, dataset_meta_of(checkpoint))
            if "model" not in cfg:
                raise InputError(f"the config in {weights} has no model; give the config file too")
        with warnings.catch_warnings():
            if type_name(cfg.get("model") or {}) == "EnsembleDetector":
                # Its members load their own weights and classes.
                warnings.filterwarnings("ignore", "Checkpoint is not loaded|weights is None")
            return initialise(self, cfg, weights, *args, **kwargs)

    @wraps(build)
    def init_detector(
        config: Any,
        checkpoint: str | None = None,
        palette: str = "none",
        device: str = "cuda:0",
        cfg_options: dict | None = None,
    ) -> Any:
        config = copy.deepcopy(config) if isinstance(config, Config) else Config.fromfile(config)
        config.merge_from_dict(cfg_options or {})
        _fit(config, checkpoint)
        return build(config, checkpoint, palette, device, cfg_options)

    BaseInferencer._init_model = init_model  # type: ignore[method-assign, assignment]
    mmdet.apis.init_detector = mmdet.apis.inference.init_detector = init_detector
