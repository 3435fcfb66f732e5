"""COCO truth and results, from files or from memory, to and from flat arrays.

Where a path is a folder or a zip file, DOTA's text files stand in for them.
"""

import mmap
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import repeat
from pathlib import PureWindowsPath
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations import dota_text
from mmrsdet.annotations.arrays import Boxes, Detections, Id, Truth
from mmrsdet.annotations.coco_entries import (
    Annotation,
    Columns,
    IdColumn,
    Result,
    Text,
    WrittenId,
    columns_of_array,
    columns_of_list,
    parse,
    plain_id,
)
from mmrsdet.annotations.matching_classes import UNKNOWN, find_labels, known_names, listed
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, refuse_larger, write_atomically
from mmrsdet.geometry import Quadrilaterals, Shapes
from mmrsdet.geometry.oriented import as_rectangles

TruthSource = StrPath | Mapping[str, Any]
# An array's rows are image_id, x, y, width, height, score and category_id, as in pycocotools.
ResultsSource = StrPath | Sequence[Mapping[str, Any]] | NDArray[Any]

_Side = Annotated[float, msgspec.Meta(gt=-1e9, lt=1e9)]
_BYTES_WORTH_MAPPING = 1_000_000
# Some 30 million detections.
MAX_JSON_MIB = 4096
# Scoring keeps 65 KB of curves for each.
MAX_CATEGORIES = 25_000


class _Image(msgspec.Struct, gc=False):
    id: WrittenId
    file_name: str | None = None
    width: _Side | None = None
    height: _Side | None = None
    picture: Any = None


class _Category(msgspec.Struct):
    id: WrittenId
    name: str | int | None = None

    @property
    def title(self) -> str:
        return str(plain_id(self.id) if self.name is None else self.name)


class _Categories(msgspec.Struct):
    categories: list[_Category]


class _TruthFile(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: Any = []
    info: Any = None


class _TruthText(_TruthFile):
    # Left as text, to be read in batches.
    annotations: msgspec.Raw = msgspec.Raw(b"[]")


def read_truth(source: TruthSource, *, as_written: bool = False) -> Truth:
    """Read COCO truth. As in pycocotools, `iscrowd` alone marks a box as not to be counted.

    `as_written` lets negative sizes and missing boxes through, for the caller to mend and report.
    A missing box is the one around its polygons, or else empty.
    """
    if isinstance(source, str | os.PathLike) and os.path.isdir(source):
        return dota_text.read_labels(source)
    name = _name(source, "truth")
    content = _parse_truth(load_json_text(source), name)
    if len(content.categories) > MAX_CATEGORIES:
        raise InputError(f"{name} has over {MAX_CATEGORIES:,} categories. Leave out unused ones.")
    image_ids = [plain_id(image.id) for image in content.images]
    category_ids = [plain_id(category.id) for category in content.categories]
    for kind, ids in (("images", image_ids), ("categories", category_ids)):
        if len(set(ids)) < len(ids):
            repeated = Counter(ids).most_common(1)[0][0]
            raise InputError(f"{name}: two {kind} have the id {repeated!r}. Give each its own.")
    columns = columns_of_list(content.annotations, Annotation, name, as_written)
    crowd, ignore = np.zeros((2, len(columns.value)), bool)
    for row, annotation in columns.marked.items():
        (ignore if annotation.difficult == 1 else crowd)[row] = bool(annotation.iscrowd)
    info = content.info if isinstance(content.info, dict) else {}
    split, fingerprint = (
        None if info.get(key) is None else str(info[key]) for key in ("split", "fingerprint")
    )
    return Truth(
        image=columns.images.positions(image_ids, "image_id", columns.where),
        label=columns.categories.positions(category_ids, "category_id", columns.where),
        xywh=columns.xywh,
        oriented=_as_drawn(columns),
        area=columns.value,
        crowd=crowd,
        ignore=ignore,
        classes=[category.title for category in content.categories],
        category_ids=category_ids,
        image_ids=image_ids,
        image_files=[image.file_name or "" for image in content.images],
        image_sizes=np.array(
            [(image.width or 0, image.height or 0) for image in content.images], np.int32
        ).reshape(-1, 2),
        split=split,
        fingerprint=fingerprint,
        pictures={
            id_: image.picture
            for id_, image in zip(image_ids, content.images, strict=True)
            if isinstance(image.picture, str)
        },
    )


def _as_drawn(columns: Columns) -> Shapes | None:
    drawn = {row: each.quadrilateral for row, each in columns.marked.items() if each.quadrilateral}
    if columns.oriented is None or not drawn:
        return columns.oriented
    corners = columns.oriented.outlines.reshape(-1, 8)
    corners[list(drawn)] = list(drawn.values())
    return Quadrilaterals(corners)


def read_category_names(path: StrPath) -> dict[Id, str]:
    """Of a truth file, whatever else it holds."""
    content = parse(load_json_text(path), _Categories, os.fspath(path), "COCO truth")
    return {plain_id(category.id): category.title for category in content.categories}


def read_results(
    source: ResultsSource | Columns, truth: Truth, *, skip_unknown_images: bool = False
) -> Detections:
    """Read COCO results, in their order, against the images and categories of `truth`.

    An entry that names its class, as `category_name` or `class`, is matched by that name.
    """
    columns = source if isinstance(source, Columns) else read_result_columns(source)
    known: Sequence[Id] = truth.image_ids
    if columns.images_by_name and len(set(known := dota_text.image_names(truth))) < len(known):
        raise InputError(
            f"{columns.where} 0 names its image by file, but two of the truth's images share a name"
        )
    image = _with_truths_ids(columns.images, truth).positions(
        known, "image_id", columns.where, skip_unknown_images
    )
    marks = zip(image[list(columns.marked)].tolist(), columns.marked.values(), strict=True)
    detections = Detections(
        image=image,
        label=_labels(columns, truth),
        xywh=columns.xywh,
        oriented=columns.oriented,
        score=columns.value,
        fitted_on={at: r.fitted_on for at, r in marks if at >= 0 and r.fitted_on is not None},
        fit_pictures=tuple(p for r in columns.marked.values() for p in r.fit_pictures or ()),
    )
    return detections.select(image >= 0) if skip_unknown_images else detections


def read_result_columns(source: ResultsSource) -> Columns:
    """The slow half of `read_results`, which needs no truth and can run in another process."""
    if isinstance(source, np.ndarray):
        return columns_of_array(source)
    if isinstance(source, str | os.PathLike) and dota_text.is_dota(source):
        return dota_text.read_task1(source)
    return columns_of_list(load_json_text(source), Result, _name(source, "results"))


def write_truth(path: StrPath, truth: Truth) -> None:
    """Write COCO truth. Ignored boxes get `iscrowd`, which pycocotools heeds, and `difficult`."""
    info = {"split": truth.split, "fingerprint": truth.fingerprint}
    images = zip(truth.image_ids, truth.image_files, truth.image_sizes.tolist(), strict=True)
    columns = (truth.image, truth.label, truth.xywh, truth.area, truth.crowd, truth.ignore)
    is_drawn = isinstance(truth.oriented, Quadrilaterals)
    drawn: Iterable[Any] = truth.shapes.numbers.tolist() if is_drawn else repeat(None)
    rows = zip(*(column.tolist() for column in columns), _obbs(truth), drawn, strict=False)
    content = {
        "info": {key: value for key, value in info.items() if value is not None},
        "images": [
            {"id": id_, "file_name": file, "width": width, "height": height}
            | ({"picture": truth.pictures[id_]} if id_ in truth.pictures else {})
            for id_, file, (width, height) in images
        ],
        "categories": [
            {"id": id_, "name": name}
            for id_, name in zip(truth.category_ids, truth.classes, strict=True)
        ],
        # From 1, because pycocotools takes a match with annotation 0 for no match.
        "annotations": [
            {
                "id": number,
                "image_id": truth.image_ids[image],
                "category_id": truth.category_ids[label],
                "bbox": box,
                "area": area,
                "iscrowd": int(crowd or ignore),
            }
            | ({"difficult": 1} if ignore else {})
            | ({"obb": obb} if obb else {})
            | ({"quadrilateral": quad} if quad else {})
            for number, (image, label, box, area, crowd, ignore, obb, quad) in enumerate(rows, 1)
        ],
    }
    write_atomically(path, msgspec.json.encode(content))


def write_results(path: StrPath, detections: Detections, truth: Truth) -> None:
    """Write COCO results with the ids and class names of `truth`. Nothing is rounded.

    A path that ends in `.zip` gets DOTA's Task1 files.
    """
    if os.fspath(path).lower().endswith(".zip"):
        dota_text.write_task1(path, detections, truth)
    else:
        write_atomically(path, encode_results(detections, truth))


def encode_results(detections: Detections, truth: Truth) -> bytes:
    """The text of `write_results`."""
    images, labels = detections.image.tolist(), detections.label.tolist()
    entries = map(
        Result,
        map(truth.image_ids.__getitem__, images),
        map(truth.category_ids.__getitem__, labels),
        zip(*detections.xywh.T.tolist(), strict=True),
        detections.score.tolist(),
        map(detections.fitted_on.get, images),
        map((truth.classes if detections.sources else known_names(truth)).__getitem__, labels),
        map(detections.sources.get, images),
        repeat(None),
        _obbs(detections),
    )
    results = list(entries)
    if results and detections.fit_pictures:
        results[0].fit_pictures = detections.fit_pictures
    return msgspec.json.encode(results)


def catalogue(
    image_ids: Sequence[Id], category_ids: Sequence[Id], classes: Sequence[str | None] = ()
) -> Truth:
    """A `Truth` with no boxes, to give detections their ids."""
    names = zip(category_ids, classes or repeat(None), strict=False)
    return read_truth(
        {
            "images": [{"id": id_} for id_ in image_ids],
            "categories": [{"id": id_, "name": name} for id_, name in names],
        }
    )


def _obbs(boxes: Boxes) -> Iterable[Any]:
    return (
        repeat(None) if boxes.oriented is None else as_rectangles(boxes.oriented).numbers.tolist()
    )


def _with_truths_ids(images: IdColumn, truth: Truth) -> IdColumn:
    """`detect` makes up ids unless it is given the truth, but it names each image's file."""
    if not images.names:
        return images
    stems = [PureWindowsPath(file).stem for file in truth.image_files]
    namesakes = Counter(stems)
    ids = {s: id_ for s, id_ in zip(stems, truth.image_ids, strict=True) if namesakes[s] == 1}
    named = {code: PureWindowsPath(file).stem for code, file in images.names.items()}
    distinct = [ids.get(named.get(code) or "/", id_) for code, id_ in enumerate(images.distinct)]
    return replace(images, distinct=distinct)


def _labels(columns: Columns, truth: Truth) -> NDArray[np.int32]:
    categories = columns.categories
    labels = categories.places(truth.category_ids)
    if categories.names and any(known_names(truth)):
        codes, names = list(categories.names), list(categories.names.values())
        labels[codes] = found = find_labels(truth, names, [categories.distinct[c] for c in codes])
        if UNKNOWN in found:
            at = found.index(UNKNOWN)
            raise InputError(
                f"{columns.where} {np.argmax(categories.codes == codes[at])} is of the class "
                f"{names[at]!r}, by its category_name or class, but the truth's classes are "
                f"{listed(truth.classes)}. Rename it in either file, or remove the names from the "
                "results to match by category_id."
            )
    categories.refuse_unknown(labels, truth.category_ids, "category_id", columns.where)
    return labels.take(categories.codes)


def _name(source: Any, default: str) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else default


def load_json_text(source: Any) -> Any:
    if not isinstance(source, str | os.PathLike):
        return source
    with open(source, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        refuse_larger(source, size, MAX_JSON_MIB, "divide it by images")
        if size < _BYTES_WORTH_MAPPING:
            return file.read()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _parse_truth(content: Any, name: str) -> _TruthFile:
    if isinstance(content, Text):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            text = msgspec.json.decode(content, type=_TruthText)
            return _TruthFile(text.images, text.categories, bytes(text.annotations), text.info)
    return parse(content, _TruthFile, name, "COCO truth (images, categories, annotations)")
