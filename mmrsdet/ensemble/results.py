"""Fusion of COCO results files.

Results hold category ids but no names. A model that numbers its classes in its own way comes with
`categories[name]`, a COCO truth file in that numbering, and is then matched by class name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mmrsdet.annotations.arrays import Detections, Id, Truth
from mmrsdet.annotations.coco import (
    ResultsSource,
    TruthSource,
    read_results,
    read_results_without_truth,
    read_truth,
)
from mmrsdet.ensemble.classes import match_classes
from mmrsdet.ensemble.fusion import Ensemble
from mmrsdet.errors import InputError

Results = Mapping[str, ResultsSource]
Categories = Mapping[str, TruthSource]


def read_members(
    truth: Truth, results: Results, categories: Categories | None = None
) -> dict[str, Detections]:
    """Each model's detections on the images of `truth`; those on other images are left aside."""
    numberings = _read_numberings(categories, results)
    members = {}
    for name, source in results.items():
        ids = _own_ids(name, numberings, truth.classes, truth.category_ids)
        own_truth = replace(truth, category_ids=ids)
        members[name] = read_results(source, own_truth, skip_unknown_images=True)
    return members


def fuse_results(
    ensemble: Ensemble, results: Results, categories: Categories | None = None
) -> tuple[Detections, Truth]:
    """The fused detections and the ids that they refer to: the arguments of `write_results`."""
    ensemble.check_models(results)
    numberings = _read_numberings(categories, results)
    seen, tables = read_results_without_truth(results.values())
    classes, category_ids = _output_classes(ensemble, results, numberings, seen)

    members, fitted_on = {}, dict[int, str]()
    for name, detections in zip(results, tables, strict=True):
        ids = _own_ids(name, numberings, classes, category_ids)
        label_of = {id_: label for label, id_ in enumerate(ids)}
        label = np.array([label_of.get(id_, -1) for id_ in seen.category_ids], np.int32)
        members[name] = replace(detections, label=label[detections.label])
        unknown = detections.label[members[name].label < 0]
        if len(unknown):
            raise InputError(
                f"model {name!r} uses category_id {seen.category_ids[unknown[0]]!r}, but its "
                f"classes are {dict(zip(ids, classes, strict=True))}. If it numbers them "
                f"differently, pass --categories {name}=TRUTH.json."
            )
        # A member may itself be a fitted ensemble.
        fitted_on.update(detections.fitted_on)

    fit_files = {image.id: image.file_name for image in ensemble.fit_images}
    fitted_on.update({at: fit_files[i] for at, i in enumerate(seen.image_ids) if i in fit_files})
    fused = replace(ensemble.fuse(members), fitted_on=fitted_on)
    return fused, replace(seen, classes=classes, category_ids=category_ids)


def _read_numberings(categories: Categories | None, results: Results) -> dict[str, Truth]:
    for name in categories or {}:
        if name not in results:
            raise InputError(f"categories are given for {name!r}, which is not in {list(results)}")
    return {name: read_truth(source) for name, source in (categories or {}).items()}


def _output_classes(
    ensemble: Ensemble, results: Results, numberings: dict[str, Truth], seen: Truth
) -> tuple[list[str], list[Id]]:
    if ensemble.categories:
        return [c.name for c in ensemble.categories], [c.id for c in ensemble.categories]
    if numberings and len(numberings) < len(results):
        raise InputError(
            f"the class names of {[name for name in results if name not in numberings]} are "
            "unknown. With weights set by hand, give categories for every model or for none."
        )
    reference = numberings[min(numberings)] if numberings else seen
    return reference.classes, reference.category_ids


def _own_ids(
    name: str, numberings: dict[str, Truth], classes: Sequence[str], shared_ids: list[Id]
) -> list[Id]:
    """The id that a model gives to each of `classes`."""
    if name not in numberings:
        return shared_ids
    own = numberings[name]
    return [own.category_ids[at] for at in np.argsort(match_classes(name, own.classes, classes))]
