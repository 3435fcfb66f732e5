"""Train the demo's detector on the same drawn pictures as 8-bit and as 16-bit GeoTIFFs.

Each model is scored twice: by `test`, and by `detect` followed by `evaluate`. The 16-bit files
hold eleven bits, with another gain and offset in each band, as a sensor's would.
"""

import argparse
import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
import rasterio

from mmrsdet.annotations.coco import write_truth
from mmrsdet.cli.process import import_plugin
from mmrsdet.imagery.whole import read_rgb
from mmrsdet.scoring import evaluate
from mmrsdet.synthetic import write_scenes

CONFIG = "fpn-mlff-igiou_tiny_synthetic"
GAINS, OFFSETS = (6, 5, 4), (150, 250, 400)


def write_geotiffs(root: Path, count: int, deep: bool) -> None:
    write_scenes(root, count)
    random = np.random.default_rng(0)
    for number, jpeg in enumerate(sorted(root.rglob("*.jpg"))):
        values = read_rgb(jpeg)
        if deep:
            values = ((values + random.random(values.shape)) * GAINS + OFFSETS).astype(np.uint16)
        place = rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000 + 200 * number)
        profile = dict(dtype=values.dtype, crs="EPSG:32631", transform=place, compress="zstd")
        shape = (*values.shape[1::-1], 3)
        with rasterio.open(jpeg.with_suffix(".tif"), "w", "GTiff", *shape, **profile) as raster:
            raster.write(values.transpose(2, 0, 1))
        jpeg.unlink()


def scores(root: Path, work: Path, seed: int) -> tuple[float, float]:
    from mmrsdet.engine import runs
    from mmrsdet.engine.config import read_config, set_data_root
    from mmrsdet.engine.scene_detector import detect

    settings = {"work_dir": str(work), "randomness.seed": seed, "log_level": "ERROR"}
    config = read_config(CONFIG, settings)
    set_data_root(config, root)
    checkpoint = runs.train(config)
    dataset = runs.build_dataset(config, "test_dataloader")
    truth, results = work / "truth.json", work / "detect.json"
    write_truth(truth, dataset.truth)
    files = [record["img_path"] for record in dataset.image_records()]
    detect(files, None, checkpoint, results, truth=truth)
    return runs.test(config, checkpoint)["iou/mAP"], evaluate(truth, results).metrics["iou/mAP"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=500)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--bits", type=int, nargs="+", choices=(8, 16), default=[8, 16])
    arguments = parser.parse_args()
    import_plugin()
    print("| Files | Seed | mAP by `test` | mAP by `detect` |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for bits in arguments.bits:
            write_geotiffs(root := Path(folder, f"data{bits}"), arguments.scenes, deep=bits == 16)
            for seed in arguments.seeds:
                with contextlib.redirect_stdout(io.StringIO()):
                    tested, detected = scores(root, Path(folder, f"{bits}-{seed}"), seed)
                print(
                    f"| {bits}-bit | {seed} | {100 * tested:.2f} | {100 * detected:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
