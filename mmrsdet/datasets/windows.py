"""Large images as training samples: how large a window is, how many there are, and where."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from mmrsdet.geometry import Quadrilaterals, Shapes, from_rows, to_rows
from mmrsdet.geometry.oriented import as_rectangles
from mmrsdet.imagery.colours import Window
from mmrsdet.imagery.regions import Region
from mmrsdet.imagery.resolution import Gsd

Size = tuple[int, int]
Record = dict[str, Any]

# An image is cut if one of its sides is this many times the window's.
LARGE = 1.5
# Unasked, only a set with a longer side than this is cut: where the smaller quarter of its objects
# would be shrunk to under the first size, or an image is too large to load at every step.
LONGEST_WHOLE, MOST_PIXELS_WHOLE = 2048, 8192**2
OUT_OF_REACH, WITHIN_REACH = 16, 24
USUAL_INPUT, LONGEST_WINDOW = (1024, 1024), 4096
# Background windows, for each of the other samples.
BACKGROUND = 0.25
# A box of which less remains in a window is no target there.
MIN_VISIBLE = 0.5
# The key of an oriented instance's four corners, of which its `bbox` is the smallest rectangle.
DRAWN = "quadrilateral"


def shapes_of(record: Record) -> Shapes:
    return from_rows([each["bbox"] for each in record["instances"]])


def size_of(record: Record) -> Size:
    return record["width"], record["height"]


def window_for(
    records: list[Record], scales: Mapping[str, Gsd], target: Size | None
) -> Size | None:
    """The window of a training set that names none. `target` is what its images are resized to."""
    sizes = np.array(list(map(size_of, records))).reshape(-1, 2)
    factors = np.array([scales.get(r["img_path"], (1, 1)) for r in records]).reshape(-1, 2)
    window = None
    if (sizes * factors).max(initial=0) > LONGEST_WHOLE:
        sides = [
            np.sqrt(abs(shapes_of(record).area) * factor.prod())
            for record, factor in zip(records, factors, strict=True)
        ]
        window = _window_within_reach(sizes * factors, sides, target)
    if window is None and target and (scales or any("region" in each for each in records)):
        # Whole images would be resized to one size, and so to several resolutions again.
        width, height = np.median(sizes * factors, axis=0).round().astype(int).tolist()
        return width, height
    return window


def regions_of(
    records: list[Record], scales: Mapping[str, Gsd], window: Size | None
) -> dict[int, Region]:
    """By their numbers, the images that are not simply loaded whole."""
    regions = {}
    across, down = np.multiply(window or (np.inf, np.inf), LARGE).tolist()
    for index, record in enumerate(records):
        file, (width, height) = record["img_path"], size_of(record)
        if "region" in record or file in scales or width > across or height > down:
            x1, y1, x2, y2 = map(int, record.get("region", (0, 0, width, height)))
            bounds = x1, y1, x2, y2
            regions[index] = Region(file, bounds, scales.get(file, (1, 1)), record.get("labelled"))
    return regions


def _window_within_reach(
    sizes: NDArray, sides: Sequence[NDArray], network_input: Size | None
) -> Size | None:
    """A window that keeps objects large enough to be found; None if whole images do.

    `sides` are those of each image's objects, and `network_input` is what images are resized to.
    """
    large = np.flatnonzero(sizes.max(axis=1) > LONGEST_WHOLE).tolist()
    target = np.array(network_input or USUAL_INPUT)
    shrunk = [sides[n] * (np.sort(target) / np.sort(sizes[n])).min() for n in large]
    if not sum(map(len, shrunk)):
        small = small_shrunk = WITHIN_REACH
    else:
        small = np.percentile(np.concatenate([sides[n] for n in large]), 25)
        small_shrunk = np.percentile(np.concatenate(shrunk), 25)
    if small_shrunk >= OUT_OF_REACH and sizes.prod(axis=1).max() <= MOST_PIXELS_WHOLE:
        return None
    factor = max(min(small / WITHIN_REACH, LONGEST_WINDOW / target.max()), 1)
    width, height = (target * factor).round().astype(int).tolist()
    return width, height


class CutImage:
    """One image or block at its region's scale, under a grid of cells of at most a window."""

    def __init__(self, record: Record, region: Region, window: Size | None) -> None:
        self.record, self.region, self.size = record, region, region.size
        self.window = np.minimum(window or self.size, self.size)
        self.scale = self.size / region.extent
        # Where pixels are not square, a rectangle on the ground is one only after scaling.
        drawn = from_rows([each.get(DRAWN, each["bbox"]) for each in record["instances"]])
        self.shapes = drawn.scaled(*self.scale)
        if isinstance(self.shapes, Quadrilaterals):
            self.shapes = as_rectangles(self.shapes)
        counts = -(-self.size // self.window)
        self.cell = self.size / counts
        targets = np.flatnonzero([not each["ignore_flag"] for each in record["instances"]])
        centres = self.shapes[targets].outlines.mean(axis=1)
        column, row = (centres // self.cell).astype(int).clip(0, counts - 1).T
        cells = row * counts[0] + column
        order = np.argsort(cells, kind="stable")
        occupied, starts = np.unique(cells[order], return_index=True)
        # The objects of each cell that has any, and the corner of each labelled cell that has none.
        self.groups = np.split(targets[order], starts)[1:]
        empty = np.setdiff1d(np.arange(counts.prod()), occupied)
        self.empty = np.column_stack([empty % counts[0], empty // counts[0]]) * self.cell
        if region.labelled is not None:
            corners = np.hstack([self.empty, self.empty + self.cell]) / np.tile(self.scale, 2)
            labelled = shapely.area(shapely.intersection(region.labelled, shapely.box(*corners.T)))
            self.empty = self.empty[labelled * self.scale.prod() > 0.1 * self.cell.prod()]

    def around(self, row: int) -> Window:
        """A random window that holds this object, or lies within it."""
        box = self.shapes[row].corners[0]
        return self._between(*np.sort([box[2:] - self.window, box[:2]], axis=0))

    def near(self, corner: NDArray) -> Window:
        """A random window over most of the cell with this corner."""
        return self._between(corner - self.window / 4, corner + self.window / 4)

    def instances_in(self, window: Window) -> list[Record]:
        visible = self.shapes.area_within(window)
        rows = np.flatnonzero(visible > 0)
        is_target = visible >= MIN_VISIBLE * np.minimum(self.shapes.area, self.window.prod())
        boxes = to_rows(self.shapes[rows].trimmed(window).shifted(-window[0], -window[1]))
        instances = []
        for row, box in zip(rows.tolist(), boxes.tolist(), strict=True):
            instance = self.record["instances"][row] | {"bbox": box}
            instance.pop(DRAWN, None)
            instance["ignore_flag"] |= int(not is_target[row])
            if "mask" in instance:
                outlines = (np.reshape(outline, (-1, 2)) for outline in instance["mask"])
                instance["mask"] = [
                    (p * self.scale - window[:2]).ravel().tolist() for p in outlines
                ]
            instances.append(instance)
        return instances

    def _between(self, low: NDArray, high: NDArray) -> Window:
        limit = self.size - self.window
        x, y = (
            np.random.uniform(low.clip(0, limit), high.clip(0, limit)).round().astype(int).tolist()
        )
        return x, y, x + int(self.window[0]), y + int(self.window[1])


class Epoch:
    """A training set's samples: its whole images, windows on objects, and windows on none.

    A cell with n objects gives the square root of n / 4 windows, rounded up.
    """

    def __init__(self, image_count: int, cut: Mapping[int, CutImage]) -> None:
        self.cut = cut
        # Each sample's image, and which of its groups; None for a whole image.
        self.samples: list[tuple[int, int | None]] = []
        for index in range(image_count):
            if index not in cut:
                self.samples.append((index, None))
                continue
            for group, rows in enumerate(cut[index].groups):
                self.samples += [(index, group)] * math.ceil(math.sqrt(len(rows)) / 2)
        self.empty = [(index, corner) for index, image in cut.items() for corner in image.empty]
        self.backgrounds = min(len(self.empty), math.ceil(BACKGROUND * max(len(self.samples), 1)))

    def __len__(self) -> int:
        return len(self.samples) + self.backgrounds

    def typical(self, sample: int) -> tuple[int, list[Record] | None]:
        """For samplers: the sample's image and, if it is a window, the objects that it is for."""
        sample = range(len(self))[sample]
        if sample >= len(self.samples):
            return self.empty[sample - len(self.samples)][0], []
        index, group = self.samples[sample]
        if group is None:
            return index, None
        image = self.cut[index]
        return index, [image.record["instances"][row] for row in image.groups[group]]

    def draw(self, sample: int) -> tuple[int, Window | None]:
        """The image and a window of it, which is another each time."""
        sample = range(len(self))[sample]
        if sample >= len(self.samples):
            index, corner = self.empty[np.random.randint(len(self.empty))]
            return index, self.cut[index].near(corner)
        index, group = self.samples[sample]
        if group is None:
            return index, None
        return index, self.cut[index].around(np.random.choice(self.cut[index].groups[group]))
