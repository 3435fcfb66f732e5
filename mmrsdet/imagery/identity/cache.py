"""What was found in each image file, kept between commands so that it is decoded only once.

The cache only saves time. Where it cannot be read or written, everything works without it.
"""

import os
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_dir

from mmrsdet import __version__
from mmrsdet.imagery.sources import IMAGE_SUFFIXES

# Files beside an image from which GDAL takes its place on the ground, its mask or its overviews.
_SIDE_FILE = re.compile(r"(.+)(\.(aux\.xml|aux|msk|ovr|prj|tab|wld|rpb|\w{2,4}w)|_rpc\.txt)")
# A file could change again within one tick of its clock, and FAT's tick is two seconds.
SETTLING_SECONDS = 2.5


def side_files(files: Iterable[str]) -> dict[str, list[str]]:
    """For each of the files, those beside it that describe it."""
    by_folder = defaultdict(list)
    for file in files:
        by_folder[os.path.dirname(file)].append(file)
    found = {}
    for folder, members in by_folder.items():
        by_stem = defaultdict(list)
        with suppress(OSError, ValueError):
            for name in os.listdir(folder or "."):
                if side := _SIDE_FILE.fullmatch(name.lower()):
                    by_stem[side[1]].append(os.path.join(folder, name))
        for file in members:
            name = os.path.basename(file).lower()
            stems = {name, name.rpartition(".")[0]}
            found[file] = sorted(side for stem in stems for side in by_stem.get(stem, ()))
    return found


def state_of(file: str, beside: Sequence[str]) -> str | None:
    """Changes whenever the files do, also if their dates are put back. None if it might not."""
    try:
        states = [os.stat(each) for each in (file, *beside)]
    except (OSError, ValueError):
        return None
    newest = max(max(state.st_mtime, state.st_ctime) for state in states)
    # Other formats, such as VRT, may take their pixels from files that we do not know.
    is_self_contained = os.path.splitext(file)[1].lower() in IMAGE_SUFFIXES
    if time.time() - newest < SETTLING_SECONDS or not is_self_contained:
        return None
    return repr([(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in states])


def load(states: Mapping[str, str]) -> dict[str, bytes]:
    """The entries of the files that are still in these states."""
    entries = {}
    with suppress(sqlite3.Error, OSError), _database() as database:
        for file, state in states.items():
            query = "SELECT entry FROM files WHERE path = ? AND state = ?"
            if row := database.execute(query, (_key(file), state)).fetchone():
                entries[file] = row[0]
    return entries


def store(entries: Mapping[str, bytes], states: Mapping[str, str]) -> None:
    rows = [(_key(file), states[file], entry) for file, entry in entries.items() if file in states]
    if rows:
        with suppress(sqlite3.Error, OSError), _database() as database:
            database.executemany("REPLACE INTO files VALUES (?, ?, ?)", rows)


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    folder = Path(os.environ.get("MMRSDET_CACHE") or user_cache_dir("mmrsdet"))
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"pictures-{__version__}.sqlite"
    try:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS files (path PRIMARY KEY, state, entry)")
            database.execute("BEGIN")
            yield database
    except sqlite3.DatabaseError as error:
        # Its subclasses are for a locked or read-only file. This one is damaged: start afresh.
        if type(error) is sqlite3.DatabaseError:
            path.unlink()
        raise


def _key(file: str) -> bytes:
    return os.fsencode(os.path.abspath(file))
