"""The images of one dataset that are the same picture, by name."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from mmrsdet.annotations.blocks import Bounds
from mmrsdet.imagery.identity import (
    Picture,
    blocks_of_ground,
    find_twins,
    identical_files,
    identify,
    twin_groups,
)

# Every protocol's shares are whole tenths, and none is under two.
_TENTHS = 10


class Twins:
    """`files` and `regions` are by image name. Without `look`, only identical files count."""

    def __init__(self, files: Mapping[str, str], regions: Mapping[str, Bounds], look: bool) -> None:
        self._files = dict(sorted(files.items()))
        self._regions = regions
        self._look = look

    @cached_property
    def _pictures(self) -> dict[str, Picture]:
        found = identify(list(self._files.values()), list(map(self._regions.get, self._files)))
        pictures = zip(self._files, found, strict=True)
        return {name: picture for name, picture in pictures if picture}

    @cached_property
    def groups(self) -> list[list[str]]:
        if not self._look:
            return identical_files({n: f for n, f in self._files.items() if n not in self._regions})
        names = list(self._pictures)
        places = twin_groups(list(self._pictures.values()))
        return [[names[place] for place in group] for group in places]

    def together(self) -> list[list[str]]:
        """The groups that a computed split must not divide.

        Overlapping tiles chain up into a whole scene, which no part could hold. It is cut into
        blocks of ground, and `across` then finds the tiles on their borders.
        """
        together, total = list[list[str]](), len(self._files)
        for group in self.groups:
            is_large = self._look and len(group) * _TENTHS > 2 * total
            ground = [self._pictures[name].footprint for name in group] if is_large else []
            placed = list(filter(None, ground))
            if len(placed) == len(group) and len(set(placed)) > _TENTHS:
                blocks = blocks_of_ground(placed, -(-len(group) * _TENTHS // total))
                together += ([group[place] for place in block] for block in blocks)
            else:
                together.append(group)
        return together

    def across(self, names: Iterable[str], others: Iterable[str]) -> dict[str, str]:
        """For each of `names` that is among `others`, or has a twin there, the name of that."""
        names, held = sorted(names), set(others)
        twins: dict[str, str] = {}
        if names and held and self._look:
            ones, rest = ([n for n in sorted(ns) if n in self._pictures] for ns in (names, held))
            found = find_twins(*([self._pictures[n] for n in ns] for ns in (ones, rest)))
            twins = {ones[place]: rest[other] for place, other in found.items()}
        elif names and held:
            for group in self.groups:
                twins |= {name: other for other in held.intersection(group) for name in group}
        twins |= {name: name for name in held.intersection(names)}
        return {name: twins[name] for name in names if name in twins}
