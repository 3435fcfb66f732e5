"""COCO's lists of annotations and of results, turned into columns.

Entries pass through Python objects a few hundred at a time, which stay in the CPU's cache.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from mmap import mmap
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Id, check_numbers
from mmrsdet.annotations.matching_classes import listed
from mmrsdet.errors import InputError
from mmrsdet.geometry import Oriented, Shapes, Upright

# Tables and arrays write whole numbers as 1.0.
WrittenId = int | float | str
Text = bytes | mmap
Obb = tuple[float, float, float, float, float]

_Px = Annotated[float, msgspec.Meta(gt=-1e100, lt=1e100)]
_NO_OBB = (np.inf,) * 5
_BATCH_ENTRIES = 500
_BATCH_BYTES = 65_536
_SHORTEST_ENTRY = len('{"image_id":0,"category_id":0,"bbox":[0,0,0,0]}')
BETWEEN_ENTRIES = re.compile(rb"}\s*,\s*{")


class Result(msgspec.Struct, gc=False, omit_defaults=True):
    image_id: WrittenId
    category_id: WrittenId
    bbox: tuple[float, float, float, float]
    value: float = msgspec.field(name="score")
    fitted_on: str | None = None
    class_name: Any = msgspec.field(name="class", default=None)
    source: Any = None
    category_name: Any = None
    obb: Obb | None = None
    # On one entry only, since a list has no place for what holds for all.
    fit_pictures: Sequence[str] | None = None

    noun: ClassVar = "entry"
    value_name: ClassVar = "score"
    expected: ClassVar = "COCO results (a list of image_id, category_id, bbox and score)"

    @staticmethod
    def categories(batch: list["Result"]) -> list[Any]:
        """Each entry's category id, paired with its name if it has one."""
        return [
            (entry.category_id, name)
            if (name := entry.category_name or entry.class_name) and isinstance(name, str)
            else entry.category_id
            for entry in batch
        ]

    @staticmethod
    def marked(batch: list["Result"], first: int) -> dict[int, "Result"]:
        rows = enumerate(batch, first)
        return {n: entry for n, entry in rows if entry.fitted_on is not None or entry.fit_pictures}


class Annotation(msgspec.Struct, gc=False):
    image_id: WrittenId
    category_id: WrittenId
    bbox: tuple[float, float, float, float]
    value: float | None = msgspec.field(name="area", default=None)
    iscrowd: bool | float | None = None
    difficult: Any = None
    attributes: Any = None
    obb: Obb | None = None
    # The corners as they were drawn, where `obb` is only the rectangle around them.
    quadrilateral: tuple[_Px, _Px, _Px, _Px, _Px, _Px, _Px, _Px] | None = None

    noun: ClassVar = "annotation"
    value_name: ClassVar = "area"
    expected: ClassVar = "COCO truth, in its annotations"

    def __post_init__(self) -> None:
        if self.value is None and (box := self.obb or self.bbox) and len(box) >= 4:
            self.value = box[2] * box[3]
        if self.attributes and (degrees := self.rotation) and len(self.bbox or ()) == 4:
            x, y, width, height = self.bbox
            self.obb = x + width / 2, y + height / 2, width, height, math.radians(degrees % 180)
            self.bbox = 0, 0, 0, 0

    @property
    def rotation(self) -> Any:
        """CVAT writes a rotated box as it was before the turn, and the degrees apart."""
        if self.obb or not isinstance(self.attributes, dict):
            return None
        degrees = self.attributes.get("rotation")
        return degrees if isinstance(degrees, int | float) and degrees % 180 else None

    @staticmethod
    def categories(batch: list["Annotation"]) -> list[Any]:
        return [entry.category_id for entry in batch]

    @staticmethod
    def marked(batch: list["Annotation"], first: int) -> dict[int, "Annotation"]:
        rows = enumerate(batch, first)
        return {n: e for n, e in rows if e.iscrowd or e.quadrilateral}


class _LooseResult(Result, kw_only=True):
    bbox: tuple[float, ...] | None = None  # type: ignore[assignment]


class _LooseAnnotation(Annotation, kw_only=True):
    bbox: tuple[float, ...] | None = None  # type: ignore[assignment]
    segmentation: Any = None


@dataclass(frozen=True)
class IdColumn:
    """Row n has the id `distinct[codes[n]]`, and the name `names[codes[n]]` if there is one."""

    distinct: list[Any]
    codes: NDArray[np.integer]
    names: dict[int, str] = field(default_factory=dict)

    def positions(
        self, known: Sequence[Id], field: str, where: str, allow_unknown: bool = False
    ) -> NDArray[np.int32]:
        """Each row's place among the known ids; -1 for an unknown id, where that is allowed."""
        places = self.places(known)
        # Results with no known image at all are for another split, whatever is allowed.
        if not (allow_unknown and places.max(initial=-1) >= 0):
            self.refuse_unknown(places, known, field, where)
        return places.take(self.codes)

    def places(self, known: Sequence[Id]) -> NDArray[np.int32]:
        """Where each distinct id is among the known ones, or -1. Failing 7, "7" will do."""
        places = {id_: place for place, id_ in enumerate(known)}
        if all(map(places.__contains__, self.distinct)):
            return np.array([places[id_] for id_ in self.distinct], np.int32)
        as_text = {str(id_): place for id_, place in places.items()}
        found = [places.get(id_, as_text.get(str(id_), -1)) for id_ in self.distinct]
        return np.array(found, np.int32)

    def refuse_unknown(
        self, places: NDArray[np.int32], known: Sequence[Id], field: str, where: str
    ) -> None:
        if places.min(initial=0) >= 0:
            return
        rows = np.flatnonzero(places[self.codes] < 0)
        advice = "Check that the split and the numbering agree."
        if all(isinstance(id_, int) for id_ in self.distinct):
            for shift in (1, -1):
                if {id_ + shift for id_ in self.distinct} <= set(known):
                    advice = f"The numbering may be off by one: with {shift:+} every id is known."
        raise InputError(
            f"{where} {rows[0]} has {field} {self.distinct[self.codes[rows[0]]]!r}, which the "
            f"truth does not list ({len(rows):,} of {len(self.codes):,} are like it). The "
            f"truth's ids are [{listed(known, 5)}]. {advice}"
        )


@dataclass(frozen=True)
class Columns:
    """Entries whose ids are yet to be looked up."""

    where: str
    images: IdColumn
    categories: IdColumn
    xywh: NDArray[np.float64]
    value: NDArray[np.float64]
    # By row, the few entries that say more than the columns hold.
    marked: dict[int, Any]
    oriented: Shapes | None = None
    # Whether `images` holds the names of files, without their suffixes, in place of ids.
    images_by_name: bool = False


def plain_id(id_: Any) -> Id:
    return int(id_) if isinstance(id_, float) and id_.is_integer() else id_


def parse(content: Any, schema: Any, name: str, expected: str) -> Any:
    """JSON text or Python's own objects, checked against a msgspec schema."""
    try:
        if isinstance(content, Text):
            try:
                return msgspec.json.decode(content, type=schema, strict=False)
            except msgspec.ValidationError:
                raise
            except msgspec.DecodeError:
                # Python's json module writes NaN, which only it reads; the caller names the entry.
                content = json.loads(bytes(content))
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


def columns_of_list(content: Any, kind: Any, name: str, as_written: bool = False) -> Columns:
    """`content` is a list or its JSON text, and `kind` is `Result` or `Annotation`."""
    where, schema = f"{name}: {kind.noun}", list[kind]
    try:
        if isinstance(content, Text):
            batches, most = _text_batches(content, schema), len(content) // _SHORTEST_ENTRY
        else:
            batches, most = _list_batches(content, schema), len(content)
        columns = _fill(where, kind, batches, most)
    except (msgspec.DecodeError, UnicodeError, RecursionError, TypeError):
        # Parsed whole, it is either read or refused with the true place of the fault.
        loose: Any = _LooseResult if kind is Result else _LooseAnnotation
        entries = parse(content, list[loose], name, kind.expected)
        for row, entry in enumerate(entries):
            if entry.obb and not entry.bbox:
                entry.bbox = (0, 0, 0, 0)
            elif entry.bbox is None or len(entry.bbox) != 4:
                _mend_box(entry, f"{where} {row}", as_written)
        columns = _fill(where, kind, [entries], len(entries))
    if columns.oriented is not None:
        _complete_oriented(columns.oriented.numbers, columns.xywh, where)
    check_numbers(columns.xywh, columns.value, kind.value_name, where, any_size=as_written)
    return columns


def _complete_oriented(obb: NDArray[np.float64], xywh: NDArray[np.float64], where: str) -> None:
    """Give each entry the one of its two boxes that it lacks, in place."""
    upright = np.flatnonzero(obb[:, 0] == np.inf)
    upright = upright[np.isposinf(obb[upright]).all(axis=1)]
    x, y, width, height = xywh[upright].T
    obb[upright] = np.column_stack([x + width / 2, y + height / 2, abs(width), abs(height), 0 * x])
    if not ((abs(obb) < 1e100).all() and (obb[:, 2] > -1).all() and (obb[:, 3] > -1).all()):
        good = (abs(obb) < 1e100).all(axis=1) & (obb[:, 2:4] > -1).all(axis=1)
        raise InputError(
            f"{where} {good.argmin()} has the obb {obb[good.argmin()].tolist()}. An obb is [cx, "
            "cy, width, height, radians], finite and with no negative size."
        )
    beyond_a_turn = abs(obb[:, 4]) > 2 * np.pi + 0.01
    if beyond_a_turn.sum() > np.count_nonzero(obb[:, 4]) / 10:
        raise InputError(
            f"{where} {beyond_a_turn.argmax()} has the angle {obb[beyond_a_turn.argmax(), 4]}, so "
            "the angles seem to be degrees. Write them as radians, clockwise on the screen."
        )
    bare = ~xywh.any(axis=1)
    xywh[bare] = Oriented(obb[bare]).xywh


def _mend_box(entry: Any, where: str, as_written: bool) -> None:
    if entry.bbox and len(entry.bbox) in (5, 8):
        raise InputError(
            f"{where} has {len(entry.bbox)} numbers in its bbox, so it seems to be an oriented "
            "box. Write that as obb, [cx, cy, width, height, radians]; a bbox is always upright."
        )
    if entry.bbox or not as_written:
        given = f"the bbox {list(entry.bbox[:9])}" if entry.bbox else "no bbox"
        raise InputError(f"{where} has {given}. A bbox is [x, y, width, height].")
    try:
        polygons = msgspec.convert(entry.segmentation, list[list[float]])
        points = np.concatenate([np.reshape(polygon, (-1, 2)) for polygon in polygons])
        entry.bbox = Upright.around(points[None]).xywh[0].tolist()
    except (msgspec.ValidationError, ValueError):
        entry.bbox = [0, 0, 0, 0]
    entry.__post_init__()


def columns_of_array(rows: NDArray[Any]) -> Columns:
    if rows.shape[1:] != (7,):
        raise InputError(
            f"results has the shape {rows.shape}. An array needs seven columns: image_id, x, y, "
            "width, height, score and category_id."
        )
    where = "results: entry"
    xywh, score = rows[:, 1:5].astype(np.float64), rows[:, 5].astype(np.float64)
    check_numbers(xywh, score, "score", where)
    return Columns(where, _id_column(rows[:, 0]), _id_column(rows[:, 6]), xywh, score, {})


def _id_column(ids: NDArray[Any]) -> IdColumn:
    ids = ids.copy()  # Contiguous, for it is read twice.
    distinct = np.unique(ids)
    return IdColumn(list(map(plain_id, distinct.tolist())), np.searchsorted(distinct, ids))


def _text_batches(text: Text, schema: Any) -> Iterator[list[Any]]:
    """A cut that falls inside an entry leaves invalid JSON, so it cannot pass unnoticed."""
    decode = msgspec.json.Decoder(schema).decode
    start, opening = 0, b""
    while cut := BETWEEN_ENTRIES.search(text, start + _BATCH_BYTES):
        yield decode(b"".join([opening, text[start : cut.start()], b"}]"]))
        start, opening = cut.end(), b"[{"
    yield decode(opening + text[start:])


def _list_batches(entries: Any, schema: Any) -> Iterator[list[Any]]:
    if not isinstance(entries, list):
        raise TypeError
    for start in range(0, len(entries), _BATCH_ENTRIES):
        yield msgspec.convert(entries[start : start + _BATCH_ENTRIES], schema)


def _fill(where: str, kind: Any, batches: Iterable[list[Any]], most: int) -> Columns:
    """`most` bounds the number of entries. Memory beyond their true number is never touched."""
    images: dict[Any, int] = defaultdict(count().__next__)
    categories: dict[Any, int] = defaultdict(count().__next__)
    image, category = np.empty(most, np.int32), np.empty(most, np.int32)
    xywh, value = np.empty((most, 4)), np.empty(most)
    obb = None
    sources: dict[int, Any] = {}
    marked: dict[int, Any] = {}
    rows = 0
    for batch in batches:
        these = slice(rows, rows + len(batch))
        image[these] = [images[entry.image_id] for entry in batch]
        category[these] = [categories[key] for key in kind.categories(batch)]
        xywh[these] = _table([entry.bbox for entry in batch], 4)
        value[these] = [entry.value for entry in batch]
        if obb is None and any([entry.obb for entry in batch]):
            obb = np.empty((most, 5))
            obb[:rows] = _NO_OBB
        if obb is not None:
            obb[these] = _table([entry.obb or _NO_OBB for entry in batch], 5)
        marked |= kind.marked(batch, rows)
        if batch and getattr(batch[0], "source", None):
            sources |= {images[entry.image_id]: entry.source for entry in batch}
        rows += len(batch)
    ids = [plain_id(key[0] if isinstance(key, tuple) else key) for key in categories]
    files = {code: file for code, file in sources.items() if isinstance(file, str)}
    names = {code: key[1] for key, code in categories.items() if isinstance(key, tuple)}
    return Columns(
        where,
        IdColumn(list(map(plain_id, images)), image[:rows], files),
        IdColumn(ids, category[:rows], names),
        xywh[:rows],
        value[:rows],
        marked,
        None if obb is None else Oriented(obb[:rows]),
    )


def _table(rows: list[Sequence[float]], columns: int) -> NDArray[np.float64]:
    numbers = np.fromiter(chain.from_iterable(rows), np.float64, columns * len(rows))
    return numbers.reshape(-1, columns)
