"""Turn configs, seeds and a grid of values into runs."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmrsdet.engine.config import (
    DATALOADERS,
    datasets_of,
    giou_metrics_of,
    read_config,
    set_data_root,
    starting_weights,
)
from mmrsdet.engine.leakage import image_digests
from mmrsdet.engine.runs import build_dataset
from mmrsdet.errors import InputError
from mmrsdet.sweeps.records import Run, Split

MOST_RUNS = 10_000


def plan(
    configs: Sequence[str],
    seeds: Sequence[int],
    grid: Mapping[str, Sequence[Any]],
    options: Mapping[str, Any],
    data_root: str | None,
    work_dir: Path,
) -> dict[Run, Config]:
    """One seed of everything comes before the next seed, so an early table is complete."""
    points = [
        dict(zip(grid, values, strict=True))
        for values in itertools.islice(itertools.product(*grid.values()), MOST_RUNS + 1)
    ]
    if len(configs) * len(seeds) * len(points) > MOST_RUNS:
        raise InputError(f"that is over {MOST_RUNS:,} runs; narrow --grid or --seeds")
    rows: dict[str, Config] = {}
    read = {source: read_config(source) for source in configs}
    for source, point in itertools.product(configs, points):
        config = read_config(read[source], {**options, **point})
        name = " ".join([Path(config.filename).stem, *(f"{k}={v}" for k, v in point.items())])
        if name in rows:
            raise InputError(f"{name} is in the sweep twice; give each config its own file name")
        if not giou_metrics_of(config):
            raise InputError(f"{source} needs test_evaluator = dict(type='GIoUMetric') to be swept")
        if data_root:
            set_data_root(config, data_root)
        rows[name] = config
    runs = {}
    # A grid's rows mostly share their data, and DIOR's labels take over a second to read.
    data = {name: repr([row.get(loader) for loader in DATALOADERS]) for name, row in rows.items()}
    found = {key: splits_of(rows[name]) for key, name in {k: n for n, k in data.items()}.items()}
    splits = {name: found[key] for name, key in data.items()}
    starts = {name: starting_weights(row) for name, row in rows.items()}
    contents = {source: _file_digest(source) for source in set().union(*starts.values())}
    for seed, (name, row) in itertools.product(dict.fromkeys(seeds), rows.items()):
        config = read_config(row, {"randomness.seed": seed})
        inputs = [split.fingerprint for split in splits[name]]
        inputs += filter(None, map(contents.get, starts[name]))
        identity = _digest([portable(config), inputs])
        folder = work_dir / re.sub(r"[^\w.=-]+", "_", name)[:120] / f"seed{seed}-{identity}"
        runs[Run(name, seed, folder)] = config
    return runs


def as_text(config: Config) -> str:
    # yapf would take a fifth of a second for each run.
    return Config(config.to_dict(), format_python_code=False).pretty_text


def portable(config: Config) -> dict[str, Any]:
    """The settings without this machine's folders, as JSON's types."""
    settings = config.to_dict()
    settings.pop("work_dir", None)
    for name in DATALOADERS:
        for dataset in datasets_of(settings.get(name)):
            dataset.pop("data_root", None)
    return json.loads(json.dumps(settings, default=repr))


def splits_of(config: Config) -> list[Split]:
    """The data that the config trains on, then the data that it tests on."""
    splits = []
    for loader in ("train_dataloader", "test_dataloader"):
        dataset = build_dataset(config, loader)
        name = dataset.metainfo.get("split")
        own = dataset.metainfo.get("fingerprint") if hasattr(dataset, "truth") else None
        splits.append(Split(name, own or _digest(image_digests(dataset))))
    return splits


def _file_digest(source: str) -> str | None:
    """A local file may be replaced under its name. Weights on a hub are known by name alone."""
    path = os.path.expanduser(source)
    return hashlib.sha256(Path(path).read_bytes()).hexdigest() if os.path.isfile(path) else None


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
