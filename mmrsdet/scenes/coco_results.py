"""Detections as COCO results, with ids that match a truth file's, or as DOTA's Task1 files."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from mmrsdet.annotations.arrays import Detections, Id, Truth
from mmrsdet.annotations.coco import catalogue, encode_results, read_truth
from mmrsdet.annotations.dota_text import write_task1
from mmrsdet.annotations.matching_classes import labels_in
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.scenes.detector import TileDetector
from mmrsdet.scenes.scene import SceneDetections


class CocoWriter:
    """Settles the ids when it is made, so that a mismatch shows before any detection runs."""

    def __init__(self, scenes: list[Path], detector: TileDetector, truth: StrPath | None) -> None:
        classes = detector.classes
        category_ids: Sequence[Id]
        self.seen, self.boxes = detector.seen, None
        if truth is None:
            image_ids, category_ids = _ids_from_names(scenes), range(1, len(classes) + 1)
        else:
            known = read_truth(truth)
            labels = labels_in(known, classes, str(truth)).tolist()
            category_ids = [known.category_ids[label] for label in labels]
            rows = _rows_in(known, scenes, truth)
            image_ids = [known.image_ids[row] for row in rows]
            # A checkpoint of version 1 knows its training images by their names and boxes.
            order = np.argsort(known.image, kind="stable")
            starts = np.searchsorted(known.image[order], np.arange(1, len(known.image_ids)))
            by_image = np.split(known.corners[order], starts)
            self.boxes = [by_image[row].tolist() for row in rows]
        self.ids = replace(
            catalogue([], []),
            image_ids=list(image_ids),
            category_ids=list(category_ids),
            classes=list(classes),
        )
        self.sources = list(map(str, scenes))

    def __call__(self, path: Path, scenes: Sequence[SceneDetections]) -> None:
        path.write_bytes(encode_results(self._joined(scenes), self.ids))

    def _joined(self, scenes: Sequence[SceneDetections]) -> Detections:
        numbers = {source: number for number, source in enumerate(self.sources)}
        images = np.repeat([numbers[s.source] for s in scenes], [len(s.detections) for s in scenes])
        found = Detections.join([scene.detections for scene in scenes])
        # Scoring refuses results that carry this mark.
        seen = np.flatnonzero(self.seen.among(self.sources, self.boxes)).tolist()
        marks = {number: Path(self.sources[number]).name for number in seen}
        sources = dict(enumerate(self.sources))
        return replace(found, image=images.astype(np.int32), fitted_on=marks, sources=sources)


class Task1Writer(CocoWriter):
    def __init__(self, scenes: list[Path], detector: TileDetector) -> None:
        name, count = Counter(scene.stem for scene in scenes).most_common(1)[0]
        if count > 1:
            raise InputError(
                f"{count} scenes are named {name}, and Task1 files go by name; rename them"
            )
        super().__init__(scenes, detector, None)

    def __call__(self, path: Path, scenes: Sequence[SceneDetections]) -> None:
        write_task1(path, self._joined(scenes), replace(self.ids, image_files=self.sources))


def _ids_from_names(scenes: list[Path]) -> Sequence[Id]:
    """The number that names each file, as in NWPU and DIOR; else its stem; else its path."""
    stems = [scene.stem for scene in scenes]
    numbers = [int(stem) for stem in stems if stem.isdecimal()]
    if len(set(numbers)) == len(scenes):
        return numbers
    return stems if len(set(stems)) == len(scenes) else list(map(str, scenes))


def _rows_in(truth: Truth, scenes: list[Path], truth_file: StrPath) -> list[int]:
    """Which of the truth's images each scene is."""
    by_name = defaultdict(list)
    for row, file in enumerate(truth.image_files):
        # Windows paths take either separator.
        by_name[PureWindowsPath(file).name].append(row)
    given = Counter(scene.name for scene in scenes)
    for name, count in given.items():
        if count > 1 or len(by_name[name]) != 1:
            raise InputError(
                f"{count} of the scenes and {len(by_name[name])} images of {truth_file} are named "
                f"{name}; --truth needs one of each"
            )
    return [by_name[scene.name][0] for scene in scenes]
