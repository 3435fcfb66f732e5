"""Rasters and vector files, which pair by the ground that they cover."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from mmrsdet.annotations import outlines
from mmrsdet.annotations.blocks import Block, Corners, cut_into_blocks, ground_around, overlapping
from mmrsdet.annotations.findings import Fault, Finding
from mmrsdet.annotations.folders import SEARCH_DEPTH, all_files, images_among, start_of
from mmrsdet.annotations.gis_classes import LayerClasses
from mmrsdet.annotations.gis_layers import LAYER_SUFFIXES, Layer, Shapes, layer_files, read_layers
from mmrsdet.annotations.gis_placing import Atlas, Frame
from mmrsdet.annotations.per_image import Labels, PerImageSource
from mmrsdet.annotations.source import Partition
from mmrsdet.annotations.splits import part_named_in
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.geometry import Quadrilaterals, Upright

# Enough for a split in tenths.
_BLOCKS_WANTED = 20
# Many rasters this small are chips, which people label whole.
_LONGEST_CHIP = 1024


@dataclass
class _Scene:
    """What the layers say of one raster."""

    frame: Frame
    part: str | None
    label_file: Path
    classes: list[str] = field(default_factory=list)
    boxes: list[Corners] = field(default_factory=lambda: [np.empty((0, 4))])
    polygons: list[shapely.Geometry] = field(default_factory=list)
    areas: list[shapely.Geometry] = field(default_factory=list)

    def add(self, classes: list[str], shapes: Shapes) -> None:
        """A layer is often saved in two formats, so objects that an earlier one has are skipped."""
        earlier = np.concatenate(self.boxes).round(1).tolist()
        known = set(zip(self.classes, map(tuple, earlier), strict=True))
        boxes = shapely.bounds(shapes)
        keys = zip(classes, map(tuple, boxes.round(1).tolist()), strict=True)
        is_new = [key not in known for key in keys]
        self.classes += compress(classes, is_new)
        self.boxes.append(boxes[is_new])
        self.polygons += compress(shapes, is_new)


class GIS(PerImageSource):
    """Each polygon is an object. A scene is cut into blocks of ground, which count as its images.

    Args:
        class_field: The field that holds the class. By default `class`; failing that, each layer
            is one class.
        labelled_area: A file of polygons, relative to the root, within which every object has
            been labelled. By default a layer named labelled_area, study_area or aoi; failing
            that, the ground around the labels.
    """

    SUFFIX = LAYER_SUFFIXES

    def __init__(
        self,
        *args: Any,
        class_field: str | None = None,
        labelled_area: StrPath | None = None,
        **options: Any,
    ) -> None:
        self.class_field = class_field
        self.labelled_area = labelled_area
        super().__init__(*args, **options)

    @classmethod
    def claims(cls, file: Path) -> bool:
        try:
            return _is_vector(file) and any(map(_holds_objects, read_layers(file)))
        except InputError:
            return True

    def scan(self) -> None:
        files = list(all_files(self.root, SEARCH_DEPTH))
        frames = list(map(Frame.of, images_among(files)))

        @cache
        def atlas_for(part: str | None) -> Atlas:
            return Atlas(
                [f for f in frames if not part or self._part(f.file.parent) in (None, part)]
            )

        self._scenes: dict[tuple[Path, str | None], _Scene] = {}
        self._part_of: dict[str, str | None] = {}
        layers = self._layers(files)
        self._layer_classes = LayerClasses([layer for layer, _ in layers], len(frames))
        for layer, is_area in layers:
            self._pair(layer, is_area, atlas_for(self._part(layer.file)))
        scenes = list(self._scenes.values())
        if not any(scene.classes for scene in scenes):
            reasons = "".join(f" ({note})" for note in self.notes[:1])
            raise InputError(
                f"no polygon in {self.root} lies on any of its {len(frames)} rasters{reasons}; put "
                "the rasters and a GeoPackage, GeoJSON or Shapefile there, and check their CRS"
            )
        pixels: Counter[str | None] = Counter()
        for scene in scenes:
            pixels[scene.part] += math.prod(scene.frame.size)
        for scene in scenes:
            wanted = _BLOCKS_WANTED * math.prod(scene.frame.size) / pixels[scene.part]
            self._add_blocks(scene, round(wanted), len(scenes) >= _BLOCKS_WANTED // 2)
        used = set(self.image_files.values())
        for frame in frames:
            if str(frame.file) not in used:
                self.image_files[self.relative(frame.file)] = str(frame.file)

    def _layers(self, files: Sequence[Path]) -> list[tuple[Layer, bool]]:
        """Each with whether it marks the labelled area."""
        given = [self.root / self.labelled_area] if self.labelled_area else []
        found = [
            f for f in filter(_is_vector, files) if f.resolve() not in map(Path.resolve, given)
        ]
        layers = []
        for file in found + given:
            self.other_files.update(map(str, layer_files(file)))
            layers += [
                (layer, file in given or layer.is_area)
                for layer in read_layers(file)
                if not (layer.is_detections and len(layer.shapes))
                and not (given and file not in given and layer.is_area)
            ]
        return layers

    def _pair(self, layer: Layer, is_area: bool, atlas: Atlas) -> None:
        if not layer.is_polygon.any():
            if len(layer.shapes):
                self.notes.append(Finding(Fault.UNUSED, str(layer), "it holds no polygon"))
            return
        placed, found = atlas.place(layer), np.zeros(len(layer.shapes), bool)
        for _, rows, _ in placed:
            found[rows] = True
        homes = [frame.file for frame, rows, _ in placed if len(rows) == found.sum()]
        names = None if is_area else layer.classes(self.class_field)
        names = names or [self._layer_classes.of(layer, homes)] * len(layer.shapes)
        for frame, rows, shapes in placed:
            key = frame.file, self._part(layer.file) or self._part(frame.file.parent)
            scene = self._scenes.setdefault(key, _Scene(frame, key[1], layer.file))
            if is_area:
                scene.areas += list(shapely.make_valid(shapes))
            else:
                scene.add([self._known(names[row], layer, row) for row in rows], shapes)
                scene.label_file = layer.file
        if not found.any():
            self.notes.append(Finding(Fault.UNUSED, str(layer), "it lies on none of the rasters"))
        elif not is_area:
            self.notes += (
                Finding(Fault.NO_AREA, str(layer), f"feature {row + 1} is no polygon on a raster")
                for row in np.flatnonzero(~found).tolist()
            )

    def _known(self, name: str, layer: Layer, row: int) -> str:
        if self.given_classes.names and name not in self.given_classes:
            raise InputError(f"{layer}, feature {row + 1}: {self.given_classes.unknown(name)}")
        return name

    def _add_blocks(self, scene: _Scene, wanted: int, has_many: bool) -> None:
        size, boxes = scene.frame.size, np.concatenate(scene.boxes)
        classes = np.array(scene.classes, object)
        shapes = _rectangles(scene) if self.oriented else Upright.from_corners(boxes)
        if scene.areas:
            labelled = shapely.union_all(scene.areas)
            inside = shapely.intersects_xy(labelled, *((boxes[:, :2] + boxes[:, 2:]) / 2).T)
            if not inside.all():
                detail = f"{np.count_nonzero(~inside):,} polygons lie outside the labelled area"
                self.notes.append(Finding(Fault.UNUSED, str(scene.label_file), detail))
            boxes, classes, shapes = boxes[inside], classes[inside], shapes[inside]
        elif has_many and max(size) <= _LONGEST_CHIP:
            labelled = shapely.box(0, 0, *size)
        else:
            labelled = ground_around(boxes, size)
        for block in cut_into_blocks(labelled, boxes, size, wanted):
            name = self.relative(scene.frame.file)
            if block != Block((0, 0, *size)):
                name += "#xywh={},{},{},{}".format(*block.bounds[:2], *block.size)
            if name in self._part_of:
                raise InputError(f"{name} has labels for two parts; give each its own ground")
            if "#xywh=" in name:
                self.blocks[name] = block
            self._part_of[name] = scene.part
            self.label_files[name] = str(scene.label_file)
            self.image_files[name] = str(scene.frame.file)
            self._parsed[name] = _labels_of(block, boxes, shapes, classes, size)

    def own_partition(self) -> Partition | None:
        return self.partition_by(self._part_of, "folders")

    def expected_image(self, name: str) -> str:
        return self.image_files[name]

    def _part(self, path: Path) -> str | None:
        return part_named_in(self.relative(path))


def _rectangles(scene: _Scene) -> Quadrilaterals:
    """The smallest on the ground. Where pixels are not square, as in degrees, they are skewed."""
    stretch = np.array([1, scene.frame.pixel_aspect()])
    points = (shapely.get_coordinates(polygon) * stretch for polygon in scene.polygons)
    rectangles = [outlines.around(each.ravel().tolist()) for each in points]
    return Quadrilaterals(np.reshape(rectangles, (-1, 8)) / np.tile(stretch, 4))


def _labels_of(
    block: Block,
    boxes: Corners,
    shapes: Upright | Quadrilaterals,
    classes: np.ndarray,
    size: tuple[int, int],
) -> Labels:
    """Of an object that a cut divides, the smaller piece is ignored."""
    here = overlapping(boxes, block.bounds)
    # What reaches outside the raster itself is left for `repair` to report.
    bounds = np.array(block.bounds, float)
    low = np.where(bounds[:2] > 0, bounds[:2], -np.inf)
    high = np.where(bounds[2:] < size, bounds[2:], np.inf)
    if isinstance(shapes, Quadrilaterals):
        whole = shapes[here].area
        kept = shapes[here].area_within([*low, *high])
        seen = np.flatnonzero(here)[touches := (kept > 0) | (whole == 0)]
        moved = (shapes.numbers[seen] - np.tile(bounds[:2], 4)).tolist()
        ignored = (2 * kept < whole)[touches].tolist()
        labels = Labels.of_outlines(classes[seen].tolist(), moved, ignored, block.size)
        return labels._replace(has_oriented_boxes=False)
    pieces = boxes[here].clip(np.tile(low, 2), np.tile(high, 2))
    kept, whole = ((each[:, 2:] - each[:, :2]).prod(axis=1) for each in (pieces, boxes[here]))
    corners = (pieces - np.tile(bounds[:2], 2)).ravel().tolist()
    ignored = (2 * kept < whole).tolist()
    return Labels(tuple(classes[here]), tuple(corners), tuple(ignored), block.size)


def _is_vector(file: Path) -> bool:
    if file.suffix.lower() == ".json":
        return b'"FeatureCollection"' in start_of(file)
    return file.suffix.lower() in LAYER_SUFFIXES


def _holds_objects(layer: Layer) -> bool:
    return not layer.is_detections and not layer.is_area and any(layer.is_polygon)
