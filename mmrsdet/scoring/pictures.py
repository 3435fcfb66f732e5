"""Images with each model's hits, false alarms and misses drawn on them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from mmrsdet.annotations.arrays import Detections, Truth
from mmrsdet.drawing import draw_outcomes
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, atomic_path, refuse_overwriting
from mmrsdet.imagery.headers import image_size
from mmrsdet.imagery.learning import rendering_for_looking
from mmrsdet.imagery.whole import small_copy
from mmrsdet.scoring.matching import find_outcomes

_DEFAULT_COUNT = 12
# A larger scene is reduced.
LONGEST_SIDE = 8192


def choose_images(truth: Truth, root: StrPath, ids: Sequence[str] = ()) -> dict[int, Path]:
    """The images with these ids, or a dozen spread evenly over those that are under `root`."""
    paths = [Path(root, file.replace("\\", "/")) for file in truth.image_files]
    positions = {str(id_): position for position, id_ in enumerate(truth.image_ids)}
    for id_ in ids:
        if id_ not in positions:
            raise InputError(f"The truth has no image with the id {id_!r}.")
        if not paths[positions[id_]].is_file():
            raise InputError(f"Image {id_} is not at {paths[positions[id_]]}. Check --images.")
    if ids:
        return {positions[id_]: paths[positions[id_]] for id_ in ids}
    present = [position for position, path in enumerate(paths) if path.is_file()]
    if not present:
        raise InputError(
            f"None of the truth's images {truth.image_files[:1]} is under {root}. Give --images "
            "the folder that their file names start from."
        )
    spread = np.linspace(0, len(present) - 1, _DEFAULT_COUNT).round().astype(int)
    return {present[n]: paths[present[n]] for n in spread}


def picture_paths(
    truth: Truth, names: Collection[str], images: Iterable[int], folder: StrPath
) -> list[Path]:
    """`ID-NUMBER-MODEL.png` for each image and model, so that an image's sort together."""
    stems = (
        f"{truth.image_ids[position]}-{number}-{name}"
        for position in images
        for number, name in enumerate(names, 1)
    )
    return [Path(folder, re.sub(r"[^\w+-]", "_", stem) + ".png") for stem in stems]


def save_pictures(
    truth: Truth,
    models: Mapping[str, Detections],
    images: Mapping[int, Path],
    folder: StrPath,
    *,
    min_score: float = 0.5,
    max_dets: int | None = None,
) -> list[Path]:
    """Write the files of `picture_paths`."""
    paths = picture_paths(truth, models, images, folder)
    refuse_overwriting(paths, images.values())
    rendering = rendering_for_looking([str(path) for path in images.values()])
    outcomes = [
        find_outcomes(truth, detections, min_score=min_score, max_dets=max_dets)
        for detections in models.values()
    ]
    waiting = iter(paths)
    for position, path in images.items():
        pixels = small_copy(path, LONGEST_SIDE, rendering)
        scale = np.divide(pixels.shape[1::-1], image_size(path) or pixels.shape[1::-1])
        for detections, outcome in zip(models.values(), outcomes, strict=True):
            here = detections.image == position
            picture = draw_outcomes(
                pixels,
                detections.select(here & outcome.true).shapes.scaled(*scale),
                detections.select(here & outcome.false).shapes.scaled(*scale),
                truth.select((truth.image == position) & outcome.missed).shapes.scaled(*scale),
            )
            with atomic_path(next(waiting)) as partial:
                picture.save(partial, compress_level=1)
    return paths
