"""Photographs that viewers, labelling tools and mmdet turn upright, and GDAL does not."""

from dataclasses import dataclass

import numpy as np
from rasterio.io import DatasetReader

from mmrsdet.scenes.detector import Corners, Pixels


@dataclass(frozen=True)
class Orientation:
    """EXIF's eight orientations: mirror along x, then along y, then swap the two axes."""

    mirror_x: bool
    mirror_y: bool
    swap: bool

    @staticmethod
    def of(raster: DatasetReader) -> "Orientation":
        # A georeference describes the pixels as they are stored.
        placed = not raster.transform.is_identity or raster.gcps[0] or raster.rpcs
        code = "1" if placed else raster.tags().get("EXIF_Orientation", "1")
        return Orientation(code in set("2378"), code in set("3467"), code in set("5678"))

    def turn_boxes(self, boxes: Corners, width: int, height: int) -> Corners:
        points = boxes.reshape(-1, 2, 2)
        points = np.where([self.mirror_x, self.mirror_y], [width, height] - points[:, ::-1], points)
        return (points[..., ::-1] if self.swap else points).reshape(-1, 4)

    def turn_picture(self, pixels: Pixels) -> Pixels:
        pixels = pixels[:: -1 if self.mirror_y else 1, :: -1 if self.mirror_x else 1]
        return pixels.swapaxes(0, 1) if self.swap else pixels
