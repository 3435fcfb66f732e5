"""The one rule for telling which of a truth's classes is meant: by name, wherever both have one."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmrsdet.annotations.arrays import Id, Truth
from mmrsdet.annotations.names import plain
from mmrsdet.errors import InputError

UNKNOWN = -1


def labels_in(
    truth: Truth, names: Sequence[str], where: str, ids: Sequence[Id] | None = None
) -> NDArray[np.int32]:
    """The truth's label for each of a model's classes. `where` names the truth in a message."""
    labels = find_labels(truth, names, ids)
    if UNKNOWN in labels:
        raise InputError(
            f"{where} lacks the class {names[labels.index(UNKNOWN)]!r}; it has "
            f"{listed(truth.classes)}. Classes are matched by name, so rename or add it there."
        )
    return np.array(labels, np.int32)


def find_labels(truth: Truth, names: Sequence[str], ids: Sequence[Id] | None = None) -> list[int]:
    """The label of each name, however it is spelt, or `UNKNOWN`.

    Of several categories with the name, one with boxes is meant, then one that is spelt alike, and
    then the one with the id in `ids`. Of several empty ones it is the last, as the first may be
    Roboflow's dummy.
    """
    namesakes = defaultdict(list)
    for label, name in enumerate(truth.classes):
        namesakes[plain(name)].append(label)
    used = _has_boxes(truth)

    def find(name: str, id_: Id | None) -> int:
        found = namesakes.get(plain(name), [UNKNOWN])
        if len(found) == 1:
            return found[0]
        found = [label for label in found if used[label]] or found
        found = [label for label in found if truth.classes[label] == name] or found
        if len(found) > 1 and used[found[0]]:
            rivals = [truth.category_ids[label] for label in found]
            if id_ not in rivals:
                raise InputError(
                    f"the truth's categories {rivals} are all named {name!r}, and each has boxes. "
                    "Merge them, or give each its own name."
                )
            return found[rivals.index(id_)]
        return found[-1]

    return [find(name, ids[at] if ids else None) for at, name in enumerate(names)]


def known_names(truth: Truth) -> list[str | None]:
    """None for a category that has no name, and goes by its id."""
    pairs = zip(truth.classes, truth.category_ids, strict=True)
    return [None if name == str(id_) else name for name, id_ in pairs]


def dummy_label(truth: Truth) -> int | None:
    """Roboflow's exports open with a category 0 that has no boxes, named after the project."""
    if len(truth.classes) > 1 and truth.category_ids[0] == 0 and not _has_boxes(truth)[0]:
        return 0
    return None


def listed(names: Sequence[object], most: int = 30) -> str:
    return ", ".join(map(repr, names[:most])) + (", ..." if len(names) > most else "")


def _has_boxes(truth: Truth) -> NDArray[np.bool_]:
    return np.bincount(truth.label, minlength=len(truth.classes)) > 0
