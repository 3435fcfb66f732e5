"""Names of classes and folders, matched however they are spelt."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from mmrsdet.errors import InputError


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """`name` without case, spaces, hyphens or underscores."""
    return re.sub(r"[\s_\-\u2010-\u2015]", "", unicodedata.normalize("NFKC", name)).casefold()


class Classes:
    """Class names in order, with a look-up that accepts any spelling and the given aliases."""

    def __init__(self, names: Sequence[str], aliases: Mapping[str, str] | None = None) -> None:
        self.names = list(names)
        self._labels: dict[str, int] = {}
        for label, name in enumerate(names):
            if self._labels.setdefault(plain(name), label) != label:
                raise InputError(f"the class {name!r} is named twice in {self.names}; name it once")
        for alias, name in (aliases or {}).items():
            if plain(name) in self._labels:
                self._labels.setdefault(plain(alias), self._labels[plain(name)])

    @classmethod
    def found(cls, names: Iterable[str]) -> "Classes":
        """The classes among `names`, each under its first spelling."""
        spellings: dict[str, str] = {}
        for name in names:
            spellings.setdefault(plain(name), name.strip())
        return cls(list(spellings.values()))

    def accept(self, names: Iterable[str]) -> bool:
        """Whether all of `names` are classes; with no classes given, any name is."""
        return not self.names or all(map(self._labels.__contains__, map(plain, set(names))))

    def __contains__(self, name: str) -> bool:
        return plain(name) in self._labels

    def __getitem__(self, name: str) -> int:
        return self._labels[plain(name)]

    def unknown(self, name: str) -> str:
        return f"unknown class {name!r}; correct it to one of: {', '.join(self.names)}"
