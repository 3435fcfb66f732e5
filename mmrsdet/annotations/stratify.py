"""Deal images into train, val and test so that each part mirrors the whole.

Only integers, fractions and SHA-256 decide, so no machine or library version changes the result.
Stored results depend on it: a test pins its output.
"""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

PARTS = ("train", "val", "test")


@dataclass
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

    # Coverage comes before proportion. A class too rare for all three goes to train, then test.
    for label in rarest_first:
        for part in (train, test, val):
            holders = [] if part.images[label] else [g for g in groups if label in g.boxes]
            if holders:
                least_wasteful = min(
                    holders, key=lambda g: (len(g.boxes.keys() & part.images), len(g.names))
                )
                part.take(least_wasteful)
                groups = [group for group in groups if group is not least_wasteful]

    # The densest images go first, while sparse ones remain to even out the boxes.
    for label in rarest_first:
        holders = [group for group in groups if label in group.boxes]
        groups = [group for group in groups if label not in group.boxes]
        for group in sorted(holders, key=lambda g: (-len(g.names), -g.boxes[label])):
            min(
                (train, val, test),
                key=lambda part: (part.room < len(group.names), part.fullness(group, whole)),
            ).take(group)
    return {name: sorted(part.names) for name, part in zip(PARTS, (train, val, test), strict=True)}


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
