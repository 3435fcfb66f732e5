"""`mmrsdet detect` against SAHI on stock MMDetection: the same weights, scenes and tiles.

Run it where mmcv is compiled, so that both sides use one torch. Each side runs in a process of its
own and is timed from the file's name to its boxes, after loading the model and warming it up on a
small scene. Our time includes the reduced copies, the second looks and writing a GeoJSON layer.
SAHI looks at its grid of tiles alone, and writes nothing.

Both run in float32. Where the CPU has bfloat16, a last column gives our default.
"""

import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import scene_mosaics
from scene_mosaics import mosaics, write_scene

from mmrsdet.tables import Table

MIN_SCORE = 0.3
# With one view, these predict as ours do.
STAND_INS = {"IGIoULoss": "GIoULoss", "MultiViewRCNN": "TwoStageDetector"}


def timed(run: Callable[[Path], int], scenes: list[Path]) -> list[tuple[float, int]]:
    """Seconds and objects for each scene but the first, which warms up."""
    results = []
    for scene in scenes:
        start = time.perf_counter()
        count = run(scene)
        results.append((time.perf_counter() - start, count))
    return results[1:]


def time_mmrsdet(model_name: str, fp32: bool, scenes: list[Path]) -> tuple:
    """The times; what SAHI needs to do the same; and whether the CPU has bfloat16."""
    import torch

    from mmrsdet.engine.config import force_fp32
    from mmrsdet.engine.inference import load_detector
    from mmrsdet.engine.model_files import config_of, find_checkpoint
    from mmrsdet.engine.scene_detector import tile_detector
    from mmrsdet.models.fast.precision import has_bfloat16
    from mmrsdet.scenes.batch import Batch
    from mmrsdet.scenes.options import SceneOptions
    from mmrsdet.scenes.scene import tiling_for

    config = config_of(checkpoint := find_checkpoint(model_name))
    # Stock MMDetection takes one view.
    config.model.test_cfg.pop("views", None)
    if fp32:
        force_fp32(config)
    model = load_detector(config, checkpoint, "cpu")
    # SAHI does not resample a scene to the model's ground resolution, so neither do we.
    detector = replace(tile_detector(model), gsd=None)

    def run(scene: Path) -> int:
        batch = Batch(scene, scene.with_suffix(".geojson"), min_score=MIN_SCORE, overwrite=True)
        return len(batch.run(detector).scenes[0].detections)

    # SAHI cuts the file's own pixels, and the test pipeline then resizes each slice.
    tiling = tiling_for(detector, SceneOptions())
    width, height = tiling.tile
    slicing = dict(
        slice_width=round(width / detector.scale),
        slice_height=round(height / detector.scale),
        # SAHI rounds down.
        overlap_width_ratio=(tiling.overlap + 0.5) / width,
        overlap_height_ratio=(tiling.overlap + 0.5) / height,
    )
    write_stock_config(model.cfg, scenes[0].with_name("stock.py"))
    return timed(run, scenes), (checkpoint, slicing), has_bfloat16(torch.device("cpu"))


def write_stock_config(config: object, path: Path) -> None:
    """In MMDetection's own types. Losses and datasets play no part in inference."""
    from mmengine.config import Config

    from mmrsdet.engine.array_pipeline import array_pipeline
    from mmrsdet.engine.stock import stock_config
    from mmrsdet.settings.tree import sections

    stock = stock_config(config)
    for section in sections(stock.model):
        if section.get("type") in STAND_INS:
            section["type"] = STAND_INS[section["type"]]
    pipeline = [dict(type="LoadImageFromFile"), *array_pipeline(stock)[1:]]
    loader = dict(dataset=dict(type="CocoDataset", pipeline=pipeline))
    settings = dict(model=stock.model, train_dataloader=loader, test_dataloader=loader)
    settings |= dict(default_scope="mmdet", visualizer=dict(type="DetLocalVisualizer", name="v"))
    Config(settings).dump(path)


def time_sahi(checkpoint: str, slicing: dict, scenes: list[Path]) -> list[tuple[float, int]]:
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    # MMDetection lacks this backbone. It is timm's network as it is, with none of the fast path.
    import mmrsdet.models.timm_backbone  # noqa: F401

    model = AutoDetectionModel.from_pretrained(
        "mmdet",
        model_path=checkpoint,
        config_path=str(scenes[0].with_name("stock.py")),
        confidence_threshold=MIN_SCORE,
        device="cpu",
    )
    # timm gives channels-last maps, which mmcv's compiled RoIAlign misreads without a word.
    if neck := getattr(model.model.model, "neck", None):
        neck.register_forward_hook(lambda _, __, maps: tuple(each.contiguous() for each in maps))

    def run(scene: Path) -> int:
        result = get_sliced_prediction(
            str(scene), model, perform_standard_pred=False, verbose=0, **slicing
        )
        return len(result.object_prediction_list)

    return timed(run, scenes)


def alone(function: Callable, *arguments: object) -> object:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main() -> None:
    parser = scene_mosaics.parser(__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[1600, 3000])
    arguments = parser.parse_args()
    [mosaic] = mosaics(arguments.data_root, arguments.split, count=50, width=6000)
    with tempfile.TemporaryDirectory() as folder:
        sides = [1000, *arguments.sides]
        scenes = [Path(folder, f"{index}.tif") for index in range(len(sides))]
        for scene, side in zip(scenes, sides, strict=True):
            write_scene(scene, mosaic.pixels, (side, side), compress="deflate")
        ours, (checkpoint, slicing), has_bfloat16 = alone(
            time_mmrsdet, arguments.model, True, scenes
        )
        columns = {"SAHI": alone(time_sahi, checkpoint, slicing, scenes), "mmrsdet": ours}
        if has_bfloat16:
            columns["mmrsdet in bfloat16"] = alone(time_mmrsdet, arguments.model, False, scenes)[0]
    theirs, own = (sum(count for _, count in columns[name]) for name in ("SAHI", "mmrsdet"))
    if not own / 2 <= theirs <= 2 * own:
        sys.exit(f"SAHI found {theirs} objects and mmrsdet {own}, so they did different work")
    rows = [
        [
            f"{side:,} pixels",
            *(f"{seconds:.1f} s ({count:,})" for seconds, count in runs),
            f"{runs[0][0] / runs[1][0]:.1f}",
        ]
        for side, *runs in zip(arguments.sides, *columns.values(), strict=True)
    ]
    tile = f"{slicing['slice_width']} by {slicing['slice_height']}"
    note = f"Tiles of {tile} scene pixels. In brackets are the objects found."
    print(Table(["Side of the scene", *columns, "Speed-up in float32"], rows, [note]).markdown())


if __name__ == "__main__":
    main()
