"""Fit a config's network to the number of bands that it is shown."""

from collections.abc import Mapping
from typing import Any

from mmengine.config import Config

from mmrsdet.errors import InputError
from mmrsdet.imagery.rendering import Rendering, kinds_in
from mmrsdet.settings.tree import type_name


def fit_band_count(config: Config, dataset_meta: Mapping[str, Any]) -> None:
    bands = Rendering(kinds=kinds_in(dataset_meta)).channels
    if bands == 3:
        return
    backbone, preprocessor = (
        config.model.get(key) or {} for key in ("backbone", "data_preprocessor")
    )
    if not backbone or type_name(preprocessor) not in ("DetDataPreprocessor", "BandsPreprocessor"):
        raise InputError(
            f"only a model with a backbone and a DetDataPreprocessor can take {bands} bands; "
            "choose three with --bands"
        )
    preprocessor.update(type="mmdet.BandsPreprocessor", bands=bands)
    backbone.setdefault("architecture", backbone["type"])
    backbone.update(type="mmdet.BandsBackbone", bands=bands)
