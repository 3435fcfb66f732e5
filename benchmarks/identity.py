"""Which images are taken for the same picture, and what it costs to compare many.

    python -m benchmarks.identity twins FOLDER ...
    python -m benchmarks.identity scale

`twins` lists the groups among all images under the folders, and then how many altered copies of
every eighth image are known again. `scale` times the search among made-up pictures, a hundredth of
which have a twin that is about as unlike as the least alike real ones.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from mmrsdet.imagery.identity import Picture, find_twins, identify, sketch, twin_groups
from mmrsdet.imagery.sources import IMAGE_SUFFIXES


def _scaled(pixels: np.ndarray, factor: float) -> np.ndarray:
    return cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)


# How each copy is made, and its JPEG quality.
COPIES = {
    "saved again at quality 75": (lambda pixels: pixels, 75),
    "saved again at quality 30": (lambda pixels: pixels, 30),
    "turned and mirrored": (cv2.transpose, 90),
    "stretched to 640 x 640": (lambda pixels: cv2.resize(pixels, (640, 640)), 75),
    "half as bright": (lambda pixels: pixels // 2, 90),
    "half the size": (lambda pixels: _scaled(pixels, 0.5), 75),
    "a quarter of the size": (lambda pixels: _scaled(pixels, 0.25), 75),
}


def twins(folders: list[Path]) -> None:
    found = (file for folder in folders for file in folder.rglob("*"))
    files = sorted(file for file in found if file.suffix.lower() in IMAGE_SUFFIXES)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MMRSDET_CACHE"] = scratch
        for state in ("first", "cached"):
            start = time.process_time()
            pictures = list(filter(None, identify(files)))
            each = (time.process_time() - start) / len(files)
            print(f"{len(files):,} images, {state}: {each * 1000:.2f} ms of CPU each")
        print(f"{np.mean([len(p.as_text()) for p in pictures]):.0f} bytes each in a checkpoint")
        groups = twin_groups(pictures)
        alike = [group for group in groups if len({pictures[n].digest for n in group}) > 1]
        print(f"{len(groups) - len(alike)} groups with the same pixels, and these others:")
        for group in alike:
            print("  " + " = ".join(files[n].name for n in group))
        for title, (change, quality) in COPIES.items():
            copies = [f"{scratch}/{n}.jpg" for n in range(len(files[::8]))]
            for file, copy in zip(files[::8], copies, strict=True):
                pixels = change(cv2.imread(str(file)))
                cv2.imwrite(copy, pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])
            known = find_twins(list(filter(None, identify(copies))), pictures)
            print(f"{title}: {len(known)} of {len(copies)} are known")


def scale(counts: list[int]) -> None:
    random, pictures, grey = np.random.default_rng(0), [], np.empty(0)
    for number in range(max(counts)):
        if number % 100 == 1:
            grey = np.rot90(grey + random.normal(0, 8, grey.shape))
        else:
            grey = random.normal(128, 20, (32, 32))
        pictures.append(Picture(str(number).encode(), sketch.draw(grey.astype(np.uint8))))
    for count in counts:
        start = time.process_time()
        groups = twin_groups(pictures[:count])
        spent = time.process_time() - start
        right = sum(group == [group[0], group[0] + 1] and not group[0] % 100 for group in groups)
        print(
            f"{count:>7,} pictures: {spent:.1f} s of CPU, {spent / count * 1e6:.0f} µs each; "
            f"{right} of {count // 100} twins found, {len(groups) - right} false"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    jobs = parser.add_subparsers(dest="job", required=True)
    jobs.add_parser("twins").add_argument("folders", nargs="+", type=Path)
    jobs.add_parser("scale").add_argument(
        "counts", nargs="*", type=int, default=[25_000, 50_000, 100_000]
    )
    arguments = parser.parse_args()
    twins(arguments.folders) if arguments.job == "twins" else scale(arguments.counts)


if __name__ == "__main__":
    main()
