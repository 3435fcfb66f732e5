"""Which code a run is made with."""

import ast
import hashlib
import subprocess
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import mmrsdet

_INSTALLED = {Path(sysconfig.get_path(name)) for name in ("purelib", "platlib", "stdlib")}


def source_digest(modules: list[str]) -> str:
    """Covers each module's whole package, and the modules beside it that it imports."""
    sources: dict[str, list[bytes]] = {}
    waiting = [name.partition(".")[0] for name in modules]
    for name in waiting:
        if name in sources:
            continue
        places = _places(name)
        files = [file for place in places for file in sorted(place.rglob("*.py")) or [place]]
        sources[name] = [file.read_bytes() for file in files if file.is_file()]
        # A checkout of ours holds nothing else that a run imports, and is long to parse.
        homes = {place.parent for place in places if name != mmrsdet.__name__} - _INSTALLED
        for source in sources[name] if homes else ():
            waiting += (
                other
                for other in _imports(source)
                if any(place.parent in homes for place in _places(other))
            )
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()


def _places(name: str) -> list[Path]:
    """A module's file, or a package's folders."""
    with suppress(ValueError):
        if spec := find_spec(name):
            return list(map(Path, spec.submodule_search_locations or filter(None, [spec.origin])))
    return []


def _imports(source: bytes) -> Iterator[str]:
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]


@cache
def own_commit() -> str | None:
    """The commit of a checkout, with `+` if its code or configs were edited. None if installed."""
    checkout = Path(mmrsdet.__file__).parents[1]

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", "-C", checkout, *arguments], text=True).strip()

    if (checkout / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            edited = git("status", "--porcelain", "--", "mmrsdet", "configs")
            return git("rev-parse", "--short=7", "HEAD") + "+" * bool(edited)
    return None
