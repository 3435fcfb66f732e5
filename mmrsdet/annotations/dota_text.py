"""DOTA's text files: a label file an image, and a Task1 file of results a class."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path, PureWindowsPath

import numpy as np

from mmrsdet.annotations.arrays import Detections, Truth, shape_columns
from mmrsdet.annotations.coco_entries import Columns, IdColumn, Result
from mmrsdet.annotations.folders import numbered_lines, start_of
from mmrsdet.annotations.names import Classes
from mmrsdet.annotations.outlines import untangled
from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, atomic_path, read_limited, refuse_larger
from mmrsdet.geometry import Quadrilaterals
from mmrsdet.geometry.shapes import Floats

CLASSES = (
    *("plane", "baseball-diamond", "bridge", "ground-track-field", "small-vehicle"),
    *("large-vehicle", "ship", "tennis-court", "basketball-court", "storage-tank"),
    *("soccer-ball-field", "roundabout", "harbor", "swimming-pool", "helicopter"),
    *("container-crane", "airport", "helipad"),
)
# Each version has the first so many.
CLASS_COUNTS = {"1.0": 15, "1.5": 16, "2.0": 18}
# Of a label file, and of all results together: some 3 million detections.
MAX_MIB = 256
_LABEL = re.compile(rb"(?:^|\r)[ \t]*(?:[-.\d]+[ \t]+){8}[^-.\d\s]", re.MULTILINE)
_TASK1 = re.compile(r"Task1_(.+)\.txt", re.IGNORECASE)
# Lists the images that the model has seen, for which Task1 files have no place.
_MARKS = "fitted_on.txt"


def is_dota(path: StrPath) -> bool:
    return Path(path).is_dir() or Path(path).suffix.lower() == ".zip"


def is_label_file(file: Path) -> bool:
    return bool(_LABEL.search(start_of(file)))


def holds_labels(folder: StrPath) -> bool:
    """Whether the folder is DOTA's `labelTxt`, or holds it."""
    files = islice(Path(folder).glob("*.txt"), 50)
    return Path(folder, "labelTxt").is_dir() or any(map(is_label_file, files))


def files_in(path: StrPath) -> list[Path]:
    """The file itself, or all that may be read from the folder."""
    return sorted(Path(path).rglob("*.txt")) if Path(path).is_dir() else [Path(path)]


def image_names(truth: Truth) -> list[str]:
    """What a Task1 file calls each image."""
    pairs = zip(truth.image_files, truth.image_ids, strict=True)
    return [PureWindowsPath(file).stem or str(id_) for file, id_ in pairs]


def read_objects(
    file: Path, classes: Classes | None = None
) -> tuple[Floats, list[str], list[bool]]:
    """A label file's corners, classes, and which objects are difficult."""
    text = read_limited(file, MAX_MIB)
    lines = [(n, line.split()) for n, line in numbered_lines(text, file) if not _is_header(line)]
    expected = "eight coordinates, a class, and perhaps a difficulty"
    for number, fields in lines:
        if len(fields) not in (9, 10) or (not fields[-1].isdigit() and len(fields) == 10):
            raise InputError(f"{file}, line {number}: expected {expected}")
        if classes and classes.names and fields[8] not in classes:
            raise InputError(f"{file}, line {number}: {classes.unknown(fields[8])}")
    return (
        _numbers([(n, fields[:8]) for n, fields in lines], 8, file, expected),
        [fields[8] for _, fields in lines],
        [bool("".join(fields[9:]).strip("0")) for _, fields in lines],
    )


def read_labels(folder: StrPath) -> Truth:
    """Quadrilaterals stay as written. `folder` holds the label files, or a `labelTxt` with them."""
    folder = Path(folder, "labelTxt") if Path(folder, "labelTxt").is_dir() else Path(folder)
    files = sorted(file for file in folder.glob("*.txt") if not file.name.startswith("."))
    if not files:
        raise InputError(f"{folder} holds no DOTA label files; give their folder, or COCO JSON")
    corners, by_file, flags = zip(*map(read_objects, files), strict=True)
    names, difficult = list(chain(*by_file)), list(chain(*flags))
    shapes, classes = untangled(np.concatenate(corners)), classes_for(names)
    return Truth(
        image=np.repeat(np.arange(len(files), dtype=np.int32), list(map(len, corners))),
        label=np.array([classes[name] for name in names], np.int32),
        **shape_columns(shapes),
        area=shapes.area,
        crowd=np.zeros(len(shapes), bool),
        ignore=np.array(difficult, bool),
        classes=classes.names,
        category_ids=list(range(1, len(classes.names) + 1)),
        image_ids=[file.stem for file in files],
        image_files=[f"{file.stem}.png" for file in files],
        image_sizes=np.zeros((len(files), 2), np.int32),
    )


def read_task1(source: StrPath) -> Columns:
    """From a folder of `Task1_CLASS.txt` files, or a zip file of them."""
    images: list[str] = []
    tables, names, marks = [], [], set()
    for name, text in _task1_files(Path(source)):
        file = Path(source, name)
        if name == _MARKS:
            marks = {line for _, line in numbered_lines(text, file)}
        elif match := _TASK1.fullmatch(name):
            lines = [(n, line.rsplit(maxsplit=9)) for n, line in numbered_lines(text, file)]
            expected = "an image's name, a score and eight coordinates"
            tables.append(_numbers([(n, fields[1:]) for n, fields in lines], 9, file, expected))
            images += [fields[0] for _, fields in lines]
            names.append(match[1])
    if not names:
        raise InputError(f"{source} holds no Task1_CLASS.txt files; give those, or COCO JSON")
    table = np.concatenate(tables)
    filled = [(name, len(rows)) for name, rows in zip(names, tables, strict=True) if len(rows)]
    classes, shapes = classes_for(names), Quadrilaterals(table[:, 1:])
    codes: dict[str, int] = {}
    image_codes = np.array([codes.setdefault(image, len(codes)) for image in images], np.int32)
    marked = {image: row for row, image in enumerate(images) if image in marks}
    return Columns(
        where=f"{source}: detection",
        images=IdColumn(list(codes), image_codes),
        categories=IdColumn(
            [classes[name] + 1 for name, _ in filled],
            np.repeat(np.arange(len(filled)), np.array([count for _, count in filled], int)),
            dict(enumerate(name for name, _ in filled)),
        ),
        value=table[:, 0],
        marked={row: Result(image, 0, (0, 0, 0, 0), 0, "") for image, row in marked.items()},
        images_by_name=True,
        **shape_columns(shapes),
    )


def write_task1(path: StrPath, detections: Detections, truth: Truth) -> None:
    """A zip file for DOTA's server, with a file for each class, even if it is empty."""
    images = image_names(truth)
    files = ["Task1_" + re.sub(r"[\s/\\]", "-", name) + ".txt" for name in truth.classes]
    if len(set(images)) < len(images):
        raise InputError(f"{path}: Task1 files go by file name, and two images share one")
    texts: dict[str, list[str]] = {file: [] for file in files}
    table = np.column_stack([detections.score, detections.shapes.outlines.reshape(-1, 8)])
    columns = (each.tolist() for each in (detections.image, detections.label, table))
    for image, label, row in zip(*columns, strict=True):
        texts[files[label]].append(f"{images[image]} {' '.join(map(repr, row))}\n")
    if detections.fitted_on:
        texts[_MARKS] = [f"{images[image]}\n" for image in detections.fitted_on]
    with atomic_path(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as zip_:
        for file, lines in texts.items():
            # Digits shrink little further for the time that higher levels take.
            zip_.writestr(file, "".join(lines), compresslevel=1)


def _task1_files(source: Path) -> Iterator[tuple[str, bytes]]:
    def wanted(name: str) -> bool:
        return name == _MARKS or bool(_TASK1.fullmatch(name))

    remedy = "leave out the weakest detections"
    if source.is_dir():
        files = sorted(file for file in source.iterdir() if wanted(file.name))
        refuse_larger(source, sum(file.stat().st_size for file in files), MAX_MIB, remedy)
        yield from ((file.name, file.read_bytes()) for file in files)
        return
    try:
        with zipfile.ZipFile(source) as archive:
            members = [each for each in archive.infolist() if wanted(Path(each.filename).name)]
            refuse_larger(source, sum(each.file_size for each in members), MAX_MIB, remedy)
            names = [Path(each.filename).name for each in members]
            if len(set(names)) < len(names):
                raise InputError(f"{source} holds several sets of Task1 files; keep one")
            texts = list(map(archive.read, members))
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError) as error:
        raise InputError(
            f"{source} cannot be read as a zip file ({error}); make it again"
        ) from None
    yield from sorted(zip(names, texts, strict=True))


def classes_for(names: Iterable[str]) -> Classes:
    """Those of the first version of DOTA that has them all, or else the names in order."""
    found = sorted(set(names))
    for count in CLASS_COUNTS.values():
        if (known := Classes(CLASSES[:count])).accept(found):
            return known
    return Classes.found(found)


def _is_header(line: str) -> bool:
    return line.lower().startswith(("imagesource", "gsd", "acquisition"))


def _numbers(lines: list[tuple[int, list[str]]], count: int, file: Path, expected: str) -> Floats:
    table = np.empty((len(lines), count))
    for row, (_, fields) in enumerate(lines):
        try:
            table[row] = list(map(float, fields)) if len(fields) == count else np.nan
        except ValueError:
            table[row] = np.nan
    if len(bad := np.flatnonzero(~(abs(table) < 1e100).all(axis=1))):
        raise InputError(f"{file}, line {lines[bad[0]][0]}: expected {expected}")
    return table
