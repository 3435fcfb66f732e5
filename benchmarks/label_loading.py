"""Time building a dataset of all DIOR labels: DIORDataset against mmdet's XMLDataset.

    python benchmarks/label_loading.py DIOR_ROOT

Neither keeps anything between runs; the operating system's file cache is warm for both.
DIORDataset also opens every image for its real size, which XMLDataset does not. So that a
partial copy does not spare it that work, links to the images present stand in for missing ones.
"""

import argparse
import gc
import logging
import statistics
import tempfile
import time
from itertools import cycle
from pathlib import Path

from mmengine.logging import MMLogger

import mmrsdet.plugin  # noqa: F401
from mmrsdet.annotations import names
from mmrsdet.annotations.dior import DIOR
from mmrsdet.datasets.dior import DIORDataset


def lay_out(source: DIOR, folder: Path) -> None:
    """A flat mirror, which both loaders read, with an image for every label file."""
    (folder / "Annotations").symlink_to(
        Path(next(iter(source.label_files.values()))).resolve().parent
    )
    (folder / "JPEGImages").mkdir()
    for name, spare in zip(source.label_files, cycle(source.image_files.values())):
        image = Path(source.image_files.get(name, spare)).resolve()
        (folder / "JPEGImages" / f"{name}.jpg").symlink_to(image)
    (folder / "all.txt").write_text("\n".join(source.label_files))


def main() -> None:
    from mmdet.datasets import XMLDataset

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("root")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    MMLogger.get_instance("benchmark").setLevel(logging.ERROR)
    source = DIOR(arguments.root)
    # XMLDataset drops every name that is not spelt as in the files.
    spellings = sorted({c for name in source.label_files for c in source.labels(name).classes})
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(source, Path(scratch))
        print(f"{len(source.image_files):,} real images, {len(source.label_files):,} label files")
        del source
        loaders = {
            "XMLDataset": lambda: XMLDataset(
                data_root=scratch,
                ann_file="all.txt",
                data_prefix={"sub_data_root": ""},
                metainfo={"classes": spellings},
            ),
            "DIORDataset": lambda: DIORDataset(scratch, "all"),
        }
        times: dict[str, list[tuple[float, float]]] = {name: [] for name in loaders}
        boxes = {}
        for _ in range(arguments.repeats):
            for name, load in loaders.items():
                names.plain.cache_clear()
                gc.collect()
                start = time.process_time()
                dataset = load()
                loaded = time.process_time()
                samples = map(dataset.get_data_info, range(len(dataset)))
                boxes[name] = sum(len(sample["instances"]) for sample in samples)
                times[name].append((loaded - start, time.process_time() - loaded))
                del dataset
    medians = {
        name: [statistics.median(t) for t in zip(*runs, strict=True)]
        for name, runs in times.items()
    }
    for name, (load_time, visit_time) in medians.items():
        print(
            f"{name:12} load {load_time:.2f} s, visit every sample {visit_time:.2f} s, "
            f"{boxes[name]:,} boxes"
        )
    print(f"loads {medians['XMLDataset'][0] / medians['DIORDataset'][0]:.2f} times as fast")


if __name__ == "__main__":
    main()
