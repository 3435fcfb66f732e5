"""Fusion of COCO results files.

Classes are matched by name wherever it is known: from the entries, or from `categories[model]`, a
COCO truth file in that model's numbering. Otherwise the ids are taken to agree.
"""

from collections.abc import Mapping
from dataclasses import replace

from mmrsdet.annotations.arrays import Detections, Id, Truth, id_order
from mmrsdet.annotations.coco import (
    ResultsSource,
    TruthSource,
    catalogue,
    read_result_columns,
    read_results,
    read_truth,
)
from mmrsdet.annotations.coco_entries import Columns
from mmrsdet.annotations.matching_classes import UNKNOWN, dummy_label, find_labels, known_names
from mmrsdet.annotations.names import plain
from mmrsdet.ensemble.classes import match_classes
from mmrsdet.ensemble.fusion import Ensemble
from mmrsdet.ensemble.images import with_shared_ids
from mmrsdet.errors import InputError

Results = Mapping[str, ResultsSource]
Categories = Mapping[str, TruthSource]


def read_members(
    truth: Truth, results: Results, categories: Categories | None = None
) -> dict[str, Detections]:
    """Read each model's results, as `fit_ensemble` takes them.

    Args:
        truth: The images and classes. Results on other images are left aside.
        results: By the model's name, its COCO results or Task1 files.
        categories: For a model that numbers its classes differently and does not name them: COCO
            truth in its numbering.
    """
    numberings = _read_numberings(categories, results)
    return {
        model: _read_member(model, read_result_columns(source), numberings.get(model), truth)
        for model, source in results.items()
    }


def fuse_results(
    ensemble: Ensemble, results: Results, categories: Categories | None = None
) -> tuple[Detections, Truth]:
    """Fuse the models' results, as `mmrsdet ensemble apply` does.

    `results` and `categories` are as for `read_members`. This returns the fused detections, and a
    `Truth` with no boxes that holds their ids: the last two arguments of `write_results`.
    """
    ensemble.check_models(results)
    numberings = _read_numberings(categories, results)
    files, sources = with_shared_ids(
        {model: read_result_columns(source) for model, source in results.items()}
    )
    image_ids = sorted({i for file in files.values() for i in file.images.distinct}, key=id_order)
    names = _output_classes(ensemble, files, numberings)
    output = replace(
        catalogue(image_ids, list(names), list(names.values())),
        image_files=[sources.get(id_, "") for id_ in image_ids],
    )
    members = {
        model: _read_member(model, file, numberings.get(model), output)
        for model, file in files.items()
    }
    fused = ensemble.marked(ensemble.fuse(members), output)
    return replace(fused, sources={n: f for n, f in enumerate(output.image_files) if f}), output


def _read_numberings(categories: Categories | None, results: Results) -> dict[str, Truth]:
    for model in categories or {}:
        if model not in results:
            raise InputError(f"categories are given for {model!r}, which is not in {list(results)}")
    return {model: read_truth(source) for model, source in (categories or {}).items()}


def _read_member(model: str, file: Columns, numbering: Truth | None, truth: Truth) -> Detections:
    ids, own = file.categories, truth if numbering is None else numbering
    if numbering is not None:
        spare = dummy_label(own) == 0 and find_labels(truth, own.classes[:1]) == [UNKNOWN]
        match_classes(model, own.classes[1:] if spare else own.classes, truth)
    names = dict(ids.names)
    for code, label in enumerate(ids.places(own.category_ids).tolist()):
        if label < 0 and code not in names:
            raise InputError(
                f"model {model!r} uses category_id {ids.distinct[code]!r}, but its classes are "
                f"{dict(zip(own.category_ids, own.classes, strict=True))}. If it numbers them "
                f"differently, pass --categories {model}=TRUTH.json."
            )
        if label >= 0 and numbering is not None:
            names[code] = numbering.classes[label]
    named = replace(file, categories=replace(ids, names=names))
    return read_results(named, truth, skip_unknown_images=True)


def _output_classes(
    ensemble: Ensemble, files: dict[str, Columns], numberings: dict[str, Truth]
) -> Mapping[Id, str | None]:
    """The name of each category id, where it is known."""
    if ensemble.categories:
        return {category.id: category.name for category in ensemble.categories}
    written = {
        model: {file.categories.distinct[code]: n for code, n in file.categories.names.items()}
        for model, file in sorted(files.items())
    }
    nameless = [m for m, file in files.items() if len(file.value) and not written[m]]
    nameless = [model for model in nameless if model not in numberings]
    if numberings:
        first = numberings[min(numberings)]
        names, ids_agree = dict(zip(first.category_ids, known_names(first), strict=True)), False
    else:
        # A file names only the classes that it holds, so start from the fullest.
        names, ids_agree = {}, True
        for own in sorted(written.values(), key=len, reverse=True):
            known = {plain(name): id_ for id_, name in names.items() if name}
            names = {id_: name for id_, name in own.items() if plain(name) not in known} | names
            ids_agree &= all(known.get(plain(name), id_) == id_ for id_, name in own.items())
        for model in nameless:
            names = dict.fromkeys(files[model].categories.distinct) | names
        names = {id_: names[id_] for id_ in sorted(names, key=id_order)}
    if nameless and not ids_agree:
        raise InputError(
            f"the class names of {nameless} are unknown. With weights set by hand, give "
            "categories for every model or for none."
        )
    return names
