"""Turn configs, seeds and a grid of values into runs."""

import hashlib
import itertools
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmrsdet.engine.config import giou_metrics_of, read_config, starting_weights
from mmrsdet.engine.leakage import pixel_digest
from mmrsdet.engine.runs import build_dataset
from mmrsdet.errors import InputError
from mmrsdet.settings.tree import DATALOADERS, own_imports
from mmrsdet.sweeps.code import source_digest
from mmrsdet.sweeps.records import Run, Split
from mmrsdet.sweeps.settings import digest, settings_that_matter

MOST_RUNS = 10_000


def plan(
    configs: Sequence[str],
    seeds: Sequence[int],
    grid: Mapping[str, Sequence[Any]],
    options: Mapping[str, Any],
    work_dir: Path,
    choose_data: Callable[[Config], None],
) -> dict[Run, Config]:
    """One seed of everything comes before the next seed, so an early table is complete.

    `choose_data` changes each row's config in place.
    """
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
        choose_data(config)
        rows[name] = config
    runs = {}
    # A grid's rows mostly share their data, and DIOR's labels take over a second to read.
    data = {name: repr([row.get(loader) for loader in DATALOADERS]) for name, row in rows.items()}
    found = {key: _data_of(rows[name]) for key, name in {k: n for n, k in data.items()}.items()}
    starts = {name: starting_weights(row) for name, row in rows.items()}
    contents = {source: _file_digest(source) for source in set().union(*starts.values())}
    modules = {name: ("mmrsdet", *own_imports(row)) for name, row in rows.items()}
    code = {names: source_digest(list(names)) for names in set(modules.values())}
    identities = {
        name: [
            settings_that_matter(row.to_dict()),
            found[data[name]],
            [contents[source] for source in starts[name]],
            code[modules[name]],
        ]
        for name, row in rows.items()
    }
    for seed, (name, row) in itertools.product(dict.fromkeys(seeds), rows.items()):
        run = f"seed{seed}-{digest(identities[name])}"
        folder = work_dir / re.sub(r"[^\w.=-]+", "_", name)[:120] / run
        runs[Run(name, seed, folder)] = read_config(row, {"randomness.seed": seed})
    return runs


def as_text(config: Config) -> str:
    # yapf would take a fifth of a second for each run.
    return Config(config.to_dict(), format_python_code=False).pretty_text


def split_of(dataset: Any) -> Split:
    own = dataset.metainfo.get("fingerprint") if hasattr(dataset, "truth") else None
    return Split(dataset.metainfo.get("split"), own or digest(_labels_of(dataset)))


def _labels_of(dataset: Any) -> list[Any]:
    samples = map(dataset.get_data_info, range(len(dataset)))
    return [repr(sample.get("instances")) for sample in samples]


def _data_of(config: Config) -> list[list[str]]:
    """The labels and the pixels of each dataset that a run reads."""
    loaders = [name for name in DATALOADERS if name != "val_dataloader" or config.get(name)]
    datasets = (build_dataset(config, loader) for loader in loaders)
    return [[split_of(dataset).fingerprint, pixel_digest(dataset)] for dataset in datasets]


def _file_digest(source: str) -> str | None:
    """A local file may be replaced under its name. Weights on a hub are known by name alone."""
    path = os.path.expanduser(source)
    return hashlib.sha256(Path(path).read_bytes()).hexdigest() if os.path.isfile(path) else None
