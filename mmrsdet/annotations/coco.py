"""COCO truth and results, from files or from memory, to and from flat arrays."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import count
from operator import iadd
from pathlib import Path
from struct import pack
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Detections, Id, Truth, check_numbers, id_order
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, write_atomically

TruthSource = StrPath | Mapping[str, Any]
# An array's rows are image_id, x, y, width, height, score and category_id, as in pycocotools.
ResultsSource = StrPath | Sequence[Mapping[str, Any]] | NDArray[Any]

# Tables and arrays write whole numbers as 1.0.
_Id = int | float | str
_Box = tuple[float, float, float, float]
_Side = Annotated[float, msgspec.Meta(gt=-1e9, lt=1e9)]

# Results pass through Python objects a few hundred at a time, which stay in the CPU's cache.
_BATCH_ENTRIES = 500
_BATCH_BYTES = 65_536
_BETWEEN_ENTRIES = re.compile(rb"}\s*,\s*{")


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
    iscrowd: bool | float | None = None
    difficult: Any = None


class _Image(msgspec.Struct, gc=False):
    id: _Id
    file_name: str | None = None
    width: _Side | None = None
    height: _Side | None = None


class _Category(msgspec.Struct):
    id: _Id
    name: str | int | None = None


class _TruthFile(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] = []
    info: Any = None


@dataclass(frozen=True)
class _IdColumn:
    """Row n has the id `distinct[codes[n]]`."""

    distinct: list[Any]
    codes: NDArray[np.integer]

    def positions(
        self, known: Sequence[Id], field: str, where: str, allow_unknown: bool = False
    ) -> NDArray[np.int32]:
        """Each row's place among the known ids; -1 for an unknown id, where that is allowed."""
        lookup = np.array(_places(self.distinct, known), np.int32)
        positions = lookup[self.codes]
        # Results with no known image at all are for another split, whatever is allowed.
        if lookup.min(initial=0) < 0 and not (allow_unknown and lookup.max() >= 0):
            rows = np.flatnonzero(positions < 0)
            examples = ", ".join(map(repr, known[:5])) + (", ..." if len(known) > 5 else "")
            raise InputError(
                f"{where} {rows[0]} has {field} {self.distinct[self.codes[rows[0]]]!r}, which the "
                f"truth does not list ({len(rows):,} of {len(positions):,} are like it). The "
                f"truth's ids are [{examples}]. Check that the split and the numbering agree."
            )
        return positions


@dataclass(frozen=True)
class _Table:
    """Annotations or results as columns, before their ids are looked up."""

    where: str
    images: _IdColumn
    categories: _IdColumn
    xywh: NDArray[np.float64]
    # The area of an annotation, or the score of a result.
    value: NDArray[np.float64]
    fitted_on: dict[Any, str]


def read_truth(source: TruthSource) -> Truth:
    """Read COCO truth. As in pycocotools, `iscrowd` alone marks a box as not to be counted."""
    name = _name(source, "truth")
    content = _parse(
        _load(source), _TruthFile, name, "COCO truth (images, categories, annotations)"
    )
    image_ids = [_whole(image.id) for image in content.images]
    category_ids = [_whole(category.id) for category in content.categories]
    for kind, ids in (("images", image_ids), ("categories", category_ids)):
        if len(set(ids)) < len(ids):
            repeated = Counter(ids).most_common(1)[0][0]
            raise InputError(f"{name}: two {kind} have the id {repeated!r}. Give each its own.")
    annotations = content.annotations
    areas = [a.bbox[2] * a.bbox[3] if a.area is None else a.area for a in annotations]
    table = _tabulate(f"{name}: annotation", [(annotations, areas)], {})
    check_numbers(table.xywh, table.value, "area", table.where)
    uncounted = np.array([annotation.iscrowd for annotation in annotations], bool)
    difficult = np.array([annotation.difficult == 1 for annotation in annotations], bool)
    info = content.info if isinstance(content.info, dict) else {}
    split, fingerprint = (
        None if info.get(key) is None else str(info[key]) for key in ("split", "fingerprint")
    )
    return Truth(
        image=table.images.positions(image_ids, "image_id", table.where),
        label=table.categories.positions(category_ids, "category_id", table.where),
        xywh=table.xywh,
        area=table.value,
        crowd=uncounted & ~difficult,
        ignore=uncounted & difficult,
        classes=[str(_whole(c.id) if c.name is None else c.name) for c in content.categories],
        category_ids=category_ids,
        image_ids=image_ids,
        image_files=[image.file_name or "" for image in content.images],
        image_sizes=np.array(
            [(image.width or 0, image.height or 0) for image in content.images], np.int32
        ).reshape(-1, 2),
        split=split,
        fingerprint=fingerprint,
    )


def read_results(
    source: ResultsSource, truth: Truth, *, skip_unknown_images: bool = False
) -> Detections:
    """Read COCO results, in their order, against the images and categories of `truth`."""
    return _resolve(_read_table(source), truth, skip_unknown_images)


def read_results_without_truth(sources: Iterable[ResultsSource]) -> tuple[Truth, list[Detections]]:
    """Read several results. The `Truth` has no boxes; it lists, sorted, every id that they name."""
    tables = [_read_table(source) for source in sources]
    category_ids = _distinct(table.categories for table in tables)
    catalogue = read_truth(
        {
            "images": [{"id": id_} for id_ in _distinct(table.images for table in tables)],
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


def _whole(id_: Any) -> Id:
    return int(id_) if isinstance(id_, float) and id_.is_integer() else id_


def _places(ids: Sequence[Any], known: Sequence[Id]) -> list[int]:
    """Each id's place among the known ones, or -1. Failing an equal id, "7" is 7 and 7 is "7"."""
    places = {id_: place for place, id_ in enumerate(known)}
    if all(id_ in places for id_ in ids):
        return [places[id_] for id_ in ids]
    as_text = {str(id_): place for id_, place in places.items()}
    return [places.get(id_, as_text.get(str(_whole(id_)), -1)) for id_ in ids]


def _name(source: Any, default: str) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else default


def _load(source: Any) -> Any:
    return Path(source).read_bytes() if isinstance(source, str | os.PathLike) else source


def _parse(content: Any, schema: Any, name: str, expected: str) -> Any:
    try:
        if isinstance(content, bytes):
            try:
                return msgspec.json.decode(content, type=schema, strict=False)
            except msgspec.ValidationError:
                raise
            except msgspec.DecodeError:
                # Python's json module writes NaN, which only it reads; the caller names the entry.
                content = json.loads(content)
        try:
            return msgspec.convert(content, schema, strict=False)
        except msgspec.ValidationError:
            # NumPy's and torch's numbers and arrays.
            plain = msgspec.to_builtins(content, enc_hook=lambda array: array.tolist())
            return msgspec.convert(plain, schema, strict=False)
    except (msgspec.ValidationError, AttributeError) as error:
        raise InputError(f"{name} is not {expected}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON in UTF-8: {error}") from None


def _batches(content: Any) -> Iterator[list[_Result]]:
    """A cut that falls inside an entry leaves invalid JSON, so it cannot pass unnoticed."""
    if isinstance(content, list):
        for start in range(0, len(content), _BATCH_ENTRIES):
            yield msgspec.convert(content[start : start + _BATCH_ENTRIES], list[_Result])
    elif isinstance(content, bytes):
        decode = msgspec.json.Decoder(list[_Result]).decode
        start, opening = 0, b""
        while cut := _BETWEEN_ENTRIES.search(content, start + _BATCH_BYTES):
            yield decode(b"".join([opening, content[start : cut.start()], b"}]"]))
            start, opening = cut.end(), b"[{"
        yield decode(opening + content[start:])
    else:
        yield msgspec.convert(content, list[_Result])


def _read_table(source: ResultsSource) -> _Table:
    name = _name(source, "results")
    where = f"{name}: entry"
    if isinstance(source, np.ndarray):
        table = _tabulate_array(where, source)
    else:
        content = _load(source)
        try:
            table = _tabulate_results(where, _batches(content))
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            # Parsed whole, it is either read or refused with the true place of the fault.
            expected = "COCO results (a list of image_id, category_id, bbox and score)"
            table = _tabulate_results(where, [_parse(content, list[_Result], name, expected)])
    check_numbers(table.xywh, table.value, "score", where)
    return table


def _tabulate(
    where: str, batches: Iterable[tuple[list[Any], list[float]]], fitted_on: dict[Any, str]
) -> _Table:
    images: dict[Any, int] = defaultdict(count().__next__)
    categories: dict[Any, int] = defaultdict(count().__next__)
    image, category, xywh, value = (bytearray() for _ in range(4))
    for records, values in batches:
        # struct packs Python's numbers twice as fast as NumPy converts them.
        rows = len(records)
        image += pack(f"{rows}i", *[images[record.image_id] for record in records])
        category += pack(f"{rows}i", *[categories[record.category_id] for record in records])
        xywh += pack(f"{4 * rows}d", *reduce(iadd, [record.bbox for record in records], []))
        value += pack(f"{rows}d", *values)
    return _Table(
        where,
        _IdColumn(list(images), np.frombuffer(image, np.int32)),
        _IdColumn(list(categories), np.frombuffer(category, np.int32)),
        np.frombuffer(xywh).reshape(-1, 4),
        np.frombuffer(value),
        fitted_on,
    )


def _tabulate_results(where: str, batches: Iterable[list[_Result]]) -> _Table:
    fitted_on: dict[Any, str] = {}

    def with_scores(batch: list[_Result]) -> tuple[list[_Result], list[float]]:
        fitted_on.update({r.image_id: r.fitted_on for r in batch if r.fitted_on is not None})
        return batch, [result.score for result in batch]

    return _tabulate(where, map(with_scores, batches), fitted_on)


def _tabulate_array(where: str, rows: NDArray[Any]) -> _Table:
    if rows.shape[1:] != (7,):
        raise InputError(
            f"results has the shape {rows.shape}. An array needs seven columns: image_id, x, y, "
            "width, height, score and category_id."
        )
    ids = []
    for column in (rows[:, 0].copy(), rows[:, 6].copy()):
        distinct = np.unique(column)
        ids.append(
            _IdColumn(list(map(_whole, distinct.tolist())), np.searchsorted(distinct, column))
        )
    xywh, score = rows[:, 1:5].astype(np.float64), rows[:, 5].astype(np.float64)
    return _Table(where, ids[0], ids[1], xywh, score, {})


def _resolve(table: _Table, truth: Truth, skip_unknown_images: bool) -> Detections:
    places = _places(list(table.fitted_on), truth.image_ids)
    fitted_on = zip(places, table.fitted_on.values(), strict=True)
    detections = Detections(
        image=table.images.positions(truth.image_ids, "image_id", table.where, skip_unknown_images),
        label=table.categories.positions(truth.category_ids, "category_id", table.where),
        xywh=table.xywh,
        score=table.value,
        fitted_on={place: file for place, file in fitted_on if place >= 0},
    )
    return detections.select(detections.image >= 0) if skip_unknown_images else detections


def _distinct(columns: Iterable[_IdColumn]) -> list[Id]:
    return sorted({id_ for column in columns for id_ in column.distinct}, key=id_order)
