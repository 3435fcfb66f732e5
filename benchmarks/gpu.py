"""Does everything that needs a real GPU, in under 8 minutes, and writes it into docs/gpu.md.

    python -m benchmarks.gpu
    python -m benchmarks.gpu --rehearse

It needs no network and no dataset. A rehearsal runs a small form of each stage on the CPU, to
check this script, and only prints.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from benchmarks import detector
from mmrsdet.cli.process import import_plugin
from mmrsdet.files import write_atomically
from mmrsdet.synthetic import write_scenes
from mmrsdet.tables import Table

CHECKOUT = Path(__file__).parents[1]
PAGE = CHECKOUT / "docs/gpu.md"
# Short of 8 minutes by enough to score a last checkpoint and write the page.
SECONDS = 450
# A run that learns passes this on the demo's scenes by far.
LEAST_AP50 = 0.5


class StageError(Exception):
    pass


@dataclass
class Run:
    device: str
    folder: Path
    deadline: float
    tables: list[str] = field(default_factory=list)

    @property
    def rehearsal(self) -> bool:
        return self.device == "cpu"

    @property
    def scenes(self) -> str:
        return str(self.folder / "scenes")

    def python(self, *arguments: str) -> str:
        """What it prints. At the deadline it is ended, with the processes that it started."""
        with subprocess.Popen(
            [sys.executable, *arguments],
            cwd=CHECKOUT,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                printed = process.communicate(timeout=max(self.deadline - time.monotonic(), 0))[0]
            except subprocess.TimeoutExpired:
                raise StageError("ran out of time") from None
            finally:
                if process.poll() is None:
                    # torchrun needs the chance to end its workers, which have their own sessions.
                    os.killpg(process.pid, signal.SIGTERM)
        if process.returncode:
            print(printed, file=sys.stderr)
            raise StageError(f"exit status {process.returncode}")
        return printed


def time_operators(run: Run) -> str:
    options = ["--device", run.device, "--repeats", "1" if run.rehearsal else "30"]
    run.tables.append(run.python("-m", "benchmarks.operators", *options))
    return "results agree"


def time_steps(run: Run) -> str:
    call = f"from benchmarks.gpu import print_steps; print_steps({run.scenes!r}, {run.device!r})"
    run.tables.append(run.python("-c", call))
    return "timed"


def print_steps(scenes: str, device: str) -> None:
    config, steps = (detector.DEMO, 2) if device == "cpu" else (detector.MLFF, 12)
    scale = (192, 192) if device == "cpu" else (800, 800)
    results = {}
    for name, train in (("Training, batch 2", True), ("Inference, batch 1", False)):
        work = detector.Work(config, train, steps, 2 if train else 1, scale, pretrained=False)
        results[name] = detector.compare(work, scenes, device, needs_mmcv=False)
    print(detector.table(results).markdown())


def train_under_amp(run: Run) -> str:
    # `--amp` alone leaves a GPU that has bfloat16 in bfloat16.
    float16 = ["model.precision=fp32", "optim_wrapper.type=AmpOptimWrapper"]
    return _learn(run, "amp", ["tools/train.py", "--amp"], [] if run.rehearsal else float16)


def train_distributed(run: Run) -> str:
    import torch

    processes = 2 if run.rehearsal else min(torch.cuda.device_count(), 2)
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*launcher, f"--nproc-per-node={processes}", "tools/train.py", "--launcher=pytorch"]
    return f"{_learn(run, 'distributed', command, [])}, world size {processes}"


def _learn(run: Run, name: str, command: list[str], settings: list[str]) -> str:
    """Train the demo's network from scratch, and score it on scenes that it has not seen."""
    from mmrsdet.engine import runs
    from mmrsdet.engine.config import read_config, set_data_root

    work_dir = str(run.folder / name)
    epochs = 1 if run.rehearsal else read_config(detector.DEMO).train_cfg.max_epochs
    folders = ["--data-root", run.scenes, "--work-dir", work_dir]
    settings = ["--cfg-options", f"train_cfg.max_epochs={epochs}", *settings]
    run.python(*command, detector.DEMO, *folders, *settings)
    config = read_config(detector.DEMO, {"work_dir": work_dir, "log_level": "ERROR"})
    set_data_root(config, run.scenes)
    score = runs.test(config, f"{work_dir}/epoch_{epochs}.pth")["iou/AP50"]
    if not run.rehearsal and score < LEAST_AP50:
        raise StageError(f"AP50 is only {100 * score:.1f}")
    return f"AP50 {100 * score:.1f}"


def run_tests(run: Run) -> str:
    chosen = "cuda and test_suppression" if run.rehearsal else "cuda"
    printed = run.python("-m", "pytest", "-q", "--disable-warnings", "-k", chosen)
    return ", ".join(re.findall(r"\d+ (?:passed|skipped)", printed.splitlines()[-1]))


STAGES: dict[str, Callable[[Run], str]] = {
    "Operators against torchvision's": time_operators,
    "Steps against stock MMDetection": time_steps,
    "Training with --amp": train_under_amp,
    "Distributed training": train_distributed,
    "The tests for CUDA": run_tests,
}


def run_stages(run: Run) -> tuple[str, bool]:
    """The tables, and whether every stage passed. One failure does not stop the others."""
    rows, passed = [], True
    for name, stage in STAGES.items():
        print(f"{name}...", file=sys.stderr, flush=True)
        started = time.monotonic()
        try:
            outcome = f"passed: {stage(run)}"
        except StageError as error:
            outcome, passed = f"FAILED: {error}", False
        rows.append([name, outcome, f"{time.monotonic() - started:.0f} s"])
    summary = Table(["Stage", "Outcome", "Time"], rows).markdown()
    return "\n\n".join(table.strip() for table in (summary, *run.tables)), passed


def write_page(page: Path, results: str) -> None:
    before, rest = page.read_text(encoding="utf-8").split("<!-- results -->\n")
    after = rest.split("<!-- end -->\n", 1)[1]
    write_atomically(page, f"{before}<!-- results -->\n{results}\n<!-- end -->\n{after}")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, and write nothing")
    rehearsal = parser.parse_args(argv).rehearse
    deadline = time.monotonic() + SECONDS
    os.environ["HF_HUB_OFFLINE"] = "1"
    if rehearsal:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    import_plugin()
    import torch

    from mmrsdet.engine.demo import SYNTHETIC_SCENES

    if not rehearsal and not torch.cuda.is_available():
        sys.exit("torch finds no CUDA device. To try this command on the CPU, add --rehearse.")
    with tempfile.TemporaryDirectory() as folder:
        run = Run("cpu" if rehearsal else "cuda", Path(folder), deadline)
        write_scenes(run.scenes, 30 if rehearsal else SYNTHETIC_SCENES)
        tables, passed = run_stages(run)
    if rehearsal:
        print(f"A rehearsal on the CPU. These figures say nothing of a GPU.\n\n{tables}")
    else:
        hardware = f"{torch.cuda.get_device_name()} with torch {torch.__version__}"
        results = f"Measured on {hardware}, on {date.today()}.\n\n{tables}"
        write_page(PAGE, results)
        print(f"{results}\n\nWritten to {PAGE}")
    sys.exit(0 if passed else "A stage failed. Its output is above.")


if __name__ == "__main__":
    main()
