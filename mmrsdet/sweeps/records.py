"""A run of a sweep, and the record that it leaves when it finishes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from mmrsdet.errors import InputError
from mmrsdet.files import write_atomically

FORMAT_VERSION = 1
RECORD, CONFIG, LOG = "record.json", "config.py", "output.log"


@dataclass(frozen=True)
class Run:
    """The folder's name holds a hash of the config and its inputs, so a change starts afresh."""

    name: str
    seed: int
    folder: Path

    @property
    def state(self) -> str:
        if (self.folder / RECORD).exists():
            return "finished"
        return "broken off" if (self.folder / LOG).exists() else "new"


class Split(msgspec.Struct, frozen=True):
    name: str | None
    fingerprint: str


class Record(msgspec.Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    seed: int
    # Fractions; None where there was no truth to measure against.
    metrics: dict[str, float | None]
    parameters: int
    training_seconds: float
    train_split: Split
    test_split: Split
    versions: dict[str, str]
    hardware: str
    config: dict[str, Any]


class _Header(msgspec.Struct):
    format_version: int


def write_record(folder: Path, record: Record) -> None:
    write_atomically(folder / RECORD, msgspec.json.format(msgspec.json.encode(record), indent=1))


def read_record(folder: Path) -> Record:
    path = folder / RECORD
    content = path.read_bytes()
    try:
        if msgspec.json.decode(content, type=_Header).format_version > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer mmrsdet; upgrade to read it")
        return msgspec.json.decode(content, type=Record)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged ({error}); delete it and sweep again") from error
