"""Bringing images of several ground resolutions to one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmrsdet.errors import InputError
from mmrsdet.imagery.georeference import metres_per_pixel
from mmrsdet.imagery.headers import is_plain
from mmrsdet.imagery.learning import evenly
from mmrsdet.imagery.whole import opened

# Metres along a row and down a column, which differ where the CRS counts in degrees.
Gsd = tuple[float, float]

# A difference of this share is not worth the blur of resampling.
ALIKE = 0.05
MOST_FACTOR = 16
# Of a larger set, so many files are opened first. If they are alike, all are taken to be.
MOST_OPENED = 300


def scale_to(gsd: ArrayLike, metres: NDArray | None) -> NDArray[np.float64]:
    """The factors that bring pixels of `metres` to `gsd`; 1 for an image with no georeference."""
    scale = np.ones(2) if metres is None else metres / np.asarray(gsd)
    return scale if np.abs(scale - 1).max() > ALIKE else np.ones(2)


def common_resolution(
    files: Sequence[str], weights: Sequence[int], gsd: Gsd | None = None
) -> tuple[Gsd | None, dict[str, Gsd]]:
    """`gsd`, or else that of the median file by weight; and the scale of each file that differs."""
    distinct = sorted(set(files))
    metres = _measured(evenly(distinct, MOST_OPENED))
    if not metres:
        return gsd, {}
    if any((scale_to(gsd or next(iter(metres.values())), m) != 1).any() for m in metres.values()):
        metres |= _measured([file for file in distinct if file not in metres])
    if gsd is None:
        known = sorted(
            (float(metres[file].prod()), file, weight)
            for file, weight in zip(files, weights, strict=True)
            if file in metres
        )
        running = np.cumsum([weight + 1e-3 for *_, weight in known])
        across, down = metres[known[np.searchsorted(running, running[-1] / 2)][1]]
        gsd = float(f"{across:.6g}"), float(f"{down:.6g}")
    scales = {}
    for file, own in metres.items():
        across, down = scale = scale_to(gsd, own)
        if not 1 / MOST_FACTOR <= scale.min() <= scale.max() <= MOST_FACTOR:
            raise InputError(
                f"{file} has pixels of {own[0]:.3g} m, and the model's are {gsd[0]:.3g} m. Correct "
                "its georeference, or give the dataset gsd=None to take every image as it is"
            )
        if (scale != 1).any():
            scales[file] = float(across), float(down)
    return gsd, scales


def _measured(files: Sequence[str]) -> dict[str, NDArray]:
    found = {}
    for file in files:
        try:
            if not is_plain(file):
                with opened(file) as raster:
                    if (metres := metres_per_pixel(raster)) is not None and metres.min() > 0:
                        found[file] = metres
        except (OSError, InputError):
            # It has no usable georeference. A damaged file is reported when its pixels are read.
            continue
    return found
