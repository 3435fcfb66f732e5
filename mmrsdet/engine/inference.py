"""Load a trained detector."""

from typing import Any

from mmengine.config import Config

import mmrsdet.plugin  # noqa: F401
from mmrsdet.engine.devices import choose_device
from mmrsdet.engine.loading import trained_detector
from mmrsdet.files import StrPath


def load_detector(
    config: StrPath | Config, checkpoint: StrPath | None, device: str | None = None
) -> Any:
    """The detector, ready for `test_step` or mmdet's `inference_detector`.

    It has `cfg` and `dataset_meta`. The device is CUDA where there is one. Weights that do not
    fit the config are refused, where mmdet would warn and leave those layers random. Only a
    model that loads its own weights, as an ensemble does, needs no checkpoint.
    """
    chosen = choose_device(device)
    return trained_detector(config, checkpoint).to(chosen)
