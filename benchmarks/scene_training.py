"""Training from one large 16-bit GeoTIFF, against the same NWPU images as small JPEG files.

Each side runs in a process of its own, with no loading workers, so that a step's time includes
reading. The default scene takes 2.4 GB in the temporary folder. Weights start at random.
"""

import argparse
import contextlib
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import rasterio
from scene_mosaics import Mosaic, mosaics, write_scene

WARM_UP = 10


class FinishedError(Exception):
    pass


def write_labels(file: Path, mosaic: Mosaic, side: int) -> int:
    """For the mosaic repeated to `side`, as `write_scene` repeats it."""
    height, width = mosaic.pixels.shape[:2]
    shifts = [(x, y, x, y) for x in range(0, side, width) for y in range(0, side, height)]
    boxes = np.vstack([mosaic.boxes + shift for shift in shifts])
    rows = zip(boxes.tolist(), np.tile(mosaic.labels, len(shifts)).tolist(), strict=True)
    annotations = [
        {"id": n, "image_id": 1, "category_id": label + 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
        for n, ((x1, y1, x2, y2), label) in enumerate(rows)
        if max(x2, y2) <= side
    ]
    categories = [{"id": n, "name": f"class {n}"} for n in range(1, 11)]
    images = [{"id": 1, "file_name": "scene.tif"}]
    file.write_text(json.dumps(dict(images=images, annotations=annotations, categories=categories)))
    return len(annotations)


def train(config_name: str, dataset: dict, work: str, steps: int) -> tuple[float, ...]:
    """Seconds until the first step has ended, CPU seconds a step, and the peak in bytes."""
    start, clocks = time.perf_counter(), []
    from mmrsdet.cli.process import import_plugin

    import_plugin()
    from mmengine.hooks import Hook
    from mmengine.registry import HOOKS

    from mmrsdet.engine import runs
    from mmrsdet.engine.config import read_config

    @HOOKS.register_module()
    class ClockHook(Hook):
        def after_train_iter(self, *_: object, **__: object) -> None:
            clocks.append((time.perf_counter(), time.process_time()))
            if len(clocks) > WARM_UP + steps:
                raise FinishedError

    settings = {"work_dir": work, "log_level": "ERROR", "model.backbone.init_cfg": None}
    config = read_config(config_name, settings | {"train_dataloader.num_workers": 0})
    config.train_dataloader.dataset.update(dataset)
    config.custom_hooks.append({"type": "ClockHook"})
    with contextlib.suppress(FinishedError):
        runs.train(config, "cpu")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Kilobytes on Linux, bytes on macOS.
    peak *= 1 if sys.platform == "darwin" else 1024
    return clocks[0][0] - start, (clocks[-1][1] - clocks[WARM_UP][1]) / steps, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="fpn-mlff-igiou_small_nwpu")
    parser.add_argument("--data-root", default="data/nwpu")
    parser.add_argument("--side", type=int, default=20_000)
    parser.add_argument("--steps", type=int, default=60)
    arguments = parser.parse_args()
    [mosaic] = mosaics(arguments.data_root, "trainval", count=25)
    with tempfile.TemporaryDirectory() as folder:
        (root := Path(folder, "data")).mkdir()
        # A child's peak counts from its parent's, which must therefore stay the smaller.
        with rasterio.Env(GDAL_CACHEMAX=32 << 20):
            values = mosaic.pixels.astype(np.uint16) * 8
            write_scene(root / "scene.tif", values, (arguments.side,) * 2, photometric="RGB")
        count = write_labels(root / "labels.json", mosaic, arguments.side)
        sides = {
            "NWPU's JPEG files": dict(data_root=arguments.data_root),
            f"One {arguments.side:,}² scene with {count:,} objects": dict(
                type="COCOFolderDataset", data_root=str(root), split="all", window=(960, 640)
            ),
        }
        rows = [
            "| Data | First step ends after | CPU time a step | Peak memory |",
            "|---|---|---|---|",
        ]
        for number, (name, dataset) in enumerate(sides.items()):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                job = arguments.config, dataset, f"{folder}/{number}", arguments.steps
                first, step, peak = process.submit(train, *job).result()
            rows.append(f"| {name} | {first:.0f} s | {1000 * step:.0f} ms | {peak / 1e9:.2f} GB |")
    print("\n".join(rows))


if __name__ == "__main__":
    main()
