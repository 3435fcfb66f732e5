"""Which images a model has seen before, by the marks that its results carry."""

from itertools import compress
from pathlib import PureWindowsPath

from mmrsdet.annotations.arrays import Detections, Id, Truth
from mmrsdet.errors import InputError


def fit_images_among(truth: Truth, detections: Detections) -> list[Id]:
    # Many exports number each split's images from 0, so the file's name must agree too.
    seen = set()
    for position, file in detections.fitted_on.items():
        names = {PureWindowsPath(name).name for name in (file, truth.image_files[position])}
        if len(names - {""}) < 2:
            seen.add(truth.image_ids[position])
    if detections.fit_pictures and truth.pictures:
        from mmrsdet.imagery.identity import Seen  # Slow to import, and seldom needed.

        twins = Seen(detections.fit_pictures).among_pictures(list(truth.pictures.values()))
        seen.update(compress(truth.pictures, twins))
    return [id_ for id_ in truth.image_ids if id_ in seen] if seen else []


def refuse_fit_images(truth: Truth, detections: Detections) -> None:
    if seen := fit_images_among(truth, detections):
        raise InputError(
            f"{len(seen)} of these images (such as {seen[0]!r}) were used to fit the ensemble or "
            "to train the model, so its score would be too high. Score on other images, or pass "
            "--allow-fit-images (in Python and configs, allow_fit_images=True)."
        )
