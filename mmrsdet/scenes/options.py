"""The choices that decide what is found in a scene."""

import math
from dataclasses import dataclass

from mmrsdet.errors import InputError
from mmrsdet.imagery.rendering import ImageKind, Rendering


@dataclass(frozen=True)
class SceneOptions:
    """How a scene is read, scaled and cut into tiles: the options of `mmrsdet detect`.

    Sizes are in the pixels that the model sees, after resampling. None means the default.
    """

    #: A tile's width and height. Default: the model's input size.
    tile: tuple[int, int] | None = None
    #: The pixels that neighbouring tiles share. Default: a quarter of the tile's shorter side.
    overlap: int | None = None
    #: The factor that brings the scene to the resolution of the training images. Default: 1.
    scale: float | None = None
    #: Metres to a pixel of the training images; sets the scale from the georeference.
    #: Default: the checkpoint's, if it has one.
    gsd: float | None = None
    #: Red, green and blue, or one grey band, counted from 1.
    bands: tuple[int, ...] | None = None
    #: The values shown as black and white. Default: those of training, or the scene's percentiles.
    value_range: tuple[float, float] | None = None
    #: A fill value that the file does not declare.
    nodata: float | None = None
    #: Whether a VRT may read its sources over the network.
    allow_remote: bool = False

    def __post_init__(self) -> None:
        for name, value in (("--scale", self.scale), ("--gsd", self.gsd)):
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{name} must be a positive number, not {value}")
        if self.scale is not None and self.gsd is not None:
            raise InputError("--scale and --gsd both set the scale; give one of them")
        self.rendering()

    def rendering(self, kinds: tuple[ImageKind, ...] = ()) -> Rendering:
        """How scenes are shown to a model that was trained on these kinds of image."""
        bands = None if self.bands is None else tuple(self.bands)
        return Rendering(bands, self.value_range, self.nodata, kinds, self.allow_remote)
