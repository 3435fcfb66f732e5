"""Many scenes to one output: shared among processes, resumable, and tolerant of bad files."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, atomic_path
from mmrsdet.progress import progress_bar
from mmrsdet.scenes.coco_results import CocoWriter
from mmrsdet.scenes.detector import TileDetector
from mmrsdet.scenes.journal import Journal, load_record, save_record
from mmrsdet.scenes.layers import LAYER_WRITERS
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.scenes.scene import DEFAULT_MIN_SCORE, SceneDetections, detect_scene, tiling_for
from mmrsdet.scenes.sources import find_scenes, sidecars, source_files

COCO_SUFFIX = ".json"
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")
# UnicodeError: GDAL takes only names and metadata that are valid UTF-8.
SCENE_ERRORS = (InputError, OSError, UnicodeError, RasterioError, CPLE_BaseError)


@dataclass(frozen=True)
class Ranks:
    """The processes that share a batch. They must all see the same files."""

    rank: int = 0
    count: int = 1
    # Waits for all of them, and returns what each one passed.
    gather: Callable[[Any], list[Any]] = lambda value: [value]


@dataclass(frozen=True)
class Report:
    # Empty except on rank 0.
    scenes: list[SceneDetections]
    # The reason for each scene that is missing from the output.
    failures: dict[Path, str]
    # How many scenes an earlier attempt had finished.
    resumed: int


class Batch:
    """Making one checks the inputs and outputs, which is quick; `run` then needs the model."""

    def __init__(
        self,
        inputs: StrPath | Iterable[StrPath],
        out: StrPath,
        options: SceneOptions | None = None,
        *,
        min_score: float | None = None,
        preview: StrPath | None = None,
        truth: StrPath | None = None,
        overwrite: bool = False,
    ) -> None:
        self.out, self.options, self.truth = Path(out), options or SceneOptions(), truth
        self.suffix = self.out.suffix.lower()
        if self.suffix not in (*LAYER_WRITERS, COCO_SUFFIX):
            raise InputError(
                f"{out} must end in {', '.join(LAYER_WRITERS)} or .json (COCO results)"
            )
        if truth is not None and self.suffix != COCO_SUFFIX:
            raise InputError("--truth gives the ids for COCO results, so --out must end in .json")
        if min_score is None:
            # Average precision counts weak detections; on a map they are clutter.
            min_score = 0 if self.suffix == COCO_SUFFIX else DEFAULT_MIN_SCORE
        if not 0 <= min_score <= 1:
            raise InputError(f"--min-score must be from 0 to 1, not {min_score}")
        self.min_score = min_score
        self.journal = Journal(self.out, overwrite)
        own_files = [self.journal.folder, *([Path(preview)] if preview else [])]
        inputs = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        self.scenes = find_scenes(inputs, leave_out=own_files)
        self.previews = _preview_paths(self.scenes, Path(preview)) if preview else {}
        given = {Path(path).resolve() for path in [*self.scenes, *([truth] if truth else [])]}
        for output in (self.out, *self.previews.values()):
            if output.resolve() in given:
                raise InputError(f"{output} is an input too; choose another name for the output")
            self.journal.check_free(output)

    def run(
        self, detector: TileDetector, ranks: Ranks | None = None, progress: bool = False
    ) -> Report:
        ranks = ranks or Ranks()
        tiling = tiling_for(detector, self.options)
        write = LAYER_WRITERS.get(self.suffix) or CocoWriter(self.scenes, detector, self.truth)
        settings = (detector.fingerprint, detector.scale, tiling, self.options, self.min_score)
        self.journal.folder.mkdir(parents=True, exist_ok=True)
        # Everyone follows rank 0's list, made before anyone has added a record.
        records, pending, failures = ranks.gather(self._survey(settings))[0]
        own = self._detect(pending[ranks.rank :: ranks.count], records, detector, ranks, progress)
        for others in ranks.gather(own):
            failures.update(others)
        failures = {scene: failures[scene] for scene in self.scenes if scene in failures}
        done = {scene: record for scene, record in records.items() if scene not in failures}
        scenes = []
        if ranks.rank == 0:
            scenes = [load_record(record, path, detector.classes) for path, record in done.items()]
            if scenes:
                self._publish(self.out, lambda partial: write(partial, scenes))
            for scene in done.keys() & self.previews.keys():
                staged = self._staged_preview(scene, done[scene])
                self._publish(self.previews[scene], lambda to, s=staged: shutil.copyfile(s, to))
            if not failures or not any(self.journal.folder.iterdir()):
                self.journal.remove()
        return Report(scenes, failures, resumed=len(records) - len(pending))

    def _survey(self, settings: object) -> tuple[dict[Path, Path], list[Path], dict[Path, str]]:
        """Each scene's record, the scenes to do (largest first, to share evenly), and failures."""
        records, sizes, failures = {}, {}, {}
        for scene in self.scenes:
            try:
                files = source_files(scene, self.options.allow_remote) + sidecars(scene)
                record = records[scene] = self.journal.record_for(settings, files)
                staged = self._staged_preview(scene, record) if self.previews else record
                if not (record.exists() and staged.exists()):
                    sizes[scene] = sum(file.stat().st_size for file in files)
            except SCENE_ERRORS as error:
                failures[scene] = _reason(error)
        return records, sorted(sizes, key=lambda scene: -sizes[scene]), failures

    def _detect(
        self,
        scenes: list[Path],
        records: dict[Path, Path],
        detector: TileDetector,
        ranks: Ranks,
        progress: bool,
    ) -> dict[Path, str]:
        failures = {}
        with progress_bar(total=0, disable=not progress, unit="tile", position=ranks.rank) as bar:

            def on_progress(planned: int, done: int) -> None:
                bar.total += planned
                bar.update(done)

            for number, scene in enumerate(scenes, 1):
                bar.set_description(f"{scene.name} ({number}/{len(scenes)})", refresh=False)
                preview = self._staged_preview(scene, records[scene]) if self.previews else None
                try:
                    found = detect_scene(
                        scene, detector, self.options, self.min_score, preview, on_progress
                    )
                except SCENE_ERRORS as error:
                    failures[scene] = _reason(error)
                    bar.total = bar.n
                else:
                    save_record(records[scene], found)
        return failures

    def _staged_preview(self, scene: Path, record: Path) -> Path:
        return record.with_suffix(self.previews[scene].suffix)

    def _publish(self, output: Path, write: Callable[..., object]) -> None:
        with atomic_path(output) as partial:
            write(partial)
            # Again, as hours may have passed.
            self.journal.check_free(output)
            self.journal.note_written(output, partial)


def _preview_paths(scenes: Sequence[Path], preview: Path) -> dict[Path, Path]:
    if preview.suffix.lower() in PICTURE_SUFFIXES:
        if len(scenes) > 1:
            raise InputError(f"there are {len(scenes)} scenes, so --preview must name a folder")
        return {scenes[0]: preview}
    if preview.is_file():
        raise InputError(f"--preview must name a folder, a .jpg or a .png, not {preview}")
    paths, used = {}, Counter[str]()
    for scene in scenes:
        # Many file systems ignore case.
        used[scene.stem.lower()] += 1
        count = used[scene.stem.lower()]
        paths[scene] = preview / f"{scene.stem}.preview{count if count > 1 else ''}.jpg"
    return paths


def _reason(error: BaseException) -> str:
    # rasterio's own message only points to GDAL's, which it chains.
    while isinstance(error, RasterioError) and error.__cause__:
        error = error.__cause__
    return str(error)
