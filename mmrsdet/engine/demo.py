"""Train a small detector, score it on images that it has not seen and draw what it finds."""

import itertools
from pathlib import Path

from mmdet.registry import DATASETS
from mmengine.config import Config
from PIL import Image, ImageOps

from mmrsdet.annotations.coco import read_results
from mmrsdet.drawing import class_colours, draw_boxes, sheet_of
from mmrsdet.engine import runs
from mmrsdet.engine.config import read_config, set_data_root
from mmrsdet.files import atomic_path
from mmrsdet.imagery.whole import read_rgb
from mmrsdet.synthetic import write_scenes

SYNTHETIC_SCENES = 500
PANEL, COLUMNS, ROWS = 480, 3, 2


def run_demo(parent: Path, data_root: str | None) -> None:
    folder = next(p for n in itertools.count(1) if not (p := parent / f"run_{n}").exists())
    if data_root is None:
        name, data = "fpn-mlff-igiou_tiny_synthetic", "SYNTHETIC scenes (drawn, not real imagery)"
        data_root = str(folder / "scenes")
        write_scenes(data_root, SYNTHETIC_SCENES)
    else:
        name, data = "fpn-mlff-igiou_small_nwpu", "NWPU VHR-10"
    results, picture = folder / "results.json", folder / "detections.png"
    settings = {
        "work_dir": str(folder),
        "log_level": "ERROR",
        "test_evaluator.outfile": str(results),
    }
    config = read_config(name, settings)
    set_data_root(config, data_root)

    print(f"Training MLFF + IGIoU on {data}. A first run also compiles its kernels.", flush=True)
    checkpoint = runs.train(config)
    print("Scoring the test images...", flush=True)
    metrics = runs.test(config, checkpoint)
    _draw(config, results, picture)

    print(f"\nResults on unseen {data}:\n{'':6}{'mAP':>7}{'AP50':>7}{'AP75':>7}")
    for overlap in ("IoU", "GIoU"):
        figures = (metrics[f"{overlap.lower()}/{key}"] for key in ("mAP", "AP50", "AP75"))
        print(f"{overlap:6}" + "".join(f"{figure:7.3f}" for figure in figures))
    print(f"\nPicture: {picture}\nCheckpoint: {checkpoint}")


def _draw(config: Config, results: Path, picture: Path) -> None:
    dataset = DATASETS.build(config.test_dataloader.dataset)
    found = read_results(results, dataset.truth)
    panels = []
    for panel in range(COLUMNS * ROWS):
        position = panel * len(dataset) // (COLUMNS * ROWS)
        shown = found.select((found.image == position) & (found.score > 0.5))
        original = Image.fromarray(read_rgb(dataset.get_data_info(position)["img_path"]))
        image = ImageOps.contain(original, (PANEL - 8, PANEL - 8))
        shapes = shown.shapes.scaled(image.width / original.width, image.height / original.height)
        captions = [dataset.truth.classes[label] for label in shown.label]
        panels.append(draw_boxes(image, shapes, class_colours(shown.label), captions))
    with atomic_path(picture) as partial:
        sheet_of(panels, COLUMNS, (PANEL, PANEL), "white").save(partial)
