"""Find the parts of a config."""

from collections.abc import Iterator
from typing import Any

DATALOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")


def sections(value: Any) -> Iterator[dict]:
    """Every dictionary within `value`, outermost first."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from sections(item)


def datasets_of(dataloader: dict | None) -> list[dict]:
    """The datasets that read files, under any RepeatDataset or ConcatDataset."""
    found, waiting = [], [dataloader["dataset"]] if dataloader else []
    while waiting:
        dataset = waiting.pop(0)
        inner = [dataset["dataset"]] if "dataset" in dataset else dataset.get("datasets")
        if inner:
            waiting += inner
        else:
            found.append(dataset)
    return found


def type_name(section: dict) -> str:
    """Without its scope or module. A config in Python's style holds the class itself."""
    kind = section.get("type", "")
    return str(getattr(kind, "__name__", kind)).rpartition(".")[2]


def own_imports(config: Any) -> list[str]:
    """The modules in `custom_imports` that are not mmrsdet's."""
    names = (config.get("custom_imports") or {}).get("imports") or []
    names = [names] if isinstance(names, str) else names
    return [name for name in names if name.partition(".")[0] != "mmrsdet"]
