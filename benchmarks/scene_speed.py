"""`mmrsdet detect` against SAHI on stock MMDetection: the same weights, scenes and tiles.

Run it where mmcv is compiled, so that both sides use one torch. Each side runs in a process of its
own and is timed from the file's name to its boxes, after loading the model and warming it up on a
small scene. Our time includes writing a GeoJSON layer; SAHI writes nothing.

SAHI runs in float32, so the rows in which we do too come first. Where the CPU has bfloat16, rows
for our default follow.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import scene_mosaics
from scene_mosaics import mosaics, write_scene

MIN_SCORE = 0.3


def timed(run: Callable[[Path], int], scenes: list[Path]) -> list[tuple[float, int]]:
    """Seconds and objects for each scene but the first, which warms up."""
    results = []
    for scene in scenes:
        start = time.perf_counter()
        count = run(scene)
        results.append((time.perf_counter() - start, count))
    return results[1:]


def time_mmrsdet(config: str, checkpoint: str, fp32: bool, scenes: list[Path]) -> tuple:
    from mmrsdet.engine.config import force_fp32, read_config
    from mmrsdet.engine.inference import load_detector
    from mmrsdet.engine.scene_detector import tile_detector
    from mmrsdet.scenes.batch import Batch
    from mmrsdet.scenes.options import SceneOptions
    from mmrsdet.scenes.scene import tiling_for

    settings = read_config(config)
    if fp32:
        force_fp32(settings)
    model = load_detector(settings, checkpoint, "cpu")
    detector = tile_detector(model)

    def run(scene: Path) -> int:
        batch = Batch(scene, scene.with_suffix(".geojson"), min_score=MIN_SCORE, overwrite=True)
        return len(batch.run(detector).scenes[0].detections)

    # SAHI cuts the file's own pixels, and the test pipeline then resizes each slice.
    tiling = tiling_for(detector, SceneOptions())
    width, height = tiling.tile
    slicing = dict(
        slice_width=round(width / detector.scale),
        slice_height=round(height / detector.scale),
        overlap_width_ratio=tiling.overlap / width,
        overlap_height_ratio=tiling.overlap / height,
    )
    write_stock_config(model.cfg, scenes[0].with_name("stock.py"))
    return timed(run, scenes), slicing


def write_stock_config(config: object, path: Path) -> None:
    """A config that needs nothing of mmrsdet's. Losses and datasets play no part in inference."""
    from mmengine.config import Config

    from mmrsdet.engine.stock import stock_config
    from mmrsdet.settings.tree import sections

    stock = stock_config(config)
    for section in sections(stock.model):
        if section.get("type") == "IGIoULoss":
            section["type"] = "GIoULoss"
    dataset = dict(type="CocoDataset", pipeline=stock.test_dataloader.dataset.pipeline)
    loaders = {name: dict(dataset=dataset) for name in ("train_dataloader", "test_dataloader")}
    visualizer = dict(type="DetLocalVisualizer", name="visualizer")
    Config(dict(model=stock.model, default_scope="mmdet", visualizer=visualizer, **loaders)).dump(
        path
    )


def time_sahi(checkpoint: str, slicing: dict, scenes: list[Path]) -> list[tuple[float, int]]:
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    model = AutoDetectionModel.from_pretrained(
        "mmdet",
        model_path=checkpoint,
        config_path=str(scenes[0].with_name("stock.py")),
        confidence_threshold=MIN_SCORE,
        device="cpu",
    )

    def run(scene: Path) -> int:
        result = get_sliced_prediction(str(scene), model, verbose=0, **slicing)
        return len(result.object_prediction_list)

    return timed(run, scenes)


def uses_bfloat16() -> bool:
    import torch

    from mmrsdet.models.fast.precision import has_bfloat16

    return has_bfloat16(torch.device("cpu"))


def alone(function: Callable, *arguments: object) -> object:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main() -> None:
    parser = scene_mosaics.parser(__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[1600, 5000])
    arguments = parser.parse_args()
    [mosaic] = mosaics(arguments.data_root, arguments.split, count=50, width=6000)
    with tempfile.TemporaryDirectory() as folder:
        sides = [1000, *arguments.sides]
        scenes = [Path(folder, f"{index}.tif") for index in range(len(sides))]
        for scene, side in zip(scenes, sides, strict=True):
            write_scene(scene, mosaic.pixels, (side, side), compress="deflate")
        model, ours = (arguments.config, arguments.checkpoint), {}
        ours["float32, as SAHI"], slicing = alone(time_mmrsdet, *model, True, scenes)
        theirs = alone(time_sahi, arguments.checkpoint, slicing, scenes)
        if alone(uses_bfloat16):
            ours["bfloat16, our default on this CPU"] = alone(time_mmrsdet, *model, False, scenes)[
                0
            ]
    print(f"\nTiles of {slicing['slice_width']} by {slicing['slice_height']} scene pixels.\n")
    print("| Scene | Our precision | SAHI | mmrsdet | Speed-up | Objects (SAHI, mmrsdet) |")
    print("|---|---|---|---|---|---|")
    for precision, times in ours.items():
        rows = zip(arguments.sides, theirs, times, strict=True)
        for side, (slow, their_count), (fast, count) in rows:
            print(
                f"| {side:,}² | {precision} | {slow:.1f} s | {fast:.1f} s | {slow / fast:.1f}x "
                f"| {their_count}, {count} |"
            )


if __name__ == "__main__":
    main()
