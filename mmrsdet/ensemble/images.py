"""Which entries of several results files are of the same image, with no truth to tell."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PureWindowsPath

from mmrsdet.annotations.arrays import Id
from mmrsdet.annotations.coco_entries import Columns, IdColumn
from mmrsdet.errors import InputError

# With fewer images, two models may by chance have found objects in different ones.
_NO_ACCIDENT = 10


def with_shared_ids(files: Mapping[str, Columns]) -> tuple[dict[str, Columns], dict[Id, str]]:
    """Each model's entries under one set of image ids, and the files that the entries name.

    `detect` makes up its ids, so an image goes by its file's name where that is known. Otherwise
    it goes by its id, and 7 is "7".
    """
    use_names = all(_names_tell_apart(file.images) for file in files.values())
    by_name: dict[Id, Id] = {}
    by_text: dict[str, Id] = {}
    shared, sources = {}, dict[Id, str]()
    for model in sorted(files, key=lambda model: (not files[model].images.names, model)):
        file, ids = files[model], []
        for code, id_ in enumerate(file.images.distinct):
            source = file.images.names.get(code) if use_names else None
            if source and (name := PureWindowsPath(source).stem) not in by_name:
                # Another model may have made up the same id for another file.
                own = source if str(id_) in by_text else id_
                by_name[name] = by_text[str(own)] = own
                sources[own] = source
            if source or (file.images_by_name and id_ in by_name):
                ids.append(by_name[name if source else id_])
            else:
                ids.append(by_text.setdefault(str(id_), id_))
        shared[model] = replace(file, images=IdColumn(ids, file.images.codes), images_by_name=False)
    _refuse_other_images({model: set(file.images.distinct) for model, file in shared.items()})
    return shared, sources


def _names_tell_apart(images: IdColumn) -> bool:
    """Where files of several folders share a name, `detect` takes their paths for ids."""
    stems = {PureWindowsPath(file).stem for file in images.names.values()}
    has_paths = any(images.distinct[code] == file for code, file in images.names.items())
    return len(stems) == len(images.names) and not has_paths


def _refuse_other_images(images: Mapping[str, set[Id]]) -> None:
    for model, own in images.items():
        others = set().union(*(ids for other, ids in images.items() if other != model))
        if min(len(own), len(others)) >= _NO_ACCIDENT and own.isdisjoint(others):
            raise InputError(
                f"model {model!r} shares none of its {len(own):,} images with the other models. "
                "Give results on the same images, with the same ids."
            )
