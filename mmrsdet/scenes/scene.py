"""From one raster file to its objects, in pixels and on the map."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from rasterio.crs import CRS
from rasterio.io import DatasetReader

from mmrsdet.annotations.arrays import Detections
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, refuse_overwriting
from mmrsdet.geometry import Quadrilaterals, Shapes
from mmrsdet.geometry.oriented import as_rectangles
from mmrsdet.imagery.colours import Colours
from mmrsdet.imagery.georeference import Points, locate, metres_per_pixel, to_wgs84
from mmrsdet.imagery.headers import turn_of
from mmrsdet.imagery.raster import block_cache, files_of, open_raster
from mmrsdet.imagery.resampled import Resampled
from mmrsdet.imagery.resolution import scale_to
from mmrsdet.scenes.detector import DEFAULT_MIN_SCORE, Found, TileDetector
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.scenes.preview import write_preview
from mmrsdet.scenes.scan import OnProgress, scan
from mmrsdet.scenes.tiling import Tiling
from mmrsdet.scenes.within import Areas, Within

# Of a pixel.
DECIMALS = 4
# A pixel counts as square if its sides differ by less than this share.
SQUARE = 0.005
# Pixels in degrees are this much longer than wide at a latitude of 86.
MAX_SQUARING = 16
MAX_ENLARGEMENT = 16
MAX_REDUCTION = 256
# Both after resampling.
MAX_SIDE = 1_000_000
MAX_PIXELS = 250_000_000_000


@dataclass(frozen=True)
class SceneDetections:
    """The objects of one scene, in its pixels and on the map."""

    #: The scene's file.
    source: str
    #: The name of each label.
    classes: Sequence[str]
    #: In the file's own pixels, as a viewer shows them; best score first.
    detections: Detections
    #: Each box's closed outline, `[n, 5, 2]`, in `crs`; in pixels if the file has no georeference.
    outlines: Points
    #: The scene's coordinate system, if it has one.
    crs: CRS | None
    #: The outlines as longitude and latitude; None if the file is not tied to the globe.
    outlines_wgs84: Points | None
    #: Further fields of a layer, such as `within`: for each box, a text or None.
    notes: Mapping[str, NDArray] = field(default_factory=dict)

    @property
    def found(self) -> Found:
        """The detections as three plain arrays: boxes, scores and labels."""
        found = self.detections
        boxes = found.corners.round(DECIMALS)
        if found.oriented is not None:
            boxes = as_rectangles(found.oriented).numbers
        return Found(boxes, found.score, found.label.astype(np.int64))


def rings_of(shapes: Shapes) -> Points:
    """The closed outline of each box, [n, 5, 2]."""
    return shapes.outlines[:, [0, 1, 2, 3, 0]].round(DECIMALS)


def tiling_for(detector: TileDetector, options: SceneOptions) -> Tiling:
    tile = options.tile or detector.tile
    return Tiling(tile, min(tile) // 4 if options.overlap is None else options.overlap)


def detect_scene(
    path: StrPath,
    detector: TileDetector,
    options: SceneOptions = SceneOptions(),  # noqa: B008 (frozen)
    min_score: float | None = None,
    preview: StrPath | None = None,
    on_progress: OnProgress = lambda planned, done: None,
    within: Areas | None = None,
) -> SceneDetections:
    """Find the objects in one raster of any size. Nothing is written but the preview.

    Args:
        path: The scene's file.
        detector: From `tile_detector` or `OnnxModel.tile_detector`, or one of your own.
        options: How to read, scale and tile the scene.
        min_score: Leave out weaker boxes. Default: the model's own for each class, or else 0.3.
        preview: A .jpg or .png file to draw the scene and its boxes in.
        on_progress: Called with the numbers of tiles just planned and just done.
        within: The polygons to keep to, as `mmrsdet.scenes.within.Areas(FILE)`.
    """
    tiling = tiling_for(detector, options)
    refuse_overwriting([preview], chain(detector.files, files_of(path, options.allow_remote)))
    with open_raster(path, options.allow_remote) as raster:
        metres = metres_per_pixel(raster)
        scale = _scale(raster, metres, detector, options)
        with block_cache(raster, tiling.tile / scale):
            colours = Colours(raster, options.rendering(detector.image_kinds))
            image = Resampled(colours, scale)
            searched = image if within is None else Within(image, raster, within)
            found = find_objects(searched, detector, tiling, on_progress)
            found = found.select(found.score >= _least_scores(found, detector, min_score))
            outlines, crs = locate(raster, rings_of(found.shapes))
            if within is not None:
                inside = np.unique(within.holding(outlines, crs)[0])
                found, outlines = found.select(inside), outlines[inside]
            if preview is not None:
                is_searched = None if within is None else partial(within.cover, raster)
                write_preview(preview, colours, found, detector.classes, is_searched)
        on_globe = None if metres is None else to_wgs84(outlines, crs)
    return SceneDetections(str(path), detector.classes, found, outlines, crs, on_globe)


def find_objects(
    image: Resampled | Within,
    detector: TileDetector,
    tiling: Tiling,
    on_progress: OnProgress = lambda planned, done: None,
) -> Detections:
    """In the pixels that `image` was resampled from, best score first."""
    found = scan(image, detector.detect, tiling, on_progress)
    found = found.select(np.argsort(-found.score, kind="stable"))
    # Where pixels are not square, a rectangle on the ground is none in them.
    is_skewed = found.oriented is not None and np.ptp(image.scale) > SQUARE * np.max(image.scale)
    kind = Quadrilaterals if is_skewed else type(found.shapes)
    return found.with_shapes(kind.around((found.shapes.outlines / image.scale).round(DECIMALS)))


def _least_scores(
    found: Detections, detector: TileDetector, chosen: float | None
) -> NDArray | float:
    if chosen is None and detector.min_scores is not None:
        return np.take(detector.min_scores, found.label)
    return DEFAULT_MIN_SCORE if chosen is None else chosen


def _scale(
    raster: DatasetReader, metres: NDArray | None, detector: TileDetector, options: SceneOptions
) -> NDArray[np.float64]:
    """Model pixels to a pixel of the raster, along x and y."""
    scale = np.full(2, options.scale or 1.0)
    if options.gsd:
        if metres is None:
            raise InputError("--gsd needs a georeference, and it has none; give --scale instead")
        scale = metres / options.gsd
    elif detector.gsd and not options.scale:
        scale = scale_to(detector.gsd, metres)
    elif metres is not None and not options.scale and metres.max() < MAX_SQUARING * metres.min():
        # Pixels in degrees are not square on the ground, but those that the model knows are.
        scale = scale_to(np.sqrt(metres.prod()), metres)
    if not 1 / MAX_REDUCTION <= scale.min() <= scale.max() <= MAX_ENLARGEMENT:
        raise InputError(
            f"it would be resized by a factor of {scale.max():.3g}, outside 1/{MAX_REDUCTION} to "
            f"{MAX_ENLARGEMENT}; check --scale, or --gsd, which is in metres"
        )
    scale = scale * detector.scale
    size = scale * turn_of(raster.name).size(raster.width, raster.height)
    if size.max() > MAX_SIDE or size.prod() > MAX_PIXELS:
        raise InputError(
            f"it is over {MAX_SIDE:,} pixels across, or {MAX_PIXELS:,} in all; cut it into several "
            "scenes"
        )
    return scale
