"""A run of a sweep, and the record that it leaves when it finishes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from mmrsdet.errors import InputError
from mmrsdet.files import write_atomically
from mmrsdet.sweeps.settings import digest, settings_that_matter

FORMAT_VERSION = 2
RECORD, CONFIG, LOG = "record.json", "config.py", "output.log"


@dataclass(frozen=True)
class Run:
    """The folder's name holds a hash of its settings, data and code, so a change starts afresh."""

    name: str
    seed: int
    folder: Path

    @property
    def state(self) -> str:
        if (self.folder / RECORD).exists():
            return "finished"
        return "broken off" if (self.folder / LOG).exists() else "new"


@dataclass(frozen=True)
class Split:
    """Two are equal if they hold the same images and boxes, whatever they were called."""

    name: str | None = field(compare=False)
    fingerprint: str


class Record(msgspec.Struct, kw_only=True):
    """What a finished run leaves in `record.json`. It is all that a table needs."""

    format_version: int = FORMAT_VERSION
    seed: int
    # Fractions; None where there was no truth to measure against.
    metrics: dict[str, float | None]
    parameters: int
    # For one test image, a multiply-add counting two. Earlier records lack it.
    flops: int | None = None
    training_seconds: float
    train_split: Split
    test_split: Split
    versions: dict[str, str]
    hardware: str
    # These two are unknown in version 1. An installed mmrsdet has no commit, only its version.
    commit: str | None = None
    date: str | None = None
    # Stored once for all seeds of a row, beside their folders.
    settings: dict[str, Any] = {}


def write_record(folder: Path, record: Record) -> None:
    name = f"settings-{digest(record.settings)}.json"
    write_atomically(folder.parent / name, _a_line_a_key(record.settings))
    fields = msgspec.to_builtins(record) | {"format_version": FORMAT_VERSION, "settings": name}
    write_atomically(folder / RECORD, _a_line_a_key(fields))


def _a_line_a_key(fields: dict[str, Any]) -> bytes:
    lines = (msgspec.json.encode({key: value})[1:-1] for key, value in fields.items())
    return b"{\n" + b",\n".join(lines) + b"\n}\n"


def read_record(folder: Path) -> Record:
    """Its settings are empty if the folder was moved away from them."""
    path = folder / RECORD
    try:
        fields = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        version = msgspec.convert(fields.get("format_version"), int)
        if version > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer mmrsdet; upgrade to read it")
        if version == 1:
            settings = settings_that_matter(msgspec.convert(fields.get("config"), dict))
        else:
            shared = folder.parent / Path(msgspec.convert(fields.get("settings"), str)).name
            settings = msgspec.json.decode(shared.read_bytes()) if shared.is_file() else {}
        return msgspec.convert(fields | {"settings": settings}, Record)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged ({error}); delete it and sweep again") from error
