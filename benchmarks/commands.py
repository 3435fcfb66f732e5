"""Time every command, start-up included, and Python's entry points, on few and on many images.

    python -m benchmarks.commands

The detector is the demo's, so the times are those of the work around a network.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from timeit import timeit

import numpy as np
from PIL import Image

from mmrsdet.annotations.coco import read_truth
from mmrsdet.datasets.nwpu import NWPUDataset
from mmrsdet.engine.inference import load_detector
from mmrsdet.engine.scene_detector import tile_detector
from mmrsdet.ensemble import Ensemble, fit_ensemble, fuse_results, read_members
from mmrsdet.scenes.scene import detect_scene
from mmrsdet.scoring import compare, evaluate
from mmrsdet.synthetic import write_scenes
from mmrsdet.tables import Table

# Only after mmrsdet, which lets it import.
from mmdet.apis import inference_detector  # isort: skip

CONFIG = "fpn-mlff-igiou_tiny_synthetic"
DETECTIONS_PER_OBJECT = 20
RUN = f"{CONFIG} --data-root data --work-dir run"
RESULTS = "--results a=a.json b=b.json c=c.json"
COMMANDS = {
    "train --help": "train --help",
    "check-data": "check-data nwpu data",
    "export-coco": "export-coco nwpu data --split all --out truth.json",
    "evaluate": "evaluate truth.json a.json",
    "evaluate, three models": "evaluate truth.json a.json b.json c.json",
    "evaluate --plots": "evaluate truth.json a.json --plots plots --images data",
    "evaluate --errors": "evaluate truth.json a.json --errors errors --images data",
    "ensemble fit": f"ensemble fit --truth truth.json {RESULTS} --out fit.json",
    "ensemble apply": f"ensemble apply fit.json {RESULTS} --out fused.json",
    "train, one epoch": f"train {RUN} --cfg-options train_cfg.max_epochs=1",
    "test": f"test {RUN} run/epoch_1.pth",
    "detect, one mosaic": f"detect mosaic.png --config {CONFIG} --checkpoint run/epoch_1.pth "
    "--out found.gpkg",
    "export, ONNX": "export run --out model.onnx",
    "detect, one mosaic, ONNX": "detect mosaic.png --checkpoint model.onnx --out onnx.gpkg",
    "profile": "profile run --size {side}",
    "sweep --dry-run": f"sweep {RUN} --dry-run --grid optim_wrapper.optimizer.lr={{rates}}",
    "doctor": "doctor",
}


def write_inputs(folder: Path, images: int) -> None:
    write_scenes(folder / "data", images, size=128, seed=7)
    across = int(images**0.5 / 2)
    files = sorted(folder.glob("data/*/*.jpg"))[: across**2]
    tiles = np.array([Image.open(file) for file in files]).reshape(across, across, 128, 128, 3)
    Image.fromarray(np.hstack(np.hstack(tiles))).save(folder / "mosaic.png")


def write_detections(folder: Path) -> None:
    """Noisy copies of each true box, the noisier the weaker."""
    truth = json.loads((folder / "truth.json").read_bytes())["annotations"] * DETECTIONS_PER_OBJECT
    for seed, name in enumerate("abc"):
        random = np.random.default_rng(seed)
        scores = random.beta(0.3, 2, len(truth))
        boxes = [each["bbox"] for each in truth] + random.normal(size=(len(truth), 4)) * (
            12 * (1 - scores[:, None]) ** 4
        )
        rows = zip(truth, np.abs(boxes).round(2).tolist(), scores.round(4).tolist(), strict=True)
        results = [
            {
                "image_id": t["image_id"],
                "category_id": t["category_id"],
                "bbox": box,
                "score": score,
            }
            for t, box, score in rows
        ]
        (folder / f"{name}.json").write_text(json.dumps(results))


def seconds(command: str, folder: Path) -> str:
    arguments = [sys.executable, "-m", "mmrsdet", *shlex.split(command)]
    start = time.perf_counter()
    finished = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(f"{command} failed:\n{finished.stderr}")
    return f"{time.perf_counter() - start:.2f} s"


def python_calls(folder: Path) -> dict[str, Callable[[], object]]:
    truth, files = read_truth(folder / "truth.json"), {n: folder / f"{n}.json" for n in "abc"}
    members, fitted = read_members(truth, files), Ensemble.load(folder / "fit.json")
    checkpoint = folder / "run/epoch_1.pth"
    detector = tile_detector(model := load_detector(CONFIG, checkpoint))
    return {
        "NWPUDataset()": lambda: NWPUDataset(folder / "data", "all"),
        "evaluate()": lambda: evaluate(folder / "truth.json", files["a"]),
        "compare()": lambda: compare(truth, members),
        "fit_ensemble()": lambda: fit_ensemble(truth, members),
        "fuse_results()": lambda: fuse_results(fitted, files),
        "load_detector()": lambda: load_detector(CONFIG, checkpoint),
        "inference_detector()": lambda: inference_detector(model, str(folder / "mosaic.png")),
        "detect_scene()": lambda: detect_scene(folder / "mosaic.png", detector),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[30, 600])
    sizes = parser.parse_args().images
    rows = {title: [title] for title in COMMANDS}
    for images in sizes:
        with tempfile.TemporaryDirectory() as name:
            write_inputs(folder := Path(name), images)
            rates = ",".join(f"{number + 1}e-5" for number in range(images // 30))
            side = Image.open(folder / "mosaic.png").width // 4
            for title, command in COMMANDS.items():
                rows[title].append(seconds(command.format(rates=rates, side=side), folder))
                print(images, *rows[title], file=sys.stderr)
                if title == "export-coco":
                    write_detections(folder)
            for title, call in python_calls(folder).items():
                rows.setdefault(title, [title]).append(f"{timeit(call, number=1):.2f} s")
    header = ["Command or call", *(f"{images:,} images" for images in sizes)]
    print(Table(header, list(rows.values())).markdown())


if __name__ == "__main__":
    main()
