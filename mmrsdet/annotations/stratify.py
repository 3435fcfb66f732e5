"""Deal images into train, val and test so that each part mirrors the whole.

Only integers, fractions and SHA-256 decide, so no machine or library version changes the result.
Stored results depend on it: a test pins its output.
"""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import product

PARTS = ("train", "val", "test")
_ATTEMPTS = 200


@dataclass(eq=False)
class _Group:
    """Images that must stay together, with their boxes per class."""

    names: Sequence[str]
    boxes: Counter[int]
    lot: bytes


@dataclass
class _Part:
    share: int
    room: int
    names: list[str] = field(default_factory=list)
    images: Counter[int] = field(default_factory=Counter)
    boxes: Counter[int] = field(default_factory=Counter)

    def take(self, group: _Group) -> None:
        self.names += group.names
        self.room -= len(group.names)
        self.images.update(dict.fromkeys(group.boxes, len(group.names)))
        self.boxes.update(group.boxes)

    def fullness(self, group: _Group, whole: "_Part") -> Fraction:
        """How much of its due of the group's classes this part holds, counting half the group."""
        held = sum(
            Fraction(2 * self.images[label] + len(group.names), whole.images[label])
            + Fraction(2 * self.boxes[label] + boxes, whole.boxes[label])
            for label, boxes in group.boxes.items()
        )
        return Fraction(held, self.share)


def stratify(
    labels: Mapping[str, Sequence[int]], together: Sequence[Sequence[str]], shares: Sequence[int]
) -> dict[str, list[str]]:
    """Split images, given as name -> class of each box, by percentage `shares` of `PARTS`.

    The names in each entry of `together` land in one part.
    """
    groups = _groups(labels, together)
    train_size, val_size = ((len(labels) * share + 50) // 100 for share in shares[:2])
    sizes = (train_size, val_size, len(labels) - train_size - val_size)
    train, val, test = (_Part(share, size) for share, size in zip(shares, sizes, strict=True))
    whole = _Part(100, len(labels))
    for group in groups:
        whole.take(group)
    rarest_first = sorted(whole.images, key=lambda label: (whole.images[label], label))

    holders: dict[int, list[_Group]] = {label: [] for label in rarest_first}
    for group in groups:
        for label in group.boxes:
            holders[label].append(group)

    # Coverage comes before proportion. A class too rare for all three goes to train, then test.
    placed = _cover(holders)
    for group, place in placed.items():
        (train, test, val)[place].take(group)

    # The densest images go first, while sparse ones remain to even out the boxes.
    dealt = set(placed)
    for label, candidates in holders.items():
        waiting = [group for group in candidates if group not in dealt]
        dealt.update(waiting)
        for group in sorted(waiting, key=lambda g: (-len(g.names), -g.boxes[label])):
            min(
                (train, val, test),
                key=lambda part: (part.room < len(group.names), part.fullness(group, whole)),
            ).take(group)
    return {name: sorted(part.names) for name, part in zip(PARTS, (train, val, test), strict=True)}


def _cover(holders: Mapping[int, Sequence[_Group]]) -> dict[_Group, int]:
    """A part, 0 to 2, for a few groups, such that each part has as many classes as can be found.

    This is graph colouring where rare classes share images, so a greedy choice can fail. Further
    attempts then choose by lot.
    """
    possible = sum(min(len(groups), len(PARTS)) for groups in holders.values())
    best: dict[_Group, int] = {}
    most = -1
    for attempt in range(_ATTEMPTS):
        placed: dict[_Group, int] = {}
        held: list[set[int]] = [set() for _ in PARTS]
        for (label, groups), (place, classes) in product(holders.items(), enumerate(held)):
            free = [] if label in classes else [group for group in groups if group not in placed]
            if not free:
                continue
            if attempt:
                lot = hashlib.sha256(f"{attempt} {label} {place}".encode()).hexdigest()
                chosen = free[int(lot, 16) % len(free)]
            else:
                chosen = min(free, key=lambda g: (len(g.boxes.keys() & classes), len(g.names)))
            placed[chosen] = place
            classes.update(chosen.boxes)
        if (covered := sum(map(len, held))) > most:
            best, most = placed, covered
        if most == possible:
            break
    return best


def _groups(labels: Mapping[str, Sequence[int]], together: Sequence[Sequence[str]]) -> list[_Group]:
    """The groups in a fixed pseudo-random order. Images with no box form a class of their own."""
    grouped = {name for names in together for name in names}
    groups = [
        _Group(
            names,
            Counter(label for name in names for label in labels[name]) or Counter([-1]),
            hashlib.sha256(min(names).encode()).digest(),
        )
        for names in (*together, *([name] for name in labels if name not in grouped))
    ]
    return sorted(groups, key=lambda group: group.lot)
