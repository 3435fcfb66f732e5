"""Times scoring against hotcoco, pycocotools and CocoMetric, and checks that the figures agree.

    python -m benchmarks.evaluation TRUTH.json [RESULTS.json] [--parts PART ...]

Run it from the repository's root. Without RESULTS.json it generates 100 detections an image.
"""

import argparse
import contextlib
import gc
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from mmrsdet.annotations.arrays import Detections, Truth
from mmrsdet.annotations.coco import read_results, read_truth, write_results, write_truth
from mmrsdet.geometry import Oriented
from mmrsdet.geometry.shapes import into_axes
from mmrsdet.scoring import compare, evaluate
from mmrsdet.scoring.analysis import analyse

HOTCOCO_SCRIPT = """
import sys
from hotcoco import COCO, COCOeval
truth = COCO(sys.argv[1])
run = COCOeval(truth, truth.load_res(sys.argv[2]), "KIND")
run.evaluate()
run.accumulate()
run.summarize()
"""


def generate_detections(truth: Truth, per_image: int = 100, seed: int = 0) -> Detections:
    """Up to three ever looser boxes on each object, then weak strays; float32, as models give."""
    rng = np.random.default_rng(seed)
    image = np.repeat(np.arange(len(truth.image_ids), dtype=np.int32), per_image)
    objects = np.bincount(truth.image, minlength=len(truth.image_ids))
    attempt, place = np.divmod(np.arange(len(image)) % per_image, objects[image].clip(1))
    first = (objects.cumsum() - objects)[image]
    source = np.argsort(truth.image, kind="stable")[(first + place).clip(max=len(truth) - 1)]
    on_object = (attempt < 3) & (objects[image] > 0)

    box = truth.xywh[source]
    noise = rng.normal(size=box.shape) * 0.06 * (1 + attempt[:, None].clip(max=3))
    near = np.hstack([box[:, :2] + noise[:, :2] * box[:, 2:], box[:, 2:] * np.exp(noise[:, 2:])])
    size = np.exp(rng.uniform(2, 5.5, (len(image), 2)))
    stray = np.hstack([rng.random(size.shape) * (truth.image_sizes[image] - size), size])
    any_label = rng.integers(len(truth.classes), size=len(image), dtype=np.int32)
    keeps_label = rng.random(len(image)) < np.where(on_object, 0.95, 0.5)
    score = 1 / (1 + np.exp(-rng.normal(np.where(on_object, 1.5 - 2 * attempt, -3), 1.2)))
    detections = Detections(
        image=image,
        label=np.where(keeps_label, truth.label[source], any_label),
        xywh=np.where(on_object[:, None], near, stray).astype(np.float32).astype(float),
        score=score.astype(np.float32).astype(float),
    )
    return detections.select(np.lexsort((-score, image)))


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    gc.collect()
    with contextlib.redirect_stdout(io.StringIO()):
        start = time.perf_counter()
        result = work()
        return time.perf_counter() - start, result


def race(title: str, rounds: int, **runners: Callable[[], float | None]) -> None:
    """Print median times of runners that take turns. The first is ours; each may return mAP."""
    runs = [[timed(work) for work in runners.values()] for _ in range(rounds)]
    seconds = np.median([[taken for taken, _ in turn] for turn in runs], axis=0)
    print(title)
    for name, taken, (_, value) in zip(runners, seconds, runs[0], strict=True):
        agreement = "" if value is None else f"  mAP {value:.12f}"
        print(f"  {name:<22}{taken:9.4f} s  {taken / seconds[0]:7.2f}x{agreement}", flush=True)


def peer_map(truth: Any, results: Any, evaluator: Any, kind: str = "bbox") -> float:
    run = evaluator(truth, truth.loadRes(results), kind)
    run.evaluate()
    run.accumulate()
    run.summarize()
    return run.stats[0]


def our_map(truth: Any, results: Any, giou: bool = True) -> float:
    return evaluate(truth, results, max_dets=100, giou=giou).metrics["iou/mAP"]


def against_hotcoco(truth_file: Path, results_file: Path) -> None:
    from hotcoco import COCO, COCOeval

    truth, results = (json.loads(file.read_bytes()) for file in (truth_file, results_file))
    rows = np.array([[r["image_id"], *r["bbox"], r["score"], r["category_id"]] for r in results])
    for form, given in (("a list of dicts", results), ("an N x 7 array", rows)):
        race(
            f"From memory, load plus evaluate, results as {form}",
            5,
            mmrsdet_iou=lambda given=given: our_map(truth, given, giou=False),
            mmrsdet_iou_and_giou=lambda given=given: our_map(truth, given),
            hotcoco=lambda given=given: peer_map(COCO(truth), given, COCOeval),
        )


def against_pycocotools(truth_file: Path, results_file: Path) -> None:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth, results = (json.loads(file.read_bytes()) for file in (truth_file, results_file))

    def theirs() -> float:
        index = COCO()
        index.dataset = truth
        index.createIndex()
        return peer_map(index, results, COCOeval)

    ours = lambda: our_map(truth, results)  # noqa: E731
    race("From memory, load plus evaluate", 1, mmrsdet_iou_and_giou=ours, pycocotools=theirs)


def whole_command(truth_file: Path, results_file: Path, kind: str = "bbox") -> None:
    def python(*arguments: str, **environment: str) -> Callable[[], None]:
        def launch() -> None:
            command = [sys.executable, *arguments, truth_file, results_file]
            subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)

        return launch

    ours = ("-m", "mmrsdet", "evaluate", "--max-dets=100")
    theirs = ("-c", HOTCOCO_SCRIPT.replace("KIND", kind))
    race(f"The whole command, on {kind}", 5, mmrsdet=python(*ours), hotcoco=python(*theirs))
    with tempfile.TemporaryDirectory() as empty_cache:
        race("The first run, which compiles", 1, mmrsdet=python(*ours, NUMBA_CACHE_DIR=empty_cache))


def oriented(truth_file: Path, results_file: Path) -> None:
    """The same boxes, with each image turned by an angle of its own."""
    from hotcoco import COCO, COCOeval

    truth = read_truth(truth_file)
    angles = np.random.default_rng(0).uniform(-np.pi / 2, np.pi / 2, len(truth.image_ids))

    def turned(boxes: Any) -> Any:
        angle, (corner, sides) = angles[boxes.image], np.split(boxes.xywh, 2, axis=1)
        centres = into_axes((corner + sides / 2)[:, None], -angle)[:, 0]
        numbers = np.column_stack([centres, sides, angle]).astype(np.float32)
        return boxes.with_shapes(Oriented(numbers))

    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "truth.json"), Path(folder, "results.json")
        write_truth(files[0], turned(truth))
        write_results(files[1], turned(read_results(results_file, truth)), truth)
        race(
            "Oriented boxes from files, in one process",
            1,
            mmrsdet=lambda: our_map(*files),
            hotcoco=lambda: peer_map(COCO(str(files[0])), str(files[1]), COCOeval, "obb"),
        )
        whole_command(*files, "obb")


def in_a_runner(truth_file: Path, results_file: Path) -> None:
    from mmdet.registry import METRICS

    from tests.metrics.replay import Replay, coco_dataset, replay_runner

    truth = read_truth(truth_file)
    model = Replay(json.loads(results_file.read_bytes()), truth.category_ids)

    def run(name: str, key: str, **options: Any) -> tuple[float, float, float]:
        building, metric = timed(
            lambda: METRICS.build(dict(type=name, ann_file=str(truth_file), **options))
        )
        spent = [building]

        def clocked(method: Callable[..., Any]) -> Callable[..., Any]:
            def call(*arguments: Any) -> Any:
                start = time.perf_counter()
                result = method(*arguments)
                spent.append(time.perf_counter() - start)
                return result

            return call

        metric.process, metric.evaluate = clocked(metric.process), clocked(metric.evaluate)
        with tempfile.TemporaryDirectory() as folder:
            dataset = coco_dataset(truth_file, truth.classes)
            runner = replay_runner(model, dataset, [metric], folder, batch_size=16)
            timed(lambda: runner.test_loop)  # Loads the dataset, which is no part of either.
            looping, metrics = timed(runner.test)
        return sum(spent), building + looping, metrics[key]

    runs = {
        "GIoUMetric": run("GIoUMetric", "iou/mAP", max_dets=100),
        "CocoMetric": run("CocoMetric", "coco/bbox_mAP"),
    }
    print("In a runner whose model costs nothing: the metric's calls, and with the test loop")
    for name, (own, whole, value) in runs.items():
        own_ratio, whole_ratio = np.divide((own, whole), runs["GIoUMetric"][:2])
        times = f"{own:9.4f} s  {own_ratio:7.2f}x  {whole:9.4f} s  {whole_ratio:7.2f}x"
        print(f"  {name:<22}{times}  mAP {value:.3f}")


def bootstrap(truth_file: Path, results_file: Path) -> None:
    truth = read_truth(truth_file)
    models = {
        "given": read_results(results_file, truth),
        "other": generate_detections(truth, seed=1),
    }
    compare(truth, models, resamples=1)
    print(f"Two models, 1,000 resamples: {timed(lambda: compare(truth, models))[0]:.2f} s")


def errors(truth_file: Path, results_file: Path) -> None:
    from hotcoco import COCO, COCOeval

    truth, index = read_truth(truth_file), COCO(str(truth_file))
    detections, results = read_results(results_file, truth), index.load_res(str(results_file))

    def theirs() -> list[float]:
        run = COCOeval(index, results, "bbox")
        run.evaluate()
        costs = run.tide_errors()["delta_ap"]
        return [costs[name] for name in ("Cls", "Loc", "Both", "Dupe", "Bkg", "Miss", "FP", "FN")]

    def ours() -> list[float]:
        return list(analyse(truth, detections, max_dets=100).costs.values())

    gap = abs(np.subtract(ours(), timed(theirs)[1])).max()
    title = f"The costs of errors, from loaded files; they differ by at most {gap:.0e}"
    race(title, 3, mmrsdet=lambda: ours() and None, hotcoco=lambda: theirs() and None)
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "mmrsdet", "evaluate", truth_file, results_file]

        def launch(*options: str) -> None:
            subprocess.run([*command, *options], check=True, capture_output=True)

        race("The whole command", 3, errors=partial(launch, "--errors", folder), plain=launch)


def write_copies(truth_file: Path, copies: int, folder: Path) -> None:
    truth = read_truth(truth_file)
    images = len(truth.image_ids)
    truth = replace(
        truth.select(np.tile(np.arange(len(truth)), copies)),
        image=np.concatenate([truth.image + n * images for n in range(copies)]),
        image_ids=list(range(copies * images)),
        image_files=truth.image_files * copies,
        image_sizes=np.tile(truth.image_sizes, (copies, 1)),
    )
    write_truth(folder / "truth.json", truth)
    write_results(folder / "results.json", generate_detections(truth), truth)


def write_one_scene(folder: Path) -> None:
    corners = np.random.default_rng(0).uniform(0, 4000, (20_000, 2)).tolist()
    ships = [{"image_id": 0, "category_id": 0, "bbox": [x, y, 30, 20]} for x, y in corners]
    scene = {"id": 0, "width": 4000, "height": 4000}
    truth = read_truth({"images": [scene], "categories": [{"id": 0}], "annotations": ships})
    write_truth(folder / "truth.json", truth)
    write_results(folder / "results.json", generate_detections(truth, 100_000), truth)


def score_files(folder: Path) -> str:
    evaluate({"images": [], "categories": [{"id": 0}]}, [])
    reading, truth = timed(lambda: read_truth(folder / "truth.json"))
    more, detections = timed(lambda: read_results(folder / "results.json", truth))
    scoring, _ = timed(lambda: evaluate(truth, detections))
    status = Path("/proc/self/status").read_text()
    peak = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    sizes = (
        f"{len(truth.image_ids):>7} images {len(truth):>8} truths {len(detections):>9} detections"
    )
    return f"  {sizes}: read {reading + more:.2f} s, score {scoring:.2f} s, peak {peak:.2f} GB"


def scaling(truth_file: Path, _: Path) -> None:
    print("Scaling, each in a fresh process (Linux only)")
    writers = [*(partial(write_copies, truth_file, n) for n in (1, 10)), write_one_scene]
    for write in writers:
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder))
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                print(process.submit(score_files, Path(folder)).result(), flush=True)


PARTS = {
    "hotcoco": against_hotcoco,
    "command": whole_command,
    "oriented": oriented,
    "bootstrap": bootstrap,
    "errors": errors,
    "scaling": scaling,
    "pycocotools": against_pycocotools,
    "runner": in_a_runner,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("truth", type=Path)
    parser.add_argument("results", type=Path, nargs="?")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    truth = read_truth(arguments.truth)
    with tempfile.TemporaryDirectory() as folder:
        results = arguments.results or Path(folder, "results.json")
        if not arguments.results:
            write_results(results, generate_detections(truth), truth)
        our_map(truth, results)  # Compile, or load the compiled code.
        print(f"{len(truth.image_ids):,} images, {results.stat().st_size / 1e6:.0f} MB of results")
        for part in arguments.parts:
            PARTS[part](arguments.truth, results)


if __name__ == "__main__":
    main()
