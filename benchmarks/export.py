"""An ONNX file beside its checkpoint: the time of `mmrsdet detect`, or the scores of `test`.

    python -m benchmarks.export speed MODEL MODEL.onnx --data-root NWPU [--light ENV/bin/python]
    python -m benchmarks.export accuracy MODEL MODEL.onnx [--data-root DIR]

Each time is that of a whole command, start-up included. The checkpoint runs in float32.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2

from benchmarks.scene_mosaics import mosaics, write_scene
from mmrsdet.tables import Table

SMALL, SCENE = 500, 5000


def seconds(python: str, image: Path, model: str) -> tuple[float, int]:
    """The time, and the number of objects found."""
    out = image.with_suffix(".geojson")
    command = [python, "-m", "mmrsdet", "detect", image, "--checkpoint", model, "--fp32"]
    start = time.perf_counter()
    subprocess.run([*command, "--out", out, "--overwrite"], check=True, capture_output=True)
    return time.perf_counter() - start, len(json.loads(out.read_bytes())["features"])


def speed(arguments: argparse.Namespace, folder: Path) -> Table:
    [mosaic] = mosaics(arguments.data_root or "data/nwpu", "test", count=36, width=SCENE)
    small, scene = folder / "small.jpg", folder / "scene.tif"
    cv2.imwrite(str(small), mosaic.pixels[:SMALL, :SMALL, ::-1])
    write_scene(str(scene), mosaic.pixels, (SCENE, SCENE))
    ways = (sys.executable, arguments.checkpoint), (arguments.light, arguments.onnx)
    rows = []
    repeats = arguments.repeats
    for image, side in (small, SMALL), (scene, SCENE):
        runs = [[seconds(python, image, model) for python, model in ways] for _ in range(repeats)]
        (torch, expected), (onnx, found) = map(min, zip(*runs, strict=True))
        figures = f"{torch:.2f}", f"{onnx:.2f}", f"{torch / onnx:.2f}", f"{expected} and {found}"
        rows.append([f"{side:,} pixels square", *figures])
    header = ["Image", "Checkpoint, s", "ONNX, s", "Times as fast", "Objects"]
    return Table(header, rows, ["The quickest of each command's runs."])


def accuracy(arguments: argparse.Namespace, folder: Path) -> Table:
    from mmrsdet.cli.process import import_plugin

    import_plugin()
    from mmrsdet.engine.config import force_fp32, set_data_root
    from mmrsdet.engine.model_files import config_of, find_checkpoint
    from mmrsdet.engine.runs import test

    rows, figures = [], ("mAP", "AP50", "AP75")
    for name, model in ("Checkpoint", arguments.checkpoint), ("ONNX", arguments.onnx):
        config = config_of(weights := find_checkpoint(model))
        config.work_dir = str(folder)
        force_fp32(config)
        if arguments.data_root:
            set_data_root(config, arguments.data_root)
        metrics = test(config, weights, device="cpu")
        rows.append([name, *(f"{100 * metrics[f'iou/{figure}']:.3f}" for figure in figures)])
    return Table(["Model", *figures], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "accuracy"])
    parser.add_argument("checkpoint")
    parser.add_argument("onnx")
    parser.add_argument("--data-root")
    parser.add_argument("--light", default=sys.executable, help="the Python that has no torch")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure = speed if arguments.what == "speed" else accuracy
        print(measure(arguments, Path(folder)).markdown())


if __name__ == "__main__":
    main()
