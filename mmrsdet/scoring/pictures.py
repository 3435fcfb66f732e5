"""Images with each model's hits, false alarms and misses drawn on them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Detections, Truth
from mmrsdet.drawing import draw_outcomes
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, atomic_path, refuse_overwriting
from mmrsdet.geometry.shapes import Floats, Shapes
from mmrsdet.imagery.colours import Window
from mmrsdet.imagery.headers import image_size
from mmrsdet.imagery.learning import rendering_for_looking
from mmrsdet.imagery.whole import small_copy
from mmrsdet.scoring.matching import Outcomes, find_outcomes

_DEFAULT_COUNT = 12
# A larger scene is reduced.
LONGEST_SIDE = 8192


class ImageFile(NamedTuple):
    path: StrPath
    # Where the truth's image is a block of a larger scene.
    region: Window | None = None

    @property
    def size(self) -> NDArray[np.int64]:
        if self.region:
            return np.subtract(self.region[2:], self.region[:2])
        if (size := image_size(self.path)) is None:
            raise InputError(f"{self.path} is no image that can be read; replace it")
        return np.array(size)


def images_under(truth: Truth, root: StrPath) -> dict[int, ImageFile]:
    """By position, the truth's images that are under `root`."""
    paths = (Path(root, file.replace("\\", "/")) for file in truth.image_files)
    present = {position: ImageFile(path) for position, path in enumerate(paths) if path.is_file()}
    if not present:
        raise InputError(
            f"None of the truth's images {truth.image_files[:1]} is under {root}. Give --images "
            "the folder that their file names start from."
        )
    return present


def choose_images(
    truth: Truth, present: Mapping[int, ImageFile], ids: Sequence[str] = ()
) -> dict[int, ImageFile]:
    """The images with these ids, or a dozen spread evenly over those that are present."""
    positions = {str(id_): position for position, id_ in enumerate(truth.image_ids)}
    for id_ in ids:
        if id_ not in positions:
            raise InputError(f"The truth has no image with the id {id_!r}.")
        if positions[id_] not in present:
            file = truth.image_files[positions[id_]]
            raise InputError(f"Image {id_}, {file!r}, is not among the files. Check --images.")
    spread = np.linspace(0, len(present) - 1, _DEFAULT_COUNT).round().astype(int)
    chosen = [positions[id_] for id_ in ids] or np.take(list(present), spread).tolist()
    return {position: present[position] for position in chosen}


def picture_paths(
    truth: Truth, names: Collection[str], images: Iterable[int], folder: StrPath
) -> list[Path]:
    """`ID-NUMBER-MODEL.png` for each image and model, so that an image's sort together."""
    stems = (
        f"{truth.image_ids[position]}-{number}-{name}"
        for position in images
        for number, name in enumerate(names, 1)
    )
    return [Path(folder, f"{as_file_name(stem)}.png") for stem in stems]


def as_file_name(text: str) -> str:
    return re.sub(r"[^\w+-]", "_", text)


def outcomes_in(
    image: int, truth: Truth, detections: Detections, outcomes: Outcomes, scale: Floats
) -> list[Shapes]:
    """One image's hits, false alarms and misses, in a copy that is resized along x and y."""
    kinds = (detections, outcomes.true), (detections, outcomes.false), (truth, outcomes.missed)
    return [boxes.shapes[mask & (boxes.image == image)].scaled(*scale) for boxes, mask in kinds]


def save_pictures(
    truth: Truth,
    models: Mapping[str, Detections],
    images: Mapping[int, ImageFile],
    folder: StrPath,
    *,
    min_score: float = 0.5,
    max_dets: int | None = None,
) -> list[Path]:
    """Write the files of `picture_paths`."""
    paths = picture_paths(truth, models, images, folder)
    files = list(dict.fromkeys(str(image.path) for image in images.values()))
    refuse_overwriting(paths, files)
    rendering = rendering_for_looking(files)
    outcomes = [
        find_outcomes(truth, detections, min_score=min_score, max_dets=max_dets)
        for detections in models.values()
    ]
    waiting = iter(paths)
    for position, image in images.items():
        pixels = small_copy(image.path, LONGEST_SIDE, rendering, image.region)
        scale = np.divide(pixels.shape[1::-1], image.size)
        for detections, outcome in zip(models.values(), outcomes, strict=True):
            boxes = outcomes_in(position, truth, detections, outcome, scale)
            with atomic_path(next(waiting)) as partial:
                draw_outcomes(pixels, *boxes).save(partial, compress_level=1)
    return paths
