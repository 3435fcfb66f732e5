"""An ensemble's models must all detect the same classes."""

from collections.abc import Sequence

from mmrsdet.annotations.arrays import Truth
from mmrsdet.annotations.matching_classes import UNKNOWN, dummy_label, find_labels
from mmrsdet.annotations.names import plain
from mmrsdet.errors import InputError


def match_classes(model: str, classes: Sequence[str], reference: Truth) -> list[int]:
    """The label in `reference` of each of a model's classes. The two sets must be equal."""
    labels, own = find_labels(reference, classes), set(map(plain, classes))
    real = reference.classes if dummy_label(reference) is None else reference.classes[1:]
    lacking = [name for name in real if plain(name) not in own]
    extra = [name for name, label in zip(classes, labels, strict=True) if label == UNKNOWN]
    if lacking or extra:
        faults = [f"lacks {lacking}"] * bool(lacking) + [f"adds {extra}"] * bool(extra)
        raise InputError(
            f"model {model!r} has other classes than the ensemble: it {' and '.join(faults)}. "
            "All models must detect the same classes, in any order."
        )
    return labels
