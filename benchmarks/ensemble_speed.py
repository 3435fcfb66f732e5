"""CPU time of fusion beside ensemble-boxes' WBF, on three simulated detectors.

python benchmarks/ensemble_speed.py
"""

import resource
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from ensemble_boxes import weighted_boxes_fusion

from mmrsdet.annotations.arrays import Detections, Truth
from mmrsdet.annotations.coco import read_truth, write_results
from mmrsdet.ensemble import Ensemble, fit_ensemble

NAMES = ("a", "b", "c")
# The peer has no command, so this is the script that its user would write.
PEER_SCRIPT = """
import collections, json, sys
from ensemble_boxes import weighted_boxes_fusion
out, *files = sys.argv[1:]
images = collections.defaultdict(lambda: [[[] for _ in files] for _ in range(3)])
for model, file in enumerate(files):
    for entry in json.load(open(file)):
        x, y, w, h = (number / 800 for number in entry["bbox"])
        row = [x, y, x + w, y + h], entry["score"], entry["category_id"]
        for column, value in zip(images[entry["image_id"]], row):
            column[model].append(value)
fused = []
for image, columns in images.items():
    boxes, scores, labels = weighted_boxes_fusion(*columns)
    for (x1, y1, x2, y2), score, label in zip((800 * boxes).tolist(), scores.tolist(), labels):
        box = [x1, y1, x2 - x1, y2 - y1]
        fused.append(dict(image_id=image, category_id=int(label), bbox=box, score=score))
json.dump(fused, open(out, "w"))
"""


def simulate(
    images: int, boxes: int, side: int, classes: int = 10
) -> tuple[Truth, dict[str, Detections]]:
    """Each model draws `boxes` boxes an image: 80% near an object, and the rest anywhere."""
    rng = np.random.default_rng(boxes)
    count = images * boxes

    def anywhere() -> np.ndarray:
        return np.hstack([rng.uniform(20, side - 120, (count, 2)), rng.uniform(15, 80, (count, 2))])

    objects, image = anywhere(), np.arange(images, dtype=np.int32).repeat(boxes)
    label = rng.integers(classes, size=count, dtype=np.int32)
    annotations = zip(image.tolist(), label.tolist(), objects.tolist(), strict=True)
    truth = read_truth(
        {
            "images": [{"id": id_} for id_ in range(images)],
            "categories": [{"id": id_} for id_ in range(classes)],
            "annotations": [dict(image_id=i, category_id=c, bbox=b) for i, c, b in annotations],
        }
    )
    models = {}
    for name in NAMES:
        near = objects + rng.normal(0, 0.05, (count, 4)) * np.tile(objects[:, 2:], 2)
        xywh = np.where(rng.random((count, 1)) < 0.8, near, anywhere())
        models[name] = Detections(image, label, xywh, rng.random(count))
    return truth, models


def seconds(work: Callable[[], object], repeats: int) -> float:
    work()
    return median(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeats))


def one_image(boxes: int, rules: dict[str, Ensemble]) -> None:
    """Both sides get arrays in their own form, one image a call."""
    _, models = simulate(1, boxes, 800)
    columns = zip(*((m.corners / 800, m.score, m.label) for m in models.values()), strict=True)
    peer = seconds(partial(weighted_boxes_fusion, *map(list, columns)), 21)
    cells = [f"{peer * 1e3:.1f} ms"]
    for rule in rules.values():
        ours = seconds(partial(rule.fuse, models), 501)
        cells.append(f"{ours * 1e3:.3f} ms ({peer / ours:.0f}x)")
    print(f"| 3 x {boxes:,} boxes | " + " | ".join(cells) + " |")


def one_scene(rules: dict[str, Ensemble]) -> None:
    _, models = simulate(1, 100_000, 20_000, classes=1)
    cells = [f"{seconds(partial(rule.fuse, models), 3):.2f} s" for rule in rules.values()]
    print("| 3 x 100,000 boxes of one class | not run | " + " | ".join(cells) + " |")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    print(f"\nPeak memory of this process so far: {peak / 1e6:.0f} MB")


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def whole_command(images: int) -> None:
    """Each side is a fresh process, from files to a file, and they take turns."""
    truth, models = simulate(images, 100, 800)
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: str(Path(folder, f"{name}.json")) for name in (*NAMES, "fused")}
        for name in NAMES:
            write_results(paths[name], models[name], truth)
        ours = ["-m", "mmrsdet", "ensemble", "apply", "--out", paths["fused"]]
        ours += ["--weights", *(f"{name}=1" for name in NAMES)]
        ours += ["--results", *(f"{name}={paths[name]}" for name in NAMES)]
        peer = ["-c", PEER_SCRIPT, paths["fused"], *(paths[name] for name in NAMES)]
        launches = [
            partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)
            for words in (peer, ours)
        ]
        turns = [
            [timeit.timeit(launch, timer=children_cpu, number=1) for launch in launches]
            for _ in range(3)
        ]
    theirs, own = np.median(turns, axis=0)
    print(f"| {images:,} images | {theirs:.2f} s | {own:.2f} s ({theirs / own:.1f}x) |")


def main() -> None:
    rules = fit_ensemble(*simulate(20, 50, 800)).candidates
    print("| One image | ensemble-boxes | " + " | ".join(rules) + " |\n|---|---|---|---|")
    for boxes in (100, 1000):
        one_image(boxes, rules)
    one_scene(rules)
    print("\n| The whole command | ensemble-boxes | ensemble apply |\n|---|---|---|")
    for images in (50, 500):
        whole_command(images)


if __name__ == "__main__":
    main()
