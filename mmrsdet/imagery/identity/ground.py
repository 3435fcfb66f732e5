"""Georeferenced images that share ground, and blocks of them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# Longitude and latitude of an image's four corners, in turn.
Footprint = tuple[float, ...]

# Of the smaller image. Neighbouring tiles often overlap by a pixel, through rounding.
LEAST_SHARE = 0.02
_ROUND_THE_GLOBE = (0, -360, 360)


def sharing_ground(sought: Sequence[Footprint], known: Sequence[Footprint]) -> NDArray[np.intp]:
    """Places in `sought` above places in `known`, [2, pairs]."""
    import shapely

    others = _polygons(known)
    tree = shapely.STRtree(others)
    pairs = []
    for shift in _ROUND_THE_GLOBE:
        ones = _polygons(sought, shift)
        near = tree.query(ones)
        first, second = ones[near[0]], others[near[1]]
        shared = shapely.area(shapely.intersection(first, second))
        smaller = np.minimum(shapely.area(first), shapely.area(second))
        pairs.append(near[:, shared > LEAST_SHARE * smaller])
    return np.hstack(pairs)


def points_within(footprint: Footprint, shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Where points lie that are given as shares of an image's width and height, [n, 2]."""
    corners = np.reshape(footprint, (4, 2)).copy()
    corners[:, 0] = np.unwrap(corners[:, 0], period=360)
    x, y = shares.T
    return np.column_stack([(1 - x) * (1 - y), x * (1 - y), x * y, (1 - x) * y]) @ corners


def lie_on(points: NDArray[np.float64], footprints: Sequence[Footprint]) -> NDArray[np.bool_]:
    import shapely

    tree, covered = shapely.STRtree(_polygons(footprints)), np.zeros(len(points), bool)
    for shift in _ROUND_THE_GLOBE:
        covered[tree.query(shapely.points(np.add(points, (shift, 0))), "intersects")[0]] = True
    return covered


def blocks_of_ground(footprints: Sequence[Footprint], count: int) -> list[list[int]]:
    """The places of the footprints, in `count` compact blocks of like numbers."""
    corners = np.array(footprints).reshape(-1, 2)
    corners[:, 0] = np.unwrap(corners[:, 0], period=360) * np.cos(np.radians(corners[0, 1]))
    centres = corners.reshape(-1, 4, 2).mean(axis=1)

    def cut(places: NDArray[np.intp], pieces: int) -> list[list[int]]:
        if pieces == 1:
            return [sorted(places.tolist())]
        along = centres[places, np.ptp(centres[places], axis=0).argmax()]
        places, half = places[np.argsort(along, kind="stable")], pieces // 2
        first, second = np.split(places, [len(places) * half // pieces])
        return cut(first, half) + cut(second, pieces - half)

    return cut(np.arange(len(centres)), min(count, len(centres)))


def _polygons(footprints: Sequence[Footprint], shift: float = 0) -> NDArray[np.object_]:
    import shapely

    corners = np.array(footprints, np.float64).reshape(-1, 4, 2)
    # An image across the antimeridian runs on past 180 degrees.
    corners[..., 0] = np.unwrap(corners[..., 0], period=360) + shift
    return shapely.convex_hull(shapely.multipoints(corners))
