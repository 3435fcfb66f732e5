"""The finished scenes of a batch, kept beside its output until all of them are done."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.crs import CRS

from mmrsdet.annotations.arrays import Detections
from mmrsdet.errors import InputError
from mmrsdet.files import atomic_path
from mmrsdet.geometry import Oriented, Quadrilaterals, Upright
from mmrsdet.scenes.scene import SceneDetections

# Part of every record's name: a release that stores something else does those scenes again.
FORMAT_VERSION = 2


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def file_state(path: Path) -> tuple[int, int]:
    """Changes when the file does, without reading it."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


class Journal:
    """A record is named after all that it depends on, so a stale one is never found."""

    def __init__(self, out: Path, overwrite: bool) -> None:
        self.folder = out.with_name(f"{out.name}.progress")
        self.overwrite = overwrite

    def record_for(self, settings: object, files: list[Path]) -> Path:
        name = fingerprint(FORMAT_VERSION, settings, [(file, file_state(file)) for file in files])
        return self.folder / f"scene-{name}.npz"

    def check_free(self, output: Path) -> None:
        """An earlier attempt's own output may be replaced, unless it was edited since."""
        if output.is_dir():
            raise InputError(f"{output} is a folder; name a file")
        if output.exists() and not self.overwrite and not self._receipt(output, output).exists():
            raise InputError(f"{output} exists; choose another name, or pass --overwrite")

    def note_written(self, output: Path, partial: Path) -> None:
        """Called before `partial` becomes `output`, so that no interruption comes between."""
        self._receipt(output, partial).touch()

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _receipt(self, output: Path, content: Path) -> Path:
        return self.folder / f"written-{fingerprint(output.resolve(), file_state(content))}"


def save_record(record: Path, scene: SceneDetections) -> None:
    found, shapes = scene.detections, scene.detections.shapes
    arrays: dict[str, Any] = dict(kind=type(shapes).__name__, boxes=shapes.numbers)
    arrays.update(scores=found.score, labels=found.label, outlines=scene.outlines)
    if scene.crs is not None:
        arrays["crs"] = scene.crs.to_wkt(version="WKT2_2019")
    if scene.outlines_wgs84 is not None:
        arrays["outlines_wgs84"] = scene.outlines_wgs84
    with atomic_path(record) as partial:
        np.savez(partial, **arrays)


def load_record(record: Path, source: Path, classes: Sequence[str]) -> SceneDetections:
    kinds: dict[str, Any] = {kind.__name__: kind for kind in (Upright, Oriented, Quadrilaterals)}
    with np.load(record) as arrays:
        shapes = kinds[arrays["kind"].item()](arrays["boxes"])
        return SceneDetections(
            source=str(source),
            classes=classes,
            detections=Detections.of(shapes, arrays["scores"], arrays["labels"]),
            outlines=arrays["outlines"],
            crs=CRS.from_wkt(arrays["crs"].item()) if "crs" in arrays else None,
            outlines_wgs84=arrays.get("outlines_wgs84"),
        )
