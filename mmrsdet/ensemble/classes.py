"""Matching of the models' classes by name."""

from collections.abc import Sequence

from mmrsdet.annotations.names import Classes
from mmrsdet.errors import InputError


def match_classes(model: str, classes: Sequence[str], reference: Sequence[str]) -> list[int]:
    """The place in `reference` of each of a model's classes. The two sets must be equal."""
    own, shared = Classes(classes), Classes(reference)
    lacking = [name for name in reference if name not in own]
    extra = [name for name in classes if name not in shared]
    if lacking or extra:
        faults = [f"lacks {lacking}"] * bool(lacking) + [f"adds {extra}"] * bool(extra)
        raise InputError(
            f"model {model!r} has other classes than the ensemble: it {' and '.join(faults)}. "
            "All models must detect the same classes, in any order."
        )
    return [shared[name] for name in classes]
