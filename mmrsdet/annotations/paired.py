"""Formats with no fixed layout: each label file lies beside its image, or in a matching folder."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

from mmrsdet.annotations.folders import all_files, images_among, refuse_unlike_namesakes
from mmrsdet.annotations.names import plain
from mmrsdet.annotations.per_image import PerImageSource
from mmrsdet.annotations.source import Partition
from mmrsdet.annotations.splits import split_lists
from mmrsdet.errors import InputError

# Folders that tell labels from images, and say nothing else.
_SORTING_FOLDER = re.compile(
    "(jpeg|png)?(images?|imgs?)|(yolo)?(labels?|annotations?|jsons?|txts?)|labeltxt|annfiles"
)
# Where training tools put their predictions, in the same formats.
_OUTPUT_FOLDERS = {"runs", "work_dirs"}


class PairedSource(PerImageSource):
    """An image goes by its file's stem. Where stems repeat, each goes by its path."""

    def listing(self) -> list[Path]:
        depth = len(self.root.parts)
        return [f for f in all_files(self.root) if _OUTPUT_FOLDERS.isdisjoint(f.parts[depth:-1])]

    def pair(self, files: list[Path], in_dataset: Callable[[Path], bool] = bool) -> None:
        """Fill `label_files` and `image_files`. `in_dataset` may leave images out."""
        image_at = _by_place(images_among(files))
        labels = [f for f in files if f.suffix.lower() == self.SUFFIX]
        labels = [f for f in labels if _place(f) in image_at or self.is_label(f)]
        if not labels:
            raise InputError(
                f"found no {type(self).__name__} labels in {self.root}; give the folder that holds "
                f"the images and a {self.SUFFIX} file for each"
            )
        pairs = {file: image_at.pop(place, None) for place, file in _by_place(labels).items()}
        spare = defaultdict(list)
        for image in image_at.values():
            spare[image.stem].append(image)
        lone = Counter(file.stem for file, image in pairs.items() if image is None)
        for file in [file for file, image in pairs.items() if image is None]:
            stem = file.stem if file.stem in spare else self.image_named_in(file)
            if len(spare.get(stem, ())) == 1 and lone[file.stem] == 1:
                pairs[file] = spare.pop(stem)[0]

        folders = {image.parent for image in pairs.values() if image}
        places = {_place(image)[0] for image in pairs.values() if image and in_dataset(image)}
        rows: list[tuple[Path | None, Path | None]] = [
            (file, image)
            for file, image in pairs.items()
            if (in_dataset(image) if image else in_dataset(file) or _place(file)[0] in places)
        ]
        unlabelled = (image for images in spare.values() for image in images)
        rows += [(None, image) for image in unlabelled if image.parent in folders]
        self._name(rows)

    def is_label(self, file: Path) -> bool:
        """For a file that lies in no image's place."""
        return self.claims(file)

    def image_named_in(self, file: Path) -> str:
        """The stem of a label file's image, where the format records it."""
        return file.stem

    def expected_image(self, name: str) -> str:
        return os.path.splitext(self.label_files[name])[0] + ".jpg"

    def own_partition(self) -> Partition | None:
        """By train.txt, val.txt and test.txt, or else by folders."""
        if len(lists := split_lists(self.folder)) > 1:
            return Partition(self.parts_listed_in(lists))
        return self.partition_by_folders()

    def _name(self, rows: list[tuple[Path | None, Path | None]]) -> None:
        paths = [image or file or Path() for file, image in rows]
        names = [path.stem for path in paths]
        if len(set(names)) < len(names):
            names = [self.relative(path) for path in paths]
        for name, (file, image) in zip(names, rows, strict=True):
            if file:
                self.label_files[name] = str(file)
            if image:
                self.image_files[name] = str(image)
        folders = {path.parent for row in rows for path in row if path}
        self.folder = Path(os.path.commonpath(folders or [self.root]))
        # The lists of a split may lie above the only folder of images.
        if self.folder != self.root and {"train", "trainval"} & {*split_lists(self.folder.parent)}:
            self.folder = self.folder.parent


def _place(file: Path) -> tuple[tuple[str, ...], str]:
    """The same for images/train/a.jpg, labels/train/a.txt and train/labels/a.txt."""
    return _telling_parts(file.parent), file.stem


@lru_cache(maxsize=4096)
def _telling_parts(folder: Path) -> tuple[str, ...]:
    return tuple(part for part in folder.parts if not _SORTING_FOLDER.fullmatch(plain(part)))


def _by_place(files: Iterable[Path]) -> dict[tuple[tuple[str, ...], str], Path]:
    places: dict[tuple[tuple[str, ...], str], Path] = {}
    for file in files:
        if (first := places.setdefault(_place(file), file)) is not file:
            refuse_unlike_namesakes(first, file)
    return places
