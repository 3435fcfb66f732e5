"""COCO truth and results, from files or from memory, to and from flat arrays."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Detections, Id, Truth, id_order
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, write_atomically

TruthSource = StrPath | Mapping[str, Any]
ResultsSource = StrPath | Sequence[Mapping[str, Any]]

# Tables and arrays write whole numbers as 1.0.
_Id = int | float | str
_Box = tuple[float, float, float, float]


class _Result(msgspec.Struct, gc=False, omit_defaults=True):
    image_id: _Id
    category_id: _Id
    bbox: _Box
    score: float
    fitted_on: str | None = None


class _Annotation(msgspec.Struct, gc=False):
    image_id: _Id
    category_id: _Id
    bbox: _Box
    area: float | None = None
    iscrowd: bool | None = None
    difficult: Any = None


class _Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str | None = None
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: int | str
    name: str | int | None = None


class _TruthFile(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] = []
    info: Any = None


@dataclass(frozen=True)
class _Table:
    """Results as columns, before their ids are looked up."""

    name: str
    image_ids: Any
    category_ids: Any
    xywh: NDArray[np.float64]
    score: NDArray[np.float64]
    fitted_on: dict[Any, str]


def read_truth(source: TruthSource) -> Truth:
    """Read COCO truth. As in pycocotools, `iscrowd` alone marks a box as not to be counted."""
    name = _name(source, "truth")
    content = _parse(source, _TruthFile, name, "COCO truth (images, categories and annotations)")
    image_ids = [image.id for image in content.images]
    category_ids = [category.id for category in content.categories]
    for kind, ids in (("images", image_ids), ("categories", category_ids)):
        if len(set(ids)) < len(ids):
            repeated = Counter(ids).most_common(1)[0][0]
            raise InputError(f"{name}: two {kind} have the id {repeated!r}. Give each its own.")
    where = f"{name}: annotation"
    annotations = content.annotations
    xywh = _boxes(annotations)
    area = np.array(_column(annotations, "area"), np.float64)
    area = np.where(np.isnan(area), xywh[:, 2] * xywh[:, 3], area)
    check_numbers(xywh, area, "area", where)
    uncounted = np.array(_column(annotations, "iscrowd"), bool)
    difficult = np.array([annotation.difficult == 1 for annotation in annotations], bool)
    info = content.info if isinstance(content.info, dict) else {}
    return Truth(
        image=_positions(_column(annotations, "image_id"), image_ids, "image_id", where),
        label=_positions(_column(annotations, "category_id"), category_ids, "category_id", where),
        xywh=xywh,
        area=area,
        crowd=uncounted & ~difficult,
        ignore=uncounted & difficult,
        classes=[str(c.id if c.name is None else c.name) for c in content.categories],
        category_ids=category_ids,
        image_ids=image_ids,
        image_files=[image.file_name or "" for image in content.images],
        image_sizes=np.array(
            [(image.width or 0, image.height or 0) for image in content.images], np.int32
        ).reshape(-1, 2),
        split=info.get("split"),
        fingerprint=info.get("fingerprint"),
    )


def read_results(
    source: ResultsSource, truth: Truth, *, skip_unknown_images: bool = False
) -> Detections:
    """Read COCO results, in their order, against the images and categories of `truth`."""
    return _resolve(_read_table(source), truth, skip_unknown_images)


def read_results_without_truth(sources: Iterable[ResultsSource]) -> tuple[Truth, list[Detections]]:
    """Read several results. The `Truth` has no boxes; it lists, sorted, every id that they name."""
    tables = [_read_table(source) for source in sources]
    category_ids = _distinct(table.category_ids for table in tables)
    catalogue = read_truth(
        {
            "images": [{"id": id_} for id_ in _distinct(table.image_ids for table in tables)],
            "categories": [{"id": id_} for id_ in category_ids],
        }
    )
    return catalogue, [_resolve(table, catalogue, False) for table in tables]


def write_truth(path: StrPath, truth: Truth) -> None:
    """Write COCO truth. Ignored boxes get `iscrowd`, which pycocotools heeds, and `difficult`."""
    info = {"split": truth.split, "fingerprint": truth.fingerprint}
    images = zip(truth.image_ids, truth.image_files, truth.image_sizes.tolist(), strict=True)
    columns = (truth.image, truth.label, truth.xywh, truth.area, truth.crowd, truth.ignore)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    content = {
        "info": {key: value for key, value in info.items() if value is not None},
        "images": [
            {"id": id_, "file_name": file, "width": width, "height": height}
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
            for number, (image, label, box, area, crowd, ignore) in enumerate(rows, 1)
        ],
    }
    write_atomically(path, msgspec.json.encode(content))


def write_results(path: StrPath, detections: Detections, truth: Truth) -> None:
    """Write COCO results with the ids of `truth`. Nothing is rounded."""
    results = map(
        _Result,
        map(truth.image_ids.__getitem__, detections.image.tolist()),
        map(truth.category_ids.__getitem__, detections.label.tolist()),
        zip(*detections.xywh.T.tolist(), strict=True),
        detections.score.tolist(),
        map(detections.fitted_on.get, detections.image.tolist()),
    )
    write_atomically(path, msgspec.json.encode(list(results)))


def _name(source: Any, default: str) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else default


def _parse(source: Any, schema: Any, name: str, expected: str) -> Any:
    try:
        if isinstance(source, str | os.PathLike):
            content = Path(source).read_bytes()
            try:
                return msgspec.json.decode(content, type=schema, strict=False)
            except msgspec.DecodeError:
                # Python's json module writes NaN, which only it reads; the caller names the entry.
                source = json.loads(content)
        try:
            return msgspec.convert(source, schema, strict=False)
        except msgspec.ValidationError:
            plain = msgspec.to_builtins(source, enc_hook=lambda array: array.tolist())
            return msgspec.convert(plain, schema, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{name} is not {expected}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON: {error}. Write the file again.") from None


def _read_table(source: ResultsSource) -> _Table:
    name = _name(source, "results")
    expected = "COCO results (a list of image_id, category_id, bbox and score)"
    results = _parse(source, list[_Result], name, expected)
    table = _Table(
        name,
        _column(results, "image_id"),
        _column(results, "category_id"),
        _boxes(results),
        np.array(_column(results, "score"), np.float64),
        {result.image_id: result.fitted_on for result in results if result.fitted_on is not None},
    )
    check_numbers(table.xywh, table.score, "score", f"{name}: entry")
    return table


def _resolve(table: _Table, truth: Truth, skip_unknown_images: bool) -> Detections:
    where = f"{table.name}: entry"
    detections = Detections(
        image=_positions(table.image_ids, truth.image_ids, "image_id", where, skip_unknown_images),
        label=_positions(table.category_ids, truth.category_ids, "category_id", where),
        xywh=table.xywh,
        score=table.score,
        fitted_on={
            position: table.fitted_on[id_]
            for position, id_ in enumerate(truth.image_ids)
            if id_ in table.fitted_on
        },
    )
    return detections.select(detections.image >= 0) if skip_unknown_images else detections


def _column(records: Sequence[Any], field: str) -> list[Any]:
    return list(map(attrgetter(field), records))


def _boxes(records: Sequence[Any]) -> NDArray[np.float64]:
    numbers = chain.from_iterable(map(attrgetter("bbox"), records))
    return np.fromiter(numbers, np.float64, 4 * len(records)).reshape(-1, 4)


def _distinct(columns: Iterable[Any]) -> list[Id]:
    return sorted(set().union(*columns), key=id_order)


def _positions(
    ids: Any, known: Sequence[Id], field: str, where: str, allow_unknown: bool = False
) -> NDArray[np.int32]:
    """The place of each id among the known ones; -1 for an unknown id, where that is allowed."""
    places = {id_: place for place, id_ in enumerate(known)}
    positions = np.fromiter(map(places.get, ids, repeat(-1)), np.int32, len(ids))
    unknown = np.flatnonzero(positions < 0)
    if len(unknown) and not allow_unknown:
        examples = ", ".join(map(repr, known[:5])) + (", ..." if len(known) > 5 else "")
        raise InputError(
            f"{where} {unknown[0]} has {field} {ids[unknown[0]]!r}, which the truth does not list "
            f"({len(unknown)} of {len(ids)} are like it). The truth's ids are [{examples}]. "
            "Check that the split and the numbering are the same."
        )
    return positions


def check_numbers(
    xywh: NDArray[np.float64], values: NDArray[np.float64], field: str, where: str
) -> None:
    # Detectors that clip to the last pixel leave slivers a fraction of a pixel inside out.
    bad = ~(np.isfinite(xywh).all(1) & np.isfinite(values)) | (xywh[:, 2:] <= -1).any(1)
    if bad.any():
        row = int(bad.argmax())
        raise InputError(
            f"{where} {row} has bbox {xywh[row].tolist()} and {field} {values[row]}. Numbers must "
            "be finite, and a bbox is [x, y, width, height] with no negative size."
        )
