"""Detections as COCO results, with ids that match a truth file's."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import msgspec

from mmrsdet.annotations.arrays import Id
from mmrsdet.annotations.coco import read_truth
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath
from mmrsdet.scenes.detector import TileDetector
from mmrsdet.scenes.scene import SceneDetections


class CocoWriter:
    """Settles the ids when it is made, so that a mismatch shows before any detection runs."""

    def __init__(self, scenes: list[Path], detector: TileDetector, truth: StrPath | None) -> None:
        classes = detector.classes
        # Scoring refuses results that carry this mark.
        self.marks = {
            str(scene): {"fitted_on": scene.name}
            for scene in scenes
            if scene.name in detector.fit_files
        }
        self.category_ids: list[Id]
        if truth is None:
            image_ids, self.category_ids = _ids_from_names(scenes), list(range(1, len(classes) + 1))
        else:
            image_ids, self.category_ids = _ids_from_truth(scenes, classes, truth)
        self.image_ids = dict(zip(map(str, scenes), image_ids, strict=True))

    def __call__(self, path: Path, scenes: Sequence[SceneDetections]) -> None:
        results = [
            {
                "image_id": self.image_ids[scene.source],
                "category_id": self.category_ids[label],
                "bbox": [x1, y1, x2 - x1, y2 - y1],
                "score": score,
                "class": scene.classes[label],
                "source": scene.source,
                **self.marks.get(scene.source, {}),
            }
            for scene in scenes
            for (x1, y1, x2, y2), score, label in zip(
                *(column.tolist() for column in scene.found), strict=True
            )
        ]
        path.write_bytes(msgspec.json.encode(results))


def _ids_from_names(scenes: list[Path]) -> Sequence[Id]:
    """The number that names each file, as in NWPU and DIOR; else its stem; else its path."""
    stems = [scene.stem for scene in scenes]
    numbers = [int(stem) for stem in stems if stem.isdecimal()]
    if len(set(numbers)) == len(scenes):
        return numbers
    return stems if len(set(stems)) == len(scenes) else list(map(str, scenes))


def _ids_from_truth(
    scenes: list[Path], classes: Sequence[str], truth_file: StrPath
) -> tuple[list[Id], list[Id]]:
    truth = read_truth(truth_file)
    if missing := [name for name in classes if name not in truth.classes]:
        raise InputError(
            f"{truth_file} lacks the class {missing[0]!r}; it has {', '.join(truth.classes)}"
        )
    by_name = defaultdict(list)
    for id_, file in zip(truth.image_ids, truth.image_files, strict=True):
        # Windows paths take either separator.
        by_name[PureWindowsPath(file).name].append(id_)
    given = Counter(scene.name for scene in scenes)
    for name, count in given.items():
        if count > 1 or len(by_name[name]) != 1:
            raise InputError(
                f"{count} of the scenes and {len(by_name[name])} images of {truth_file} are named "
                f"{name}; --truth needs one of each"
            )
    return (
        [by_name[scene.name][0] for scene in scenes],
        [truth.category_ids[truth.classes.index(name)] for name in classes],
    )
