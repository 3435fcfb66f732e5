"""Hand a sweep's runs to Slurm, as job arrays."""

import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from mmrsdet.errors import InputError
from mmrsdet.sweeps.launch import run_in_own_process
from mmrsdet.sweeps.records import Run

DEFAULTS = {"job_name": "mmrsdet", "time": 240, "cpus_per_task": 4, "gpus_per_node": 1}
MOST_TIMEOUTS = 10
# Slurm's default MaxArraySize is 1,001.
_ARRAY_SIZE = 1000
_POLL_SECONDS = 2


class _Job(submitit.helpers.Checkpointable):
    """Checkpointable, so a job that is pre-empted or times out is queued again, and resumes."""

    def __call__(self, run: Run) -> None:
        run_in_own_process(run)


def executor_for(folder: Path, settings: Mapping[str, Any]) -> submitit.SlurmExecutor:
    """`settings` are submitit's names for sbatch's options."""
    if not shutil.which("sbatch") or not shutil.which("srun"):
        raise InputError("--slurm needs sbatch and srun; run it on the cluster's login node")
    settings = DEFAULTS | {key.replace("-", "_"): value for key, value in settings.items()}
    if not isinstance(settings["time"], int):
        raise InputError(f"--slurm time={settings['time']} is not a number of minutes; give one")
    if not settings["gpus_per_node"] or "gres" in settings:
        del settings["gpus_per_node"]
    for key, value in settings.items():
        # `partition=a,b` was read as a list.
        if isinstance(value, list) and key not in ("setup", "teardown", "srun_args"):
            settings[key] = ",".join(map(str, value))
    executor = submitit.SlurmExecutor(folder, max_num_timeout=MOST_TIMEOUTS)
    try:
        executor.update_parameters(**settings)
    except ValueError as error:
        raise InputError(f"--slurm: {error}") from error
    return executor


def launch_on_slurm(runs: Sequence[Run], executor: submitit.SlurmExecutor) -> Iterator[Run]:
    """Yield the runs as they end. An interrupt cancels those that remain."""
    waiting: dict[Run, submitit.Job] = {}
    try:
        for first in range(0, len(runs), _ARRAY_SIZE):
            array = runs[first : first + _ARRAY_SIZE]
            waiting |= zip(array, executor.map_array(_Job(), array), strict=True)
        while waiting:
            time.sleep(_POLL_SECONDS)
            for run in [run for run, job in waiting.items() if job.done()]:
                del waiting[run]
                yield run
    except FailedJobError as error:
        raise InputError(f"Slurm refused the jobs: {str(error).strip()}; change --slurm") from error
    finally:
        for job in waiting.values():
            job.cancel(check=False)
