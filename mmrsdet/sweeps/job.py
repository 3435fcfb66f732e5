"""One run of a sweep, which trains, tests and records."""

import math
import platform
from datetime import datetime, timezone
from importlib import import_module
from pathlib import Path
from typing import Any

from filelock import FileLock
from mmengine.dataset import pseudo_collate

from mmrsdet.compat.checkpoints import load_from_disk
from mmrsdet.engine import runs
from mmrsdet.engine.config import giou_metrics_of, read_config
from mmrsdet.engine.costs import count_flops, count_parameters
from mmrsdet.engine.devices import choose_device, hardware_name
from mmrsdet.engine.hooks import TRAINING_SECONDS
from mmrsdet.engine.inference import load_detector
from mmrsdet.engine.validation import add_validation
from mmrsdet.errors import InputError
from mmrsdet.sweeps.code import own_commit
from mmrsdet.sweeps.plan import split_of
from mmrsdet.sweeps.records import CONFIG, RECORD, Record, write_record
from mmrsdet.sweeps.settings import settings_that_matter

_PACKAGES = ("mmrsdet", "mmdet", "mmengine", "mmcv", "torch", "numpy", "numba")
_IMAGES_FOR_FLOPS = 5


def finish_run(folder: Path) -> None:
    # Another sweep on the same folder may be doing this run.
    with FileLock(folder / ".lock"):
        if not (folder / RECORD).exists():
            _train_and_record(folder)


def _train_and_record(folder: Path) -> None:
    planned, commit = read_config(folder / CONFIG), own_commit()
    config = read_config(planned, {"work_dir": str(folder), "resume": "auto"})
    config.custom_hooks = [*(config.get("custom_hooks") or []), {"type": "TrainingTimeHook"}]
    checkpoint = runs.train(config)
    if checkpoint is None:
        raise InputError("the config writes no checkpoint; keep default_hooks.checkpoint")
    giou_metrics_of(config)[0]["outfile"] = str(folder / "results.json")
    metrics = runs.test(config, checkpoint)
    as_run = read_config(planned)
    add_validation(as_run)
    trained_on, tested_on = (
        runs.build_dataset(as_run, f"{part}_dataloader") for part in ("train", "test")
    )
    model = load_detector(config, checkpoint, "cpu")
    record = Record(
        seed=planned.randomness.seed,
        metrics={key: float(value) for key, value in metrics.items() if "iou/" in key},
        parameters=count_parameters(model),
        flops=_flops_per_image(model, tested_on),
        training_seconds=load_from_disk(checkpoint)["message_hub"]["runtime_info"][
            TRAINING_SECONDS
        ],
        train_split=split_of(trained_on),
        test_split=split_of(tested_on),
        versions={name: str(import_module(name).__version__) for name in _PACKAGES}
        | {"python": platform.python_version()},
        hardware=hardware_name(choose_device()),
        commit=commit,
        date=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        settings=settings_that_matter(planned.to_dict()),
    )
    write_record(folder, record)


def _flops_per_image(model: Any, dataset: Any) -> int:
    """Test images differ in size, so a few are taken from across the split."""
    rows = range(0, len(dataset), math.ceil(len(dataset) / _IMAGES_FOR_FLOPS))
    return sum(count_flops(model, pseudo_collate([dataset[row]])) for row in rows) // len(rows)
