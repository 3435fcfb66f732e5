"""Networks for more than three bands, which start out as the three-band network that they were.

Images are blue, green and red as mmdet loads them, and then the further bands.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from mmdet.models import DetDataPreprocessor
from mmdet.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional

from mmrsdet.errors import InputError


@MODELS.register_module()
class BandsPreprocessor(DetDataPreprocessor):
    """mmdet's `DetDataPreprocessor`, for images of more than three `bands`.

    A further band is normalised by the average of the colours' means and deviations.
    """

    def __init__(self, bands: int, **settings: Any) -> None:
        super().__init__(**settings)
        self.bands = bands
        colours = [2, 1, 0] if self._channel_conversion else [0, 1, 2]  # type: ignore[has-type]
        # mmengine's own reordering would drop all but three.
        self._order, self._channel_conversion = [*colours, *range(3, bands)], False
        for name in ("mean", "std") if self._enable_normalize else ():
            known = getattr(self, name).float().expand(3, 1, 1)
            self.register_buffer(name, _padded(known, 0, bands, known.mean().item()), False)

    def forward(self, data: dict, training: bool = False) -> dict:
        images: Sequence[Tensor] = data["inputs"]
        if odd := [len(image) for image in images if len(image) != self.bands]:
            raise InputError(
                f"the model takes {self.bands} bands, and was given {odd[0]}. For mmdet's own "
                "functions, read the file first; docs/images.md shows how"
            )
        return super().forward(
            data | {"inputs": [image[self._order] for image in images]}, training
        )


@MODELS.register_module(name="BandsBackbone")
def build_wide_backbone(architecture: Any, bands: int, **settings: Any) -> nn.Module:
    """`dict(type=architecture, **settings)`, with a first layer that takes `bands` and learns."""
    if "frozen_stages" in settings:
        settings["frozen_stages"] = -1
    backbone = MODELS.build({"type": architecture, **settings})
    first = next((each for each in backbone.modules() if isinstance(each, nn.Conv2d)), None)
    if first is None or first.weight.shape[1] != 3:
        raise InputError(
            f"{type(backbone).__name__} does not begin with a convolution over the three colours, "
            f"so it cannot be widened to {bands} bands; choose three, or another backbone"
        )
    first.in_channels = bands
    first.weight = nn.Parameter(_padded(first.weight.detach(), 1, bands))
    first.register_load_state_dict_pre_hook(_widen_saved)
    backbone.init_weights = partial(_initialise_narrow, backbone, first)
    return backbone


def _initialise_narrow(backbone: Any, first: nn.Conv2d) -> None:
    """Pretrained weights, and the checks on them, are for three bands."""
    wide = first.weight.data
    first.weight.data = wide[:, :3]
    try:
        type(backbone).init_weights(backbone)
    finally:
        first.weight.data = wide.copy_(_padded(first.weight.data, 1, wide.shape[1]))


def _widen_saved(layer: nn.Conv2d, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if (saved := weights.get(f"{prefix}weight")) is not None and saved.shape[1:2] == (3,):
        weights[f"{prefix}weight"] = _padded(saved, 1, layer.weight.shape[1])


def _padded(tensor: Tensor, axis: int, length: int, value: float = 0.0) -> Tensor:
    after = [0, 0] * (tensor.dim() - axis - 1)
    return functional.pad(tensor, [*after, 0, length - tensor.shape[axis]], value=value)
