"""Train with no config on public data that is laid out as a user's own, and score the result.

    python -m benchmarks.own_data nwpu data/nwpu --epochs 24
    python -m benchmarks.own_data scene data/nwpu

Other options go to `mmrsdet train`. The same command resumes a run that was broken off.
"""

import argparse
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
import shapely
from rasterio import Affine, warp

from benchmarks.scene_mosaics import UTM, mosaics, write_scene
from mmrsdet.annotations.coco import write_truth
from mmrsdet.annotations.nwpu import NWPU

PARTS = {"train": "trainval", "test": "test"}


def write_nwpu(root: Path, folder: Path) -> None:
    """COCO files for the images that the papers' configs train and test on."""
    for part, split in PARTS.items():
        reading = NWPU(root).read(split)
        write_truth(folder / f"{part}.json", reading.truth)
        for name, path in zip(reading.truth.image_files, reading.image_paths, strict=True):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / name)


def write_scenes(root: Path, folder: Path) -> None:
    """Each part's images as one 11-bit GeoTIFF in UTM, with polygons in degrees."""
    for number, (part, split) in enumerate(PARTS.items()):
        # On other ground, as training leaves out any that the test part covers.
        place = Affine.translation(20_000 * number, 0) * UTM["transform"]
        (scene,) = mosaics(root, split, per_mosaic=1000, width=14000)
        (home := folder / part).mkdir(parents=True)
        size = scene.pixels.shape[1::-1]
        write_scene(home / "scene.tif", scene.pixels * np.uint16(8), size, compress="zstd")
        with rasterio.open(home / "scene.tif", "r+") as raster:
            raster.transform = place

        def to_degrees(pixels: np.ndarray, place: Affine = place) -> np.ndarray:
            metres = place * tuple(pixels.T)
            return np.transpose(warp.transform(UTM["crs"], "EPSG:4326", *metres))

        pyogrio.raw.write(
            str(home / "labels.gpkg"),
            shapely.to_wkb(shapely.transform(shapely.box(*scene.boxes.T), to_degrees)),
            [np.array(NWPU.CLASSES, object)[scene.labels]],
            ["class"],
            geometry_type="Polygon",
            crs="EPSG:4326",
        )


def mmrsdet(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "mmrsdet", *map(str, arguments)], check=True)


def main() -> None:
    writers = {"nwpu": write_nwpu, "scene": write_scenes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=writers)
    parser.add_argument("root", type=Path)
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/own_data"))
    arguments, for_training = parser.parse_known_args()
    home = arguments.work_dir / arguments.data
    data, run = home / "data", home / "run"
    if not data.exists():
        writers[arguments.data](arguments.root, data)

    mmrsdet("train", "--data-root", data, "--work-dir", run, "--resume", *for_training)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"Training took {(used.ru_utime + used.ru_stime) / 60:.1f} minutes of CPU time")
    if arguments.data != "scene":
        mmrsdet("test", run, "--work-dir", run, "--out", home / "results.json")
        return
    scene, labels = data / "test/scene.tif", data / "test/labels.gpkg"
    detect = "detect", scene, "--checkpoint", run, "--overwrite", "--out"
    # Average precision counts weak detections too; the count is that of the defaults.
    mmrsdet(*detect, home / "all.gpkg", "--min-score", 0)
    mmrsdet("evaluate", labels, home / "all.gpkg")
    mmrsdet(*detect, home / "found.gpkg")
    print(f"The labels hold {pyogrio.read_info(labels)['features']:,} objects")


if __name__ == "__main__":
    main()
