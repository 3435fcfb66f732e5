"""From one raster file to its objects, in pixels and on the map."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rasterio.crs import CRS
from rasterio.io import DatasetReader

from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.scenes.detector import Found, TileDetector
from mmrsdet.scenes.georeference import (
    Points,
    locate,
    metres_per_pixel,
    rings_of,
    to_wgs84,
)
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.scenes.orientation import Orientation
from mmrsdet.scenes.preview import write_preview
from mmrsdet.scenes.raster import Colours, Resampled, block_cache, open_raster
from mmrsdet.scenes.scan import OnProgress, scan
from mmrsdet.scenes.tiling import Tiling

DEFAULT_MIN_SCORE = 0.3
MAX_ENLARGEMENT = 16
MAX_REDUCTION = 256
# Both after resampling.
MAX_SIDE = 1_000_000
MAX_PIXELS = 250_000_000_000


@dataclass(frozen=True)
class SceneDetections:
    source: str
    classes: Sequence[str]
    # In the file's own pixels, best score first.
    found: Found
    # Each box's closed outline, [n, 5, 2], in `crs`; in pixels if the file has no georeference.
    outlines: Points
    crs: CRS | None
    # The same as longitude and latitude; None if the file is not tied to the globe.
    outlines_wgs84: Points | None


def tiling_for(detector: TileDetector, options: SceneOptions) -> Tiling:
    tile = options.tile or detector.tile
    return Tiling(tile, min(tile) // 4 if options.overlap is None else options.overlap)


def detect_scene(
    path: StrPath,
    detector: TileDetector,
    options: SceneOptions = SceneOptions(),  # noqa: B008 (frozen)
    min_score: float = DEFAULT_MIN_SCORE,
    preview: StrPath | None = None,
    on_progress: OnProgress = lambda planned, done: None,
) -> SceneDetections:
    tiling = tiling_for(detector, options)
    with open_raster(Path(path), options.allow_remote) as raster:
        metres = metres_per_pixel(raster)
        scale = _scale(raster, metres, detector, options)
        with block_cache(raster, tiling.tile / scale):
            colours = Colours(raster, options)
            image = Resampled(colours, scale)
            found = scan(image, detector.detect, tiling, on_progress)
            order = np.argsort(-found.scores, kind="stable")
            found = found.select(order[found.scores[order] >= min_score])
            found = found._replace(boxes=(found.boxes / np.tile(image.scale, 2)).round(4))
            if preview is not None:
                write_preview(preview, colours, found, detector.classes)
        found = found._replace(
            boxes=Orientation.of(raster).turn_boxes(found.boxes, raster.width, raster.height)
        )
        outlines, crs = locate(raster, rings_of(found.boxes))
        on_globe = None if metres is None else to_wgs84(outlines, crs)
    return SceneDetections(str(path), detector.classes, found, outlines, crs, on_globe)


def _scale(
    raster: DatasetReader, metres: NDArray | None, detector: TileDetector, options: SceneOptions
) -> NDArray[np.float64]:
    """Model pixels to a pixel of the raster, along x and y."""
    scale = np.full(2, options.scale or 1.0)
    if options.gsd:
        if metres is None:
            raise InputError("--gsd needs a georeference, and it has none; give --scale instead")
        scale = metres / options.gsd
    if not 1 / MAX_REDUCTION <= scale.min() <= scale.max() <= MAX_ENLARGEMENT:
        raise InputError(
            f"it would be resized by a factor of {scale.max():.3g}, outside 1/{MAX_REDUCTION} to "
            f"{MAX_ENLARGEMENT}; check --scale, or --gsd, which is in metres"
        )
    scale = scale * detector.scale
    size = scale * raster.shape[::-1]
    if size.max() > MAX_SIDE or size.prod() > MAX_PIXELS:
        raise InputError(
            f"it is over {MAX_SIDE:,} pixels across, or {MAX_PIXELS:,} in all; cut it into several "
            "scenes"
        )
    return scale
