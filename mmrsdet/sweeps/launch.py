"""Give each run a process of its own, so that one that fails leaves the others going."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from queue import SimpleQueue

from mmrsdet.sweeps.records import LOG, Run


def run_in_own_process(run: Run, device: str | None = None) -> None:
    environment = os.environ | ({} if device is None else {"CUDA_VISIBLE_DEVICES": device})
    command = [sys.executable, "-m", "mmrsdet.cli.sweep_job", str(run.folder)]
    with (run.folder / LOG).open("ab") as log:
        subprocess.run(command, stdout=log, stderr=log, env=environment, check=False)


def launch(runs: Sequence[Run], devices: Sequence[str | None]) -> Iterator[Run]:
    """Yield the runs as they end. A device is a GPU's id, or None to leave the choice open."""
    free: SimpleQueue[str | None] = SimpleQueue()
    for device in devices:
        free.put(device)

    def on_a_free_device(run: Run) -> Run:
        device = free.get()
        try:
            run_in_own_process(run, device)
        finally:
            free.put(device)
        return run

    pool = ThreadPoolExecutor(len(devices))
    try:
        for done in as_completed([pool.submit(on_a_free_device, run) for run in runs]):
            yield done.result()
    finally:
        pool.shutdown(cancel_futures=True)
