"""COCO's lists of annotations and of results, turned into columns.

Entries pass through Python objects a few hundred at a time, which stay in the CPU's cache.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from mmap import mmap
from struct import pack
from typing import Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Id, check_numbers
from mmrsdet.errors import InputError

# Tables and arrays write whole numbers as 1.0.
WrittenId = int | float | str
Text = bytes | mmap

_BATCH_ENTRIES = 500
_BATCH_BYTES = 65_536
_SHORTEST_ENTRY = len('{"image_id":0,"category_id":0,"bbox":[0,0,0,0]}')
_BETWEEN_ENTRIES = re.compile(rb"}\s*,\s*{")


class Result(msgspec.Struct, gc=False, omit_defaults=True):
    image_id: WrittenId
    category_id: WrittenId
    bbox: tuple[float, float, float, float]
    value: float = msgspec.field(name="score")
    mark: str | None = msgspec.field(name="fitted_on", default=None)
    class_name: Any = msgspec.field(name="class", default=None)
    source: Any = None

    noun: ClassVar = "entry"
    value_name: ClassVar = "score"
    expected: ClassVar = "COCO results (a list of image_id, category_id, bbox and score)"


class Annotation(msgspec.Struct, gc=False):
    image_id: WrittenId
    category_id: WrittenId
    bbox: tuple[float, float, float, float]
    value: float | None = msgspec.field(name="area", default=None)
    mark: bool | float | None = msgspec.field(name="iscrowd", default=None)
    difficult: Any = None

    noun: ClassVar = "annotation"
    value_name: ClassVar = "area"
    expected: ClassVar = "COCO truth, in its annotations"

    def __post_init__(self) -> None:
        self.mark = self.mark or None
        if self.value is None:
            self.value = self.bbox[2] * self.bbox[3]


@dataclass(frozen=True)
class IdColumn:
    """Row n has the id `distinct[codes[n]]`."""

    distinct: list[Any]
    codes: NDArray[np.integer]

    def positions(
        self, known: Sequence[Id], field: str, where: str, allow_unknown: bool = False
    ) -> NDArray[np.int32]:
        """Each row's place among the known ids; -1 for an unknown id, where that is allowed."""
        lookup = np.array(self._places(known), np.int32)
        positions = lookup.take(self.codes)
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

    def _places(self, known: Sequence[Id]) -> list[int]:
        """Failing an equal id, "7" is taken for 7, and 7 for "7"."""
        places = {id_: place for place, id_ in enumerate(known)}
        if all(map(places.__contains__, self.distinct)):
            return [places[id_] for id_ in self.distinct]
        as_text = {str(id_): place for id_, place in places.items()}
        return [places.get(id_, as_text.get(str(id_), -1)) for id_ in self.distinct]


@dataclass(frozen=True)
class Columns:
    """Entries whose ids are yet to be looked up."""

    where: str
    images: IdColumn
    categories: IdColumn
    xywh: NDArray[np.float64]
    value: NDArray[np.float64]
    # By row, the entries that are crowds or lie on an ensemble's fit images.
    marked: dict[int, Any]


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


def columns_of_list(content: Any, kind: Any, name: str) -> Columns:
    """`content` is a list or its JSON text, and `kind` is `Result` or `Annotation`."""
    where, schema = f"{name}: {kind.noun}", list[kind]
    try:
        if isinstance(content, Text):
            columns = _fill(where, _text_batches(content, schema), len(content) // _SHORTEST_ENTRY)
        else:
            columns = _fill(where, _list_batches(content, schema), len(content))
    except (msgspec.DecodeError, UnicodeError, RecursionError, TypeError):
        # Parsed whole, it is either read or refused with the true place of the fault.
        entries = parse(content, schema, name, kind.expected)
        columns = _fill(where, [entries], len(entries))
    check_numbers(columns.xywh, columns.value, kind.value_name, where)
    return columns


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
    while cut := _BETWEEN_ENTRIES.search(text, start + _BATCH_BYTES):
        yield decode(b"".join([opening, text[start : cut.start()], b"}]"]))
        start, opening = cut.end(), b"[{"
    yield decode(opening + text[start:])


def _list_batches(entries: Any, schema: Any) -> Iterator[list[Any]]:
    if not isinstance(entries, list):
        raise TypeError
    for start in range(0, len(entries), _BATCH_ENTRIES):
        yield msgspec.convert(entries[start : start + _BATCH_ENTRIES], schema)


def _fill(where: str, batches: Iterable[list[Any]], most: int) -> Columns:
    """`most` bounds the number of entries. Memory beyond their true number is never touched."""
    images: dict[Any, int] = defaultdict(count().__next__)
    categories: dict[Any, int] = defaultdict(count().__next__)
    image, category = np.empty(most, np.int32), np.empty(most, np.int32)
    xywh, value = np.empty((most, 4)), np.empty(most)
    marked: dict[int, Any] = {}
    rows = 0
    for batch in batches:
        these = slice(rows, rows + len(batch))
        image[these] = _packed("i", [images[entry.image_id] for entry in batch])
        category[these] = _packed("i", [categories[entry.category_id] for entry in batch])
        xywh[these] = _boxes([entry.bbox for entry in batch])
        value[these] = _packed("d", [entry.value for entry in batch])
        if [entry for entry in batch if entry.mark is not None]:
            marked |= {n: entry for n, entry in enumerate(batch, rows) if entry.mark is not None}
        rows += len(batch)
    return Columns(
        where,
        IdColumn(list(map(plain_id, images)), image[:rows]),
        IdColumn(list(map(plain_id, categories)), category[:rows]),
        xywh[:rows],
        value[:rows],
        marked,
    )


def _packed(code: str, numbers: list[Any]) -> NDArray[Any]:
    # struct packs Python's numbers faster than NumPy converts them.
    return np.frombuffer(pack(f"{len(numbers)}{code}", *numbers), code)


def _boxes(boxes: list[tuple[float, ...]]) -> NDArray[np.float64]:
    """Faster again. In MessagePack a box is one tag byte, then four times a tag and a double."""
    if not boxes:
        return np.empty((0, 4))
    packed = msgspec.msgpack.encode(boxes)
    return np.ndarray((len(boxes), 4), ">f8", packed, len(packed) - 37 * len(boxes) + 2, (37, 9))
