"""Which pictures are the same: by their pixels, their look, their origin or their ground."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

from mmrsdet.imagery.identity.ground import sharing_ground
from mmrsdet.imagery.identity.lookalikes import lookalikes
from mmrsdet.imagery.identity.picture import Picture
from mmrsdet.imagery.identity.sketch import unpack

Pairs = Iterable[tuple[int, int]]


def find_twins(sought: Sequence[Picture], known: Sequence[Picture]) -> dict[int, int]:
    """For each place in `sought` that has any, the place of one twin in `known`.

    Blank images have none: nothing in one can be learnt by heart.
    """
    twins: dict[int, int] = {}
    for place, other in _pairs(sought, known):
        if sought[place].sketch and known[other].sketch:
            twins.setdefault(place, other)
    return dict(sorted(twins.items()))


def twin_groups(pictures: Sequence[Picture]) -> list[list[int]]:
    """The places of the pictures that chains of twins connect, sorted."""
    neighbours = defaultdict(set)
    for place, other in _pairs(pictures, pictures):
        if place != other:
            neighbours[place].add(other)
            neighbours[other].add(place)
    groups = []
    for first in sorted(neighbours):
        group, waiting = [], [first]
        while waiting:
            if (place := waiting.pop()) in neighbours:
                group.append(place)
                waiting += neighbours.pop(place)
        if group:
            groups.append(sorted(group))
    return groups


def _pairs(sought: Sequence[Picture], known: Sequence[Picture]) -> Iterator[tuple[int, int]]:
    """Enough pairs of twins to reach every picture that has one. Copies are compared only once."""
    for field, compare in (
        ("digest", None),
        ("origin", None),
        ("sketch", lambda ones, others: lookalikes(unpack(ones), unpack(others))),
        ("footprint", sharing_ground),
    ):
        yield from _pairs_by(_places(sought, field), _places(known, field), compare)


def _places(pictures: Sequence[Picture], field: str) -> dict[Hashable, list[int]]:
    places = defaultdict(list)
    for place, value in enumerate(map(attrgetter(field), pictures)):
        if value is not None:
            places[value].append(place)
    return places


def _pairs_by(
    sought: dict[Any, list[int]], known: dict[Any, list[int]], compare: Callable | None
) -> Pairs:
    ones, others = list(sought), list(known)
    if compare is None or not ones or not others:
        matches = [(value, value) for value in ones if value in known]
    else:
        matches = [(ones[a], others[b]) for a, b in zip(*compare(ones, others), strict=True)]
    return ((place, known[other][0]) for one, other in matches for place in sought[one])
