"""Times training and inference against stock MMDetection, through mmengine's runner.

    python -m benchmarks.detector NWPU_FOLDER [--works NAME ...] [--device cuda]

Each side lives in a process of its own, with the same weights and images. They take turns at
every step, so a machine whose speed drifts slows them alike. On the CPU the peer needs a compiled
mmcv (see docs/speed.md). For oriented boxes the peer is mmrotate, and the folder is HRSC2016's.
"""

import argparse
import io
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any

from mmrsdet.cli.process import hide_idle_warnings, import_plugin
from mmrsdet.tables import Table


@dataclass(frozen=True)
class Work:
    config: str
    train: bool = True
    # Timed steps, after one to warm up.
    steps: int = 3
    # Images a step; None keeps the config's.
    batch: int | None = 1
    # The longer and the shorter side's limits; None keeps the config's.
    scale: tuple[int, int] | None = None
    # Replaces each image's labels with this many generated boxes.
    objects: int | None = None
    # Without, the backbone is random and nothing is downloaded.
    pretrained: bool = True
    # Changes to the config, as for `--cfg-options`.
    options: dict[str, Any] = field(default_factory=dict)
    # Only the two sides in float32 run.
    float32: bool = False

    @property
    def leader(self) -> "Side":
        """The side that writes the weights for all."""
        return OURS_FP32 if self.float32 else OURS


@dataclass(frozen=True)
class Side:
    ours: bool
    # In 16 bits: the fast path's own choice, or autocast for stock.
    narrow: bool = False
    channels_last: bool = False


@dataclass
class Timing:
    seconds: list[float] = field(default_factory=list)
    gigabytes: float = 0


OURS, OURS_FP32, STOCK = Side(True, narrow=True), Side(True), Side(False)
MLFF, SMALL = "fpn-mlff-igiou_r50_nwpu", "fpn-mlff-igiou_small_nwpu"
RECIPE, DEMO = "cascade-mlff-igiou_convnext_nwpu", "fpn-mlff-igiou_tiny_synthetic"
MAIN_WORKS = {
    "mlff-train": Work(MLFF),
    "mlff-infer": Work(MLFF, train=False),
    "fpn-train": Work("fpn_r50_nwpu"),
    "retinanet-train": Work("retinanet_r50_nwpu"),
    "ssd-train": Work("ssd_r50_nwpu"),
    "small-train": Work(SMALL, steps=10, batch=None),
    "small-infer": Work(SMALL, train=False, steps=10),
    "recipe-train": Work(RECIPE, steps=4, batch=None),
}
WORKS = MAIN_WORKS | {
    "recipe-infer": Work(RECIPE, train=False),
    "small-fpn-train": Work("fpn_small_nwpu", steps=10, batch=None),
    "dcn-train": Work("improved-frcnn_r50_nwpu", steps=2),
    "c4-train": Work("faster-rcnn-c4_r50_nwpu", steps=1),
    "demo-train": Work(DEMO, steps=30, batch=None, scale=(192, 192)),
    "demo-infer": Work(DEMO, train=False, steps=30),
    "train-512-batch4": Work(MLFF, steps=2, batch=4, scale=(512, 512)),
    "train-crowded": Work(MLFF, steps=2, scale=(800, 800), objects=2000),
    # On HRSC2016, against mmrotate, at the sizes of its configs for HRSC2016 and for DOTA.
    "oriented-train": Work("oriented-rcnn_r50_hrsc", scale=(800, 512), float32=True),
    "oriented-train-1024": Work("oriented-rcnn_r50_hrsc", scale=(1024, 1024), float32=True),
}
# LLVM's OpenMP threads spin for 0.2 s after their work, which would slow the next side.
_REST_SECONDS = 0.25


def _serve(parent: Connection, side: Side, device: str, *job: Any) -> None:
    """A side's process. What it chooses must precede the import of torch."""
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    # Standard output is for the table.
    sys.stdout = io.StringIO()
    hide_idle_warnings()
    if side.ours:
        import_plugin()
    from benchmarks.detector_runs import run_in_turns

    run_in_turns(parent, side, *job)


@contextmanager
def _started(side: Side, *job: Any) -> Iterator[Connection]:
    context = get_context("spawn")
    near, far = context.Pipe()
    process = context.Process(target=_serve, args=(far, side, *job))
    process.start()
    far.close()
    try:
        yield near
    finally:
        process.terminate()
        process.join()


def _take_turn(connection: Connection) -> tuple[float, float]:
    time.sleep(_REST_SECONDS)
    connection.send(None)
    return connection.recv()


def compare(
    work: Work, data_root: str, device: str = "cpu", needs_mmcv: bool = True
) -> dict[Side, Timing]:
    """Without `needs_mmcv`, stock may run on torchvision's RoIAlign, as it does on CUDA."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as processes:

        def start(*sides: Side) -> dict[Side, Connection]:
            job = (device, work, data_root, folder, needs_mmcv)
            return {side: processes.enter_context(_started(side, *job)) for side in sides}

        # Each process first says whether its device has 16-bit instructions.
        running = start(work.leader, STOCK)
        narrow = running[work.leader].recv()
        careful = [Side(False, narrow, channels_last) for channels_last in (False, True)]
        more = [OURS_FP32, *careful] if narrow else careful[1:]
        others = {} if work.float32 else start(*more)
        for connection in (running[STOCK], *others.values()):
            connection.recv()
        running |= others
        warm_up = {side: _take_turn(connection)[0] for side, connection in running.items()}
        # A careful user would give up on a layout that is plainly slower, too.
        if not work.float32:
            slower, faster = sorted(careful, key=warm_up.__getitem__, reverse=True)
            if slower != STOCK and warm_up[slower] > 1.2 * warm_up[faster]:
                del running[slower]
        timings = {side: Timing() for side in running}
        for _ in range(work.steps):
            for side, connection in running.items():
                seconds, timings[side].gigabytes = _take_turn(connection)
                timings[side].seconds.append(seconds)
    return timings


def table(results: dict[str, dict[Side, Timing]]) -> Table:
    """A row for each work's stock, and another for stock at its best."""
    rows = []
    for name, timings in results.items():
        mean = {side: sum(each.seconds) / len(each.seconds) for side, each in timings.items()}
        best = min((side for side in mean if not side.ours), key=mean.__getitem__)
        settings = ["autocast"] * best.narrow + ["channels-last"] * best.channels_last
        tuned = f"tuned: {', '.join(settings) or 'no setting helps'}"
        pairs = [("as shipped", STOCK, OURS), (tuned, best, OURS)] if OURS in mean else []
        if OURS_FP32 in mean:
            pairs.insert(0, ("as shipped, both in float32", STOCK, OURS_FP32))
        for label, stock, ours in pairs:
            seconds = [f"{mean[side]:#.3g} s" for side in (stock, ours)]
            memory = [f"{timings[side].gigabytes:.1f} GB" for side in (stock, ours)]
            rows.append([name, label, *seconds, f"{mean[stock] / mean[ours]:.2f}\u00d7", *memory])
    header = ["Work", "Stock's settings", "Stock", "mmrsdet", "Speed-up"]
    return Table([*header, "Stock's memory", "Our memory"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root")
    parser.add_argument("--works", nargs="+", choices=WORKS, default=list(MAIN_WORKS))
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--steps", type=int, help="timed steps, in place of each work's own number")
    arguments = parser.parse_args()
    results = {}
    for name in arguments.works:
        work = replace(WORKS[name], steps=arguments.steps or WORKS[name].steps)
        try:
            results[name] = compare(work, arguments.data_root, arguments.device)
        except EOFError:
            sys.exit(f"a side of {name} has stopped; its error is above")
        print(*table({name: results[name]}).text().splitlines()[2:], sep="\n", file=sys.stderr)
    print(table(results).markdown())


if __name__ == "__main__":
    main()
