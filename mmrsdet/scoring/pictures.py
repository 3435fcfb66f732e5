"""Images with each model's hits, false alarms and misses drawn on them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from mmrsdet.annotations.arrays import Detections, Truth
from mmrsdet.annotations.pixels import decode
from mmrsdet.drawing import draw_outcomes
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, atomic_path
from mmrsdet.scoring.matching import find_outcomes

_DEFAULT_COUNT = 12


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


def save_pictures(
    truth: Truth,
    models: Mapping[str, Detections],
    images: Mapping[int, Path],
    folder: StrPath,
    *,
    min_score: float = 0.5,
    max_dets: int | None = None,
) -> list[Path]:
    """Write `ID-NUMBER-MODEL.png` for each image and model, so that an image's sort together."""
    outcomes = [
        find_outcomes(truth, detections, min_score=min_score, max_dets=max_dets)
        for detections in models.values()
    ]
    written = []
    for position, path in images.items():
        pixels = decode(str(path))
        if pixels is None:
            raise InputError(f"{path} cannot be read as an image. Replace it, or --draw others.")
        for number, (name, detections) in enumerate(models.items()):
            here, outcome = detections.image == position, outcomes[number]
            picture = draw_outcomes(
                pixels[..., ::-1].astype(np.uint8),
                detections.select(here & outcome.true).corners,
                detections.select(here & outcome.false).corners,
                truth.select((truth.image == position) & outcome.missed).corners,
            )
            stem = re.sub(r"[^\w+-]", "_", f"{truth.image_ids[position]}-{number + 1}-{name}")
            written.append(Path(folder, f"{stem}.png"))
            with atomic_path(written[-1]) as partial:
                picture.save(partial, compress_level=1)
    return written
