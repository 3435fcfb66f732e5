"""Many scenes to one output: shared among processes, resumable, and tolerant of bad files."""

import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from mmrsdet.errors import InputError
from mmrsdet.files import StrPath, atomic_path, refuse_overwriting
from mmrsdet.imagery.raster import READ_ERRORS, files_of, reason_for
from mmrsdet.imagery.sources import sidecars, source_files
from mmrsdet.progress import progress_bar
from mmrsdet.scenes.coco_results import CocoWriter, Task1Writer
from mmrsdet.scenes.counts import count_by_class, count_by_polygon
from mmrsdet.scenes.detector import TileDetector
from mmrsdet.scenes.journal import Journal, file_state, load_record, save_record
from mmrsdet.scenes.layers import LAYER_WRITERS, as_geodataframe
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.scenes.preview import is_preview, preview_paths
from mmrsdet.scenes.scene import SceneDetections, detect_scene, tiling_for
from mmrsdet.scenes.sources import find_scenes
from mmrsdet.scenes.within import Areas

COCO_SUFFIX, TASK1_SUFFIX = ".json", ".zip"


@dataclass(frozen=True)
class Ranks:
    """The processes that share a batch. They must all see the same files."""

    rank: int = 0
    count: int = 1
    # Waits for all of them, and returns what each one passed.
    gather: Callable[[Any], list[Any]] = lambda value: [value]


@dataclass(frozen=True)
class Report:
    """What `detect` found, and which scenes it could not read."""

    #: The objects of each scene that was read. Under `torchrun`, only rank 0 has them.
    scenes: list[SceneDetections]
    #: The reason for each scene that is missing from the output.
    failures: dict[Path, str]
    #: How many scenes an earlier attempt had finished.
    resumed: int
    #: The number of objects of each class.
    counts: dict[str, int]
    #: With `within`, the name and the counts of each polygon that reaches into a scene.
    counts_within: list[tuple[str, dict[str, int]]]
    #: With `within`, the names of the polygons that lie on none of the scenes, so have no count.
    not_covered: list[str]

    def to_geodataframe(self) -> Any:
        """The features of all scenes, with the fields of a layer. It needs geopandas."""
        return as_geodataframe(self.scenes)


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
        within: StrPath | None = None,
    ) -> None:
        self.out, self.options, self.truth = Path(out), options or SceneOptions(), truth
        self.suffix = self.out.suffix.lower()
        if self.suffix not in (*LAYER_WRITERS, COCO_SUFFIX, TASK1_SUFFIX):
            raise InputError(
                f"{out} must end in {', '.join(LAYER_WRITERS)}, .json (COCO results) or .zip "
                "(DOTA's Task1 files)"
            )
        if truth is not None and self.suffix != COCO_SUFFIX:
            raise InputError("--truth gives the ids for COCO results, so --out must end in .json")
        if min_score is None and self.suffix not in LAYER_WRITERS:
            # Average precision counts weak detections; on a map they are clutter.
            min_score = 0
        if min_score is not None and not 0 <= min_score <= 1:
            raise InputError(f"--min-score must be from 0 to 1, not {min_score}")
        self.min_score = min_score
        self.areas = None if within is None else Areas(within)
        self.layer_files = self.areas.files if self.areas else []
        self.journal = Journal(self.out, overwrite)
        inputs = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        # Any other picture of the preview's name in a folder of scenes is a scene.
        own = [Path(preview)] if preview and (os.path.isdir(preview) or is_preview(preview)) else []
        self.scenes = find_scenes(inputs, leave_out=[self.journal.folder, *own])
        self.previews = preview_paths(self.scenes, Path(preview)) if preview else {}
        rasters = (file for s in self.scenes for file in files_of(s, self.options.allow_remote))
        self.protect(chain([truth], self.layer_files, rasters))
        for output in (self.out, *self.previews.values()):
            self.journal.check_free(output)

    def protect(self, inputs: Iterable[StrPath | None]) -> None:
        """Refuse to replace any of these files, or to remove it with the journal."""
        outputs = [self.out, *self.previews.values(), *self.journal.folder.rglob("*")]
        refuse_overwriting(outputs, inputs)

    def run(
        self, detector: TileDetector, ranks: Ranks | None = None, progress: bool = False
    ) -> Report:
        ranks = ranks or Ranks()
        self.protect(detector.files)
        tiling = tiling_for(detector, self.options)
        write = self._writer(detector)
        model = (detector.fingerprint, detector.scale, detector.image_kinds, detector.gsd)
        layer = [(file, file_state(file)) for file in self.layer_files]
        settings = (model, tiling, self.options, self.min_score, detector.min_scores, layer)
        self.journal.folder.mkdir(parents=True, exist_ok=True)
        # Everyone follows rank 0's list, made before anyone has added a record.
        records, pending, failures = ranks.gather(self._survey(settings))[0]
        own = self._detect(pending[ranks.rank :: ranks.count], records, detector, ranks, progress)
        for others in ranks.gather(own):
            failures.update(others)
        failures = {scene: failures[scene] for scene in self.scenes if scene in failures}
        done = {scene: record for scene, record in records.items() if scene not in failures}
        resumed = len(records) - len(pending)
        if ranks.rank:
            return Report([], failures, resumed, count_by_class([], detector.classes), [], [])

        scenes = [load_record(record, path, detector.classes) for path, record in done.items()]
        within, not_covered = list[Any](), list[str]()
        if self.areas is not None:
            within, not_covered = count_by_polygon(scenes, self.areas, self.options.allow_remote)
            if not (within or failures):
                self.journal.remove()
                raise InputError(
                    f"no polygon of {self.areas.path} lies on any of the scenes; check that it is "
                    "the right layer, and that it has its right CRS"
                )
        scenes = [self._with_notes(scene, detector) for scene in scenes]
        if scenes:
            self._publish(self.out, lambda partial: write(partial, scenes))
        for scene in done.keys() & self.previews.keys():
            staged = self._staged_preview(scene, done[scene])
            self._publish(self.previews[scene], lambda to, s=staged: shutil.copyfile(s, to))
        if not failures or not any(self.journal.folder.iterdir()):
            self.journal.remove()
        counts = count_by_class(scenes, detector.classes)
        return Report(scenes, failures, resumed, counts, within, not_covered)

    def _writer(self, detector: TileDetector) -> Callable[[Path, Sequence[SceneDetections]], None]:
        if self.suffix == TASK1_SUFFIX:
            return Task1Writer(self.scenes, detector)
        return LAYER_WRITERS.get(self.suffix) or CocoWriter(self.scenes, detector, self.truth)

    def _with_notes(self, scene: SceneDetections, detector: TileDetector) -> SceneDetections:
        notes = {}
        if self.areas is not None:
            boxes, polygons = self.areas.holding(scene.outlines, scene.crs)
            firsts = polygons[np.unique(boxes, return_index=True)[1]]
            notes["within"] = np.array(self.areas.names, object)[firsts]
        if detector.seen and len(scene.detections) and self.suffix in LAYER_WRITERS:
            # Scoring refuses features that carry this mark.
            seen = detector.seen.on_ground(scene.source, scene.detections.shapes.outlines)
            if seen.any():
                notes["fitted_on"] = np.array([None, Path(scene.source).name])[seen.astype(int)]
        return replace(scene, notes=notes)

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
            except READ_ERRORS as error:
                failures[scene] = reason_for(error)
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
        shown: dict[str, Any] = {"disable": not (progress and scenes), "position": ranks.rank}
        # The delay keeps it from showing before it has a scene's name and tiles.
        with progress_bar(total=0, unit="tile", delay=1e-3, **shown) as bar:

            def on_progress(planned: int, done: int) -> None:
                bar.total += planned
                bar.update(done)

            for number, scene in enumerate(scenes, 1):
                bar.set_description(f"{scene.name} ({number}/{len(scenes)})", refresh=False)
                preview = self._staged_preview(scene, records[scene]) if self.previews else None
                try:
                    found = detect_scene(
                        scene,
                        detector,
                        self.options,
                        self.min_score,
                        preview,
                        on_progress,
                        self.areas,
                    )
                except READ_ERRORS as error:
                    failures[scene] = reason_for(error)
                    bar.total = bar.n
                else:
                    save_record(records[scene], found)
            bar.delay = 0
        return failures

    def _staged_preview(self, scene: Path, record: Path) -> Path:
        return record.with_suffix(self.previews[scene].suffix)

    def _publish(self, output: Path, write: Callable[..., object]) -> None:
        with atomic_path(output) as partial:
            write(partial)
            # Again, as hours may have passed.
            self.journal.check_free(output)
            self.journal.note_written(output, partial)
