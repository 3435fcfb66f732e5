"""A large file of COCO results, read in pieces by several processes."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from mmrsdet.annotations.coco import load_json_text, read_result_columns
from mmrsdet.annotations.coco_entries import (
    BETWEEN_ENTRIES,
    Columns,
    IdColumn,
    Result,
    columns_of_list,
)
from mmrsdet.errors import InputError
from mmrsdet.geometry import Oriented

# Small pieces use the same memory again, and one is sent back while the next is being read.
_PIECE_BYTES, _MOST_TURNS = 8 << 20, 16


def start_reading(path: Path, count: int, processes: Executor) -> Callable[[], Columns]:
    """Calling the result waits for what `read_result_columns(path)` would give."""
    if count == 1 or path.suffix.lower() != ".json":
        return processes.submit(read_result_columns, path).result
    count *= min(max(path.stat().st_size // (count * _PIECE_BYTES), 1), _MOST_TURNS)
    pieces = [processes.submit(_read_piece, path, number, count) for number in range(count)]

    def finish() -> Columns:
        try:
            return _joined([piece.result() for piece in pieces])
        except InputError:
            # A cut fell within an entry, or there is a fault, whose true place this names.
            return read_result_columns(path)

    return finish


def _read_piece(path: Path, number: int, count: int) -> Columns:
    text = load_json_text(path)
    before, after = (
        BETWEEN_ENTRIES.search(text, len(text) * n // count) for n in (number, number + 1)
    )
    if number and not before:
        return columns_of_list(b"[]", Result, str(path))
    start, opening = (before.end(), b"[{") if number and before else (0, b"")
    stop, closing = (after.start(), b"}]") if after else (len(text), b"")
    piece = b"".join([opening, memoryview(text)[start:stop], closing]) if start < stop else b"[]"
    return columns_of_list(piece, Result, str(path))


def _joined(pieces: Sequence[Columns]) -> Columns:
    pieces = [piece for piece in pieces if len(piece.value)] or pieces[:1]
    oriented = [piece.oriented.numbers for piece in pieces if piece.oriented is not None]
    if 0 < len(oriented) < len(pieces):
        raise InputError("only some of the pieces have oriented boxes")
    firsts = accumulate((len(piece.value) for piece in pieces), initial=0)
    return replace(
        pieces[0],
        images=_joined_ids([piece.images for piece in pieces]),
        categories=_joined_ids([piece.categories for piece in pieces]),
        xywh=np.concatenate([piece.xywh for piece in pieces]),
        value=np.concatenate([piece.value for piece in pieces]),
        marked={
            first + row: entry
            for piece, first in zip(pieces, firsts, strict=False)
            for row, entry in piece.marked.items()
        },
        oriented=Oriented(np.concatenate(oriented)) if oriented else None,
    )


def _joined_ids(columns: Sequence[IdColumn]) -> IdColumn:
    """An id that several pieces hold gets a code for each."""
    firsts = accumulate((len(column.distinct) for column in columns), initial=0)
    placed = list(zip(columns, firsts, strict=False))
    return IdColumn(
        [id_ for column in columns for id_ in column.distinct],
        np.concatenate([column.codes + first for column, first in placed]),
        {code + first: name for column, first in placed for code, name in column.names.items()},
    )
