"""One run of a sweep: `python -m mmrsdet.sweeps.job FOLDER` trains, tests and records."""

import platform
import sys
from importlib import import_module
from pathlib import Path

import torch
from filelock import FileLock

from mmrsdet.compat.checkpoints import load_from_disk
from mmrsdet.engine import runs
from mmrsdet.engine.config import giou_metrics_of, read_config
from mmrsdet.engine.hooks import TRAINING_SECONDS
from mmrsdet.engine.inference import load_detector
from mmrsdet.errors import InputError
from mmrsdet.sweeps.plan import portable, splits_of
from mmrsdet.sweeps.records import CONFIG, RECORD, Record, write_record

_PACKAGES = ("mmrsdet", "mmdet", "mmengine", "mmcv", "torch", "numpy", "numba")


def finish_run(folder: Path) -> None:
    planned = read_config(folder / CONFIG)
    config = read_config(planned, {"work_dir": str(folder), "resume": "auto"})
    config.custom_hooks = [*config.get("custom_hooks", []), {"type": "TrainingTimeHook"}]
    checkpoint = runs.train(read_config(config))
    if checkpoint is None:
        raise InputError("the config writes no checkpoint; keep default_hooks.checkpoint")
    giou_metrics_of(config)[0]["outfile"] = str(folder / "results.json")
    metrics = runs.test(read_config(config), checkpoint)
    train_split, test_split = splits_of(planned)
    record = Record(
        seed=planned.randomness.seed,
        metrics={key: float(value) for key, value in metrics.items() if "iou/" in key},
        parameters=sum(p.numel() for p in load_detector(config, checkpoint, "cpu").parameters()),
        training_seconds=load_from_disk(checkpoint)["message_hub"]["runtime_info"][
            TRAINING_SECONDS
        ],
        train_split=train_split,
        test_split=test_split,
        versions={name: str(import_module(name).__version__) for name in _PACKAGES}
        | {"python": platform.python_version()},
        hardware=_hardware(),
        config=portable(planned),
    )
    write_record(folder, record)


def _hardware() -> str:
    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    features = torch.backends.cpu.get_cpu_capability()
    return f"{platform.machine()} CPU ({features}), {torch.get_num_threads()} threads"


if __name__ == "__main__":
    run_folder = Path(sys.argv[1])
    # Another sweep on the same folder may be doing this run.
    with FileLock(run_folder / ".lock"):
        try:
            if not (run_folder / RECORD).exists():
                finish_run(run_folder)
        except InputError as error:
            sys.exit(f"error: {error}")
