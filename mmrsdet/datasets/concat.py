"""Several of our datasets as one."""

import copy
import hashlib
from collections.abc import Sequence
from typing import Any

from mmdet import datasets as stock
from mmdet.registry import DATASETS

from mmrsdet.annotations.names import Classes
from mmrsdet.datasets.base import TruthDataset
from mmrsdet.datasets.parts import leaves
from mmrsdet.errors import InputError
from mmrsdet.settings.tree import datasets_of


@DATASETS.register_module(force=True)
class ConcatDataset(stock.ConcatDataset):
    """mmdet's, which it is in every way unless a member is one of ours.

    Ours each have their own split and fingerprint, for which mmdet's would turn `metainfo` into a
    list, and they number their classes as they find them. Here they share one list of classes.
    """

    def __init__(self, datasets: Sequence[Any], *args: Any, **kwargs: Any) -> None:
        members = [DATASETS.build(each) if isinstance(each, dict) else each for each in datasets]
        parts = [leaf for member in members for leaf in leaves(member)]
        self._has_ours = any(isinstance(part, TruthDataset) for part in parts)
        if self._has_ours:
            classes = _classes_of(parts)
            members = [
                _with_classes(member, given, classes)
                for member, given in zip(members, datasets, strict=True)
            ]
        # mmdet takes a wrapper, such as RepeatDataset, only in the form of a config.
        super().__init__([{"type": lambda built=each: built} for each in members], *args, **kwargs)

    @property
    def metainfo(self) -> Any:
        if not self._has_ours:
            return super().metainfo
        self.full_init()
        parts = [leaf.metainfo for leaf in leaves(self)]
        fingerprints = repr([part.get("fingerprint") for part in parts])
        sizes = sorted(part["image_size"] for part in parts if "image_size" in part)
        return parts[0] | {
            "split": " + ".join(str(part.get("split")) for part in parts),
            "fingerprint": hashlib.sha256(fingerprints.encode()).hexdigest()[:12],
            "image_size": sizes[len(sizes) // 2],
            "cumulative_sizes": self.cumulative_sizes,
        }


def _classes_of(parts: Sequence[Any]) -> Classes:
    for part in parts:
        part.full_init()
    return Classes.found(name for part in parts for name in part.metainfo["classes"])


def _with_classes(member: Any, config: Any, classes: Classes) -> Any:
    """The member, built again if it numbers its classes otherwise."""
    parts = leaves(member)
    if all(list(part.metainfo["classes"]) == classes.names for part in parts):
        return member
    if not isinstance(config, dict) or not all(isinstance(part, TruthDataset) for part in parts):
        raise InputError(
            "the datasets in a ConcatDataset have different classes; give each of them "
            f"metainfo=dict(classes={classes.names})"
        )
    config = copy.deepcopy(config)
    for each in datasets_of({"dataset": config}):
        each["metainfo"] = {**(each.get("metainfo") or {}), "classes": classes.names}
    return DATASETS.build(config)
